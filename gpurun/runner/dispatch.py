"""Keeps as many workers busy as the machine and the matrix allow, until every task has a result."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from gpurun.base.errors import GpurunError
from gpurun.base.words import counted
from gpurun.plan.variants import Variant
from gpurun.runner import postmortem
from gpurun.runner.crew import Crew
from gpurun.runner.lanes import Chunk, Claim, Lane, Task, divide
from gpurun.runner.lifecycle import StartFailure
from gpurun.runner.nursery import Nursery
from gpurun.runner.placement import Need, Pool
from gpurun.runner.recipes import Setting
from gpurun.runner.shift import Shift
from gpurun.runner.tasks import cancel
from gpurun.worker.evidence import CudaTrouble
from gpurun.worker.results import FAILURES, Result

_TRIES = 3
_BAD_FORK = re.compile(r"re-initialize CUDA in forked|cudaErrorInitializationError|CUDA error: initialization error")


class Dispatcher:
    def __init__(
        self, nursery: Nursery, record: Callable[[Task, Result], None], durations: Mapping[str, float], maxfail: int = 0
    ) -> None:
        self._nursery, self._record, self._durations, self._maxfail = nursery, record, durations, maxfail
        self._pool = Pool(nursery.recipes.machine)
        self._lanes: list[Lane] = []
        self._workers: dict[asyncio.Future[None], tuple[Lane, Claim]] = {}
        self._ended: list[asyncio.Future[None]] = []
        self._change = asyncio.Event()
        self.failures = 0
        self.most_workers = 0
        self.run_alone = 0
        self.problems: list[str] = []
        self._lacking: list[Task] = []

    @property
    def halted(self) -> bool:
        return 0 < self._maxfail <= self.failures

    @property
    def interrupted(self) -> bool:
        return self._nursery.hub.interrupted

    async def run(self, tasks: Iterable[Task]) -> None:
        self._add(tasks)
        try:
            while self._staff():
                # Now and then too, since work that was not worth dividing may turn out to be.
                timer = asyncio.get_running_loop().call_later(1, self.changed)
                await self._change.wait()
                timer.cancel()
                self._change.clear()
                while self._ended:
                    self._ended.pop().result()  # raises what it raised
        finally:
            if self.interrupted:  # each worker first takes in what it has heard
                await asyncio.gather(*self._workers, return_exceptions=True)
            await cancel([*self._workers, *self._ended])
            self._account()

    def _add(self, tasks: Iterable[Task], *, alone: bool = False) -> None:
        groups: dict[tuple[Variant, int | None, bool, str | None], list[Task]] = {}
        for task in tasks:
            case, suite = task.case, task.case.variant.suite
            solo = alone or (case.exclusive and self._nursery.recipes.jobs(suite) > 1)
            only = case.path if suite.isolate != "none" or not case.item else None
            groups.setdefault((case.variant, case.gpus, solo, only), []).append(task)
        for (variant, gpus, solo, only), group in groups.items():
            suite = variant.suite
            need = Need(1 if solo else self._nursery.recipes.jobs(suite), gpus, suite.memory_gb)
            single = suite.isolate == "case" or bool(group[0].lift and group[0].case.item)
            if need.jobs == 1 or only or single:
                chunks = [Chunk(deque(group), divisible=False)]
            else:
                chunks = divide(group, self._durations)
            self._lanes.append(Lane(variant, need, only, chunks, single=single))

    def _staff(self) -> bool:
        """Starts what can start. False once nothing is running and nothing can."""
        self._lanes = [lane for lane in self._lanes if lane.chunks or lane.claims]
        while not self.halted and any(map(self._start, sorted(self._lanes, key=lambda lane: len(lane.claims)))):
            self.most_workers = max(self.most_workers, len(self._pool.leases))
        for worker, (lane, claim) in self._workers.items():
            # Others have done its share while it was collecting.
            needless = self.halted or lane.is_drained
            if needless and not (claim.started or claim.cancelled or self._nursery.may_fork(lane.variant)):
                claim.cancelled = worker.cancel()
        live = {(lane.variant, lane.need.gpus) for lane in self._lanes}
        self._nursery.release(keep=lambda setting: (setting.variant, setting.gpus) in live)
        return bool(self._workers)

    def _start(self, lane: Lane) -> bool:
        lease = self._pool.offer(lane.need) if len(lane.failed_starts) < _TRIES else None
        claim = lease and lane.join(lease)
        if not lease or not claim:
            return False
        self._pool.take(lease)
        worker = asyncio.ensure_future(self._work(lane, claim))
        self._workers[worker] = lane, claim

        def leave(_: object) -> None:
            del self._workers[worker]
            self._ended += [] if worker.cancelled() else [worker]
            lane.leave(claim)
            self._pool.give_back(lease)
            self._change.set()

        worker.add_done_callback(leave)
        return True

    async def _work(self, lane: Lane, claim: Claim) -> None:
        setting = Setting(lane.variant, None if lane.need.gpus is None else claim.lease.devices, lane.only)
        first = next(iter(claim.chunk.tasks), None)
        lift, only = (first.lift, first.case.path) if first and first.lift else (None, None)
        try:
            crew = await self._nursery.worker(setting, lift, only)
        except StartFailure as failure:
            lane.failed_starts.append(str(failure))
            return
        except GpurunError as refusal:
            lane.failed_starts.append(f"said: {refusal}")
            return
        shift = Shift(crew, lane, claim, self)
        if await shift.work():
            await self._nursery.dismiss(crew, lane.variant.suite)
        elif not shift.cases:
            lane.failed_starts.append(f"ended before its first case.\n{postmortem.last_words(crew)}")

    def changed(self) -> None:
        self._change.set()

    def finish(self, task: Task, result: Result | None, crew: Crew, claim: Claim) -> bool:
        if result is None:
            self._lacking.append(task)
            self._record(task, Result("not_run", message="The worker that was to run it did not collect it."))
            return True
        if crew.shares_session and _BAD_FORK.search(result.message or ""):
            self._nursery.obstacles[task.case.variant] = "CUDA did not work in a forked worker"
            self._add([task])
        elif (trouble := result.evidence.find(CudaTrouble)) and trouble.out_of_memory and claim.lease.had_company:
            task.note = "It ran out of memory beside other cases, and was run again alone."
            self._add([task], alone=True)
            self._nursery.release_spares()
            self.run_alone += 1
        else:
            self.failures += result.outcome in FAILURES
            self._record(task, replace(result, note=task.note) if task.note else result)
            return True
        self._change.set()
        return False

    def _account(self) -> None:
        for lane in () if self.halted or self.interrupted else self._lanes:
            if left := len(lane.pending):
                cause = f": the last one {lane.failed_starts[-1]}" if lane.failed_starts else "."
                self.problems.append(f"{counted(left, 'case')} of {lane.variant} found no worker{cause}")
        if lacking := [task for task in self._lacking if not task.lift]:
            self.problems.append(
                f"A worker did not collect {counted(len(lacking), 'planned case')},"
                f" such as {lacking[0].case.nodeid}."
                " Case ids must not depend on the process, the time or the devices that are visible."
            )
