"""One machine's run: collect, plan, run, and then try cases again with something changed."""

import contextlib
import functools
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpurun.base.words import counted
from gpurun.hardware.machine import Machine
from gpurun.plan.attempts import own
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant
from gpurun.process.command import WorkerCommand
from gpurun.process.driver import drive
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Interrupted
from gpurun.run import challenges, collect, coverage, resuming, room
from gpurun.run.fingerprint import Fingerprint
from gpurun.run.journal import JournalLine, restore
from gpurun.run.keeper import Onlooker, RunKeeper
from gpurun.run.options import Options
from gpurun.run.state import Snapshot, State
from gpurun.schedule import config_trials, follow_ups, kernel_trials, order_trials
from gpurun.schedule.retry_limit import FEWEST_CASES
from gpurun.schedule.scheduler import Scheduler
from gpurun.schedule.tasks import Task, first_task, retry_owed

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Supervisor:
    machine: Machine
    variants: Sequence[Variant]
    selection: Selection
    options: Options
    onlooker: Onlooker
    make_plan: Callable[[Mapping[Variant, Collected]], Plan]
    state: State | None = None

    def __post_init__(self) -> None:
        self.kept = RunKeeper(Plan(self.machine), self.variants, self.onlooker, self.state)
        self.seen = self.kept.seen
        self.command = WorkerCommand(self.machine, self.selection, self.options)

    async def run(self, pool: WorkerPool) -> None:
        """Fills `kept`. An interrupt ends it early, with all that has finished."""
        options, kept, started = self.options, self.kept, time.monotonic()
        _log.debug("%s, with %s", self.machine, options)
        try:
            self._begin("Collecting", None)
            with self.state.superseding() if self.state and not options.resume else contextlib.nullcontext():
                kept.collections = await collect.collect_all(pool, self.variants)
                kept.plan = self.make_plan(kept.collections)
            restore(self.seen, kept.plan, self._open_journal())
            if not options.collect_only:
                await self._run_cases(pool, kept.plan)
                if not self.seen.halted:
                    await self._run_trials(pool, kept.plan)
                pool.controllers.finish()
                await pool.close()
                if not self.machine.simulated:
                    self.seen.coverage = await coverage.report(pool, kept.collections)
        except Interrupted:
            pass
        finally:
            await pool.close()
            self.seen.duration = round(time.monotonic() - started, 2)

    def _begin(self, phase: str, total: int | None) -> None:
        _log.debug("%s: %s", phase, "all" if total is None else counted(total, "case"))
        self.onlooker.phase(phase, total)

    def _open_journal(self) -> list[JournalLine]:
        """Returns what it keeps of the last run."""
        if not self.state:
            return []
        arguments = [self.options.python or "", *self.selection.pytest_args]
        fingerprint = Fingerprint.of(self.machine, arguments, self.kept.collections)
        collections = self.kept.collections
        kept, note = resuming.kept(self.state, fingerprint, collections) if self.options.resume else ([], "")
        self.seen.notes += filter(None, [note])
        digests = self.kept.new_digests(kept, *(collected.facts.inputs for collected in collections.values()))
        if self.options.salvageable:
            self.state.save_snapshot(Snapshot(self.machine, {str(v): c for v, c in self.kept.collections.items()}))
        self.state.begin_journal(fingerprint, [*filter(None, [digests]), *kept])
        return kept

    async def _run_cases(self, pool: WorkerPool, plan: Plan) -> None:
        attempts = self.seen.attempts
        resumed_workers = max((one.worker for made in attempts.values() for one in made), default=0)
        runnable = [case for case in plan.cases if case.is_runnable]
        tasks = [first_task(case, simulated=self.machine.simulated) for case in runnable if case.id not in attempts]
        retries = list(filter(None, (retry_owed(case, attempts[case.id]) for case in runnable if case.id in attempts)))
        earlier = {task.case.id: own(attempts.pop(task.case.id)) for task in retries}
        self.seen.resumed -= len(retries)
        if positions := {id: position for position, id in enumerate(self.options.order)}:
            tasks.sort(key=lambda task: positions.get(task.case.id, 0))
        await self._wait_for_room(pool, tasks := retries + tasks)
        for variant in {task.case.variant for task in tasks} if pool.command.runs_for_real else ():
            pool.controllers.expect(variant, self.kept.for_the_controller)
        self._begin("Simulating" if self.machine.simulated else "Running", len(tasks))
        failed = sum(case.failed_to_load and case.expected != "elsewhere" and not case.is_waived for case in plan.cases)
        durations = self.state.durations() if self.state else {}
        if timings := self.selection.timings:
            times = timings.of((task.case for task in tasks), self.machine.architecture)
            durations |= {task.case.id: time.seconds for task, time in zip(tasks, times, strict=True)}
        allowed = (self.options.maxfail or math.inf) - failed
        scheduler = Scheduler(
            tasks, self.machine, pool.command.jobs, durations, allowed, resumed_workers + 1, pool.command.taken, earlier
        )
        await self._drive(scheduler, pool)
        self.seen.halted = scheduler.halted
        if scheduler.stopped_retrying:
            self.seen.notes.append(
                f"Retrying was stopped, because {FEWEST_CASES} cases failed every retry and most of the run is failing."
            )

    async def _wait_for_room(self, pool: WorkerPool, tasks: list[Task]) -> None:
        needs = room.needs_of(tasks) if pool.command.taken else {}
        if seconds := room.patience(self.machine, needs, pool.command.taken):
            self._begin(f"Waiting up to {seconds:g} s for other processes to free GPU memory", len(tasks))
            await room.wait(pool, needs)
        self.seen.notes += room.passed_over(self.machine, needs, pool.command.taken)

    async def _run_trials(self, pool: WorkerPool, plan: Plan) -> None:
        """Runs in throwaway processes, which change no outcome."""
        attempts, inventory = self.seen.attempts, functools.partial(self.seen.inventory, plan)
        failed = order_trials.failures(plan.cases, attempts) if self.options.explain_failures else []
        await self._look_for_culprits(pool, plan, failed + order_trials.retried(plan.cases, attempts))
        if self.options.challenge:
            await self._run_challenges(pool, plan)
        await self._run_rounds(pool, "Trying autotune configs", lambda: config_trials.due(plan.cases, attempts))
        if self.options.challenge_kernels:
            await self._run_rounds(pool, "Dropping kernels", lambda: kernel_trials.due(plan.cases, attempts, inventory))

    async def _look_for_culprits(self, pool: WorkerPool, plan: Plan, failed: list[PlannedCase]) -> None:
        shared = {v: one.found for v, one in self.kept.collections.items() if v.suite.isolate == "none" and failed}
        files = {variant: list(dict.fromkeys(one.function.file for one in found)) for variant, found in shared.items()}
        due = functools.partial(order_trials.due, failed, plan.cases, self.seen.attempts, files)
        await self._run_rounds(pool, "Running failures alone", due)

    async def _run_rounds(self, pool: WorkerPool, phase: str, due: Callable[[], list[Task]]) -> None:
        """Each round follows from the results of those before it."""
        while not self.seen.problems and (tasks := due()):
            self._begin(phase, len({task.case.id for task in tasks}))
            await self._drive(Scheduler(tasks, self.machine, pool.command.jobs, taken=pool.command.taken), pool)

    async def _run_challenges(self, pool: WorkerPool, plan: Plan) -> None:
        due = follow_ups.challenges(plan.cases, self.seen.attempts, self.options.challenge_limit)
        self._begin("Challenging skips", len(due))
        tasks = []
        for one in due:
            its_tasks, attempts = await challenges.prepare(pool, one)
            tasks += its_tasks
            if attempts:
                self.kept.conclude(one.case, attempts)
        await self._drive(Scheduler(tasks, self.machine, pool.command.jobs, taken=pool.command.taken), pool)

    async def _drive(self, scheduler: Scheduler, pool: WorkerPool) -> None:
        try:
            await drive(scheduler, pool, self.kept)
        finally:
            self.seen.problems += scheduler.problems
            self.seen.workers = self.seen.workers or scheduler.most_workers

    def wrap_up(self, pool: WorkerPool) -> None:
        seen = self.seen
        seen.interrupted, seen.unclean = pool.transport.interrupted, pool.unclean
        if count := sum(one.reason == "alone" and one.is_own for made in seen.attempts.values() for one in made):
            seen.notes.append(f"Out of memory beside others, and run again alone: {counted(count, 'case')}.")
        for obstacle in dict.fromkeys(pool.obstacles.values()):
            seen.notes.append(f"Each worker collected for itself, because {obstacle}.")
        if self.state:
            self.state.journal.close()
            self.state.save_durations({id: result.duration for id in seen.attempts if (result := seen.result(id))})
            if self.state.trouble:
                seen.notes.append(f"{self.state.trouble} --resume and --last-failed will not know this run.")
