"""One machine's run: collect, plan, run, challenge."""

import asyncio
import functools
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gpurun.base.words import counted
from gpurun.hardware.machine import Machine
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant
from gpurun.runner import challenge, collect
from gpurun.runner.crew import Interrupted
from gpurun.runner.dispatch import Dispatcher
from gpurun.runner.hub import Hub
from gpurun.runner.lanes import Task
from gpurun.runner.nursery import Nursery
from gpurun.runner.recipes import Options, Recipes
from gpurun.runner.state import Entry, Fingerprint, Snapshot, State, restore
from gpurun.worker.results import FAILURES, Result

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Progress(Protocol):
    def phase(self, title: str, total: int | None) -> None: ...

    def advance(self, case: PlannedCase, result: Result) -> None: ...


@dataclass
class Supervisor:
    machine: Machine
    variants: Sequence[Variant]
    selection: Selection
    options: Options
    progress: Progress
    state: State | None = None
    collections: dict[Variant, Collected] = field(default_factory=dict)
    seen: Observations = field(default_factory=Observations)

    def run(self, make_plan: Callable[[Mapping[Variant, Collected]], Plan]) -> Plan:
        """Fills `seen`, and returns the plan. An interrupt ends it early, with all that has finished."""
        handlers = {number: signal.getsignal(number) for number in SIGNALS}
        started = time.monotonic()
        try:
            return asyncio.run(self._run(make_plan))
        finally:
            self.seen.duration = round(time.monotonic() - started, 2)
            for number, handler in handlers.items():
                # A second signal must not cost the reports.
                signal.signal(number, signal.SIG_IGN if self.seen.interrupted else handler)

    async def _run(self, make_plan: Callable[[Mapping[Variant, Collected]], Plan]) -> Plan:
        hub = Hub()
        for number in SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, hub.interrupt)
        nursery = Nursery(hub, Recipes(self.machine, self.selection, self.options))
        plan = Plan(self.machine)
        try:
            self.progress.phase("Collecting", None)
            self.collections = await collect.collect_all(nursery, self.variants)
            plan = make_plan(self.collections)
            restore(self.seen, plan, [])
            if not self.options.collect_only:
                self._open_journal(plan)
                await self._run_cases(nursery, plan)
                await self._run_challenges(nursery, plan)
                await nursery.close()
                await self._report_coverage(nursery)
        except Interrupted:
            pass
        finally:
            await nursery.close()
            await hub.close()
            self._wrap_up(nursery)
        return plan

    def _open_journal(self, plan: Plan) -> None:
        if not self.state:
            return
        arguments = [self.options.python or "", *self.selection.pytest_args]
        fingerprint = Fingerprint.of(self.machine, arguments, self.collections)
        kept = self.state.replay(fingerprint) if self.options.resume else []
        restore(self.seen, plan, kept)
        if self.options.salvageable:
            self.state.save_snapshot(Snapshot(self.machine, {str(v): c for v, c in self.collections.items()}))
        self.state.begin(fingerprint, kept)

    async def _run_cases(self, nursery: Nursery, plan: Plan) -> None:
        waiting = (case for case in plan.cases if case.is_runnable and case.id not in self.seen.results)
        tasks = [Task(c, c.item, c.variant.suite.timeout) for c in waiting if c.item]
        self.progress.phase("Simulating" if self.machine.simulated else "Running", len(tasks))
        durations = self.state.durations() if self.state else {}
        dispatcher = Dispatcher(
            nursery, lambda task, result: self._record(task.case, result), durations, self.options.maxfail
        )
        dispatcher.failures = sum(c.uncollected.result.outcome in FAILURES for c in plan.cases if c.uncollected)
        try:
            await dispatcher.run(tasks)
        finally:
            self.seen.problems += dispatcher.problems
            if count := dispatcher.run_alone:
                self.seen.notes.append(f"Out of memory beside others, and run again alone: {counted(count, 'case')}.")
            self.seen.workers, self.seen.halted = dispatcher.most_workers, dispatcher.halted

    async def _run_challenges(self, nursery: Nursery, plan: Plan) -> None:
        if not self.options.challenge or self.seen.halted:
            return
        skipped = challenge.liftable(plan.cases, self.seen.results, self.options.challenge_limit)
        skipped = [(case, guard) for case, guard in skipped if case.id not in self.seen.challenges]
        slowest: dict[str, float] = {}
        for case in plan.cases:
            if case.function and (result := self.seen.results.get(case.id)):
                slowest[case.function.nodeid] = max(slowest.get(case.function.nodeid, 0), result.duration)
        self.progress.phase("Challenging skips", len(skipped))
        record = functools.partial(self._record, challenged=True)
        self.seen.problems += await challenge.challenge(nursery, skipped, slowest, record)

    async def _report_coverage(self, nursery: Nursery) -> None:
        measured = [variant for variant, collected in self.collections.items() if collected.facts.coverage]
        if measured and not self.machine.simulated:
            self.seen.coverage = await collect.combine_coverage(nursery, measured[0])

    def _record(self, case: PlannedCase, result: Result, *, challenged: bool = False) -> None:
        (self.seen.challenges if challenged else self.seen.results)[case.id] = result
        if self.state and (result.outcome != "not_run" or challenged):
            self.state.append(Entry(case.id, challenged, result))
        self.progress.advance(case, result)

    def _wrap_up(self, nursery: Nursery) -> None:
        self.seen.interrupted = nursery.hub.interrupted
        self.seen.unclean = nursery.unclean
        for obstacle in dict.fromkeys(nursery.obstacles.values()):
            self.seen.notes.append(f"Each worker collected for itself, because {obstacle}.")
        if self.state:
            self.state.close()
            if self.seen.results:
                self.state.save_durations(self.seen.results)
            if self.state.trouble:
                self.seen.notes.append(f"{self.state.trouble} --resume and --last-failed will not know this run.")
