"""One machine's run: collect, plan, run, and then try cases again with something changed."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gpurun.attempts.attempt import own
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, first_task, retry_owed
from gpurun.base.words import counted, listed
from gpurun.changes import events
from gpurun.hardware.machine import Survey
from gpurun.plan.invocation import Invocation
from gpurun.plan.model import Plan
from gpurun.plan.variants import Collected, Variant
from gpurun.process.command import WorkerCommand
from gpurun.process.driver import drive
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Interrupted
from gpurun.run import collect, coverage, resuming, room
from gpurun.run.fingerprint import Fingerprint
from gpurun.run.journal import JournalLine, restore
from gpurun.run.keeper import Onlooker, RunKeeper
from gpurun.run.state import Snapshot, State
from gpurun.schedule.retry_limit import FEWEST_CASES
from gpurun.schedule.scheduler import Scheduler
from gpurun.trials.table import LEAST_BUDGET, TRIALS, Trial, unfinished
from gpurun.worker.messages.evidence import GpuMemory
from gpurun.worker.messages.results import FAILURES

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Supervisor:
    here: Survey
    asked: Invocation
    variants: Sequence[Variant]
    onlooker: Onlooker
    make_plan: Callable[[Mapping[Variant, Collected]], Plan]
    state: State | None = None

    def __post_init__(self) -> None:
        self.machine = self.here.machine
        self.seen = Observations(self.asked, Plan(self.machine))
        self.kept = RunKeeper(self.seen, self.variants, self.onlooker, self.state)
        self.command = WorkerCommand(self.machine, self.asked, self.here.taken)

    async def run(self, pool: WorkerPool) -> None:
        """Fills `seen`. An interrupt ends it early, with all that has finished."""
        asked, seen, started = self.asked, self.seen, time.monotonic()
        _log.debug("%s, in %s", self.machine, asked.mode)
        try:
            self._begin("Collecting", None)
            with self.state.superseding() if self.state and not asked.resume else contextlib.nullcontext():
                seen.collections = await collect.collect_all(pool, self.variants, self.onlooker.collecting)
                seen.plan = self.make_plan(seen.collections)
            restore(seen, self._open_journal())
            if asked.saves_map:
                events.read_ahead(seen.collections)
            if asked.mode.cases != "planned":
                await self._run_cases(pool, seen.plan)
                budget = asked.challenge_budget or max(LEAST_BUDGET, (time.monotonic() - started) / 2)
                for trial in () if seen.halted else TRIALS:
                    await self._run_trial(pool, trial, budget if trial.has_a_budget else math.inf)
                pool.controllers.finish()
                await pool.close()
                if asked.mode.cases == "real":
                    seen.coverage = await coverage.report(pool, seen.collections)
        except Interrupted:
            pass
        finally:
            await pool.close()
            self.onlooker.phase("", None)
            self.seen.duration = round(time.monotonic() - started, 2)

    def _begin(self, phase: str, total: int | None) -> None:
        _log.debug("%s: %s", phase, "all" if total is None else counted(total, "case"))
        self.onlooker.phase(phase, total)

    def _open_journal(self) -> list[JournalLine]:
        """Returns what it keeps of the last run."""
        if not self.state:
            return []
        arguments = [self.asked.python or "", *self.asked.selection.pytest_args]
        fingerprint = Fingerprint.of(self.machine, arguments, self.seen.collections)
        collections = self.seen.collections
        kept, note = resuming.kept(self.state, fingerprint, collections) if self.asked.resume else ([], "")
        self.seen.notes += filter(None, [note])
        digests = self.kept.new_digests(kept, *(collected.facts.inputs for collected in collections.values()))
        if self.asked.salvageable:
            self.state.save_snapshot(Snapshot(self.machine, {str(v): c for v, c in self.seen.collections.items()}))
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
        if positions := {id: position for position, id in enumerate(self.asked.order)}:
            tasks.sort(key=lambda task: positions.get(task.case.id, 0))
        await self._wait_for_room(pool, tasks := retries + tasks)
        for variant in {task.case.variant for task in tasks} if pool.command.runs_for_real else ():
            pool.controllers.expect(variant, self.kept.for_the_controller)
        self._begin("Simulating" if self.machine.simulated else "Running", len(tasks))
        failed = sum(case.failed_to_load and case.expected != "elsewhere" and not case.is_waived for case in plan.cases)
        durations = self.state.durations() if self.state else {}
        if timings := self.asked.selection.timings:
            times = timings.of((task.case for task in tasks), self.machine.label)
            durations |= {task.case.id: time.seconds for task, time in zip(tasks, times, strict=True)}
        allowed = (self.asked.maxfail or math.inf) - failed
        jobs, taken, first_worker = pool.command.jobs, pool.command.taken, resumed_workers + 1
        peaks = self._known_peaks(tasks)
        scheduler = Scheduler(tasks, self.machine, jobs, durations, allowed, first_worker, taken, earlier, peaks)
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

    async def _run_trial(self, pool: WorkerPool, trial: Trial, seconds: float) -> None:
        """Each round follows from the results of those before it. One that finds no worker is the last."""
        problems, until = len(self.seen.problems), time.monotonic() + seconds
        while len(self.seen.problems) == problems and (tasks := trial.due(self.seen)):
            cases = len({task.case.id for task in tasks})
            if time.monotonic() > until:
                self.seen.notes.append(
                    f"{trial.title} stopped after {seconds:,.0f} s, with at least {counted(cases, 'case')} to go."
                    " --challenge-budget gives it longer."
                )
                return
            self._begin(trial.title, cases)
            jobs, taken, peaks = pool.command.jobs, pool.command.taken, self._known_peaks(tasks)
            await self._drive(Scheduler(tasks, self.machine, jobs, taken=taken, peaks=peaks, until=until), pool)

    def _known_peaks(self, tasks: Sequence[Task]) -> dict[str, float]:
        """By id: this run's, or else the last one's, or else those of --timings."""
        given = timings.peaks if (timings := self.asked.selection.timings) is not None else {}
        peaks = {task.case.id: given[task.case.nodeid] for task in tasks if task.case.nodeid in given}
        return peaks | (self.state.peaks() if self.state else {}) | self._measured_peaks(task.case.id for task in tasks)

    def _measured_peaks(self, ids: Iterable[str]) -> dict[str, float]:
        """Where some use the GPU, those that do not get 0, or they would count as their function's largest."""
        results = {id: result for id in ids if not self.machine.simulated and (result := self.seen.result(id))}
        peaks = {id: memory.peak_gb for id, result in results.items() if (memory := result.evidence.find(GpuMemory))}
        ended = (id for id, result in results.items() if result.outcome not in (*FAILURES, "not_run"))
        return dict.fromkeys(ended, 0.0) | peaks if any(peaks.values()) else peaks

    async def _drive(self, scheduler: Scheduler, pool: WorkerPool) -> None:
        try:
            await drive(scheduler, pool, self.kept)
        finally:
            self.seen.problems += scheduler.problems
            self.seen.workers = self.seen.workers or scheduler.most_workers

    def wrap_up(self, pool: WorkerPool) -> None:
        seen = self.seen
        seen.interrupted, seen.unclean = pool.transport.interrupted, pool.unclean
        if seen.interrupted and (left := unfinished(seen)):
            seen.notes.append(f"The interrupt left these trials unfinished: {listed(left)}.")
        for reason, how in (("fewer", "beside fewer"), ("alone", "alone")):
            if count := sum(any(one.reason == reason for one in made) for made in seen.attempts.values()):
                seen.notes.append(f"Out of memory beside others, and run again {how}: {counted(count, 'case')}.")
        for obstacle in dict.fromkeys(() if self.machine.simulated else pool.obstacles.values()):
            seen.notes.append(f"Each worker collected for itself, because {obstacle}.")
        if self.state:
            self.state.journal.close()
            self.state.save_durations({id: result.duration for id in seen.attempts if (result := seen.result(id))})
            self.state.save_peaks(self._measured_peaks(seen.attempts))
            if self.state.trouble:
                seen.notes.append(f"{self.state.trouble} --resume and --last-failed will not know this run.")
