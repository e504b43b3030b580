"""Which cases may run on a GPU at the same time, by the memory that they need.

A worker claims a share of its GPU for the cases that it has in hand. One whose claim does not fit waits in line. Others
may go ahead of it only with what it will not need, so it starts once the claims that came before it have ended.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gpurun.attempts.tasks import Task
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.suite import Suite
from gpurun.schedule.placement import CONTEXT_GB, Taken, free_gb
from gpurun.schedule.queues import LONG_SECONDS
from gpurun.worker.messages.evidence import GpuMemory
from gpurun.worker.messages.results import Result

_MORE_FOR_A_RERUN = 0.25  # of the GPU
_FEWER = 0.75  # of the workers go on after an out-of-memory
_RECOVERY = 0.98  # with each case that ends without one
_ROUNDING = 1e-9


@dataclass(eq=False)
class Claim:
    """One worker's. Its figures are shares of the capacity."""

    devices: frozenset[Gpu]
    capacity_gb: float = math.inf
    share: float = 0.0  # for the cases that it was last sent
    ending: float = 0.0  # for the case that it was on by then
    kept: float = 0.0  # between cases, as by a fixture
    waits: bool = False  # for its share

    @property
    def held(self) -> float:
        return max(self.kept, self.ending, 0.0 if self.waits else self.share)

    def meets(self, other: "Claim") -> bool:
        return other is not self and (self.devices == other.devices or not self.devices.isdisjoint(other.devices))


class MemoryBudget:
    def __init__(self, machine: Machine, taken: Taken, tasks: Sequence[Task], peaks: Mapping[str, float]) -> None:
        """`peaks` has the GB that cases needed before, by id."""
        self._machine, self._taken = machine, taken
        self._peaks: dict[str, float] = {}
        self._largest: dict[tuple[str, str], float] = {}  # of each test function
        self._reruns: dict[str, float] = {}  # the shares of cases that ran out of memory
        self._least = 0.0  # that any case claims. Only this holds back what torch does not count
        self._line: list[Claim] = []  # in the order in which they were last made
        for task in tasks:
            if task.case.id in peaks:
                self._learn(task, peaks[task.case.id])

    def weigh(
        self, tasks: Iterable[Task], durations: Mapping[str, float], jobs: Callable[[Suite], int]
    ) -> dict[str, float]:
        """The durations, with a case that takes the memory of several workers counting as that many times as long."""
        weights = dict(durations)
        for task in tasks if self._peaks else ():
            workers = jobs(task.case.variant.suite)
            if (places := workers * self._peak(task) / self._capacity(self._machine.gpus, workers)) > 1:
                weights[task.case.id] = places * max(durations.get(task.case.id, 0.0), LONG_SECONDS)
        return weights

    def join(self, devices: Iterable[Gpu]) -> Claim:
        self._line.append(claim := Claim(frozenset(devices)))
        return claim

    def leave(self, claim: Claim) -> None:
        self._line.remove(claim)

    def line_up(self, claim: Claim, running: Task | None) -> None:
        """Gives up the claim's share, and puts it last."""
        self._line.remove(claim)
        self._line.append(claim)
        claim.capacity_gb = self._capacity(claim.devices, 1 + sum(map(claim.meets, self._line)))
        claim.share, claim.ending, claim.waits = 0.0, self.share(claim, running) if running else 0.0, False

    def share(self, claim: Claim, task: Task) -> float:
        rerun = self._reruns.get(task.case.id, 0.0)
        return min(1.0, max(self._peak(task) / claim.capacity_gb, rerun, claim.kept, self._least))

    def room(self, claim: Claim) -> float:
        """The largest share that it can have now."""
        others = list(filter(claim.meets, self._line))
        # What waiting workers keep is not going to be freed, so it is no reason to wait.
        will_free = any(other.ending if other.waits else other.held for other in others)
        room = 1 - sum(other.held for other in others) if will_free else 1.0
        for place, first in enumerate(self._line[: self._line.index(claim)]):
            if first.waits and first.meets(claim) and room > 0:
                beside = ((n, other) for n, other in enumerate(self._line) if other is not claim and first.meets(other))
                room = min(room, 1 - first.share - sum(one.held if n > place else one.kept for n, one in beside))
        return max(room, 0.0) + _ROUNDING

    def has_a_queue(self, claim: Claim) -> bool:
        return any(other.waits and claim.meets(other) for other in self._line)

    def note(self, claim: Claim, task: Task, result: Result) -> None:
        """A case has ended."""
        claimed, memory = self.share(claim, task), result.evidence.find(GpuMemory)
        claim.ending, claim.kept = 0.0, memory.kept_gb / claim.capacity_gb if memory else 0.0
        if memory:
            self._learn(task, memory.peak_gb)
        if result.ran_out_of_memory:  # so its peak is only as far as it got
            self._reruns[task.case.id] = max(claimed, self.share(claim, task)) + _MORE_FOR_A_RERUN
            self._least = min(0.5, max(self._least, 1 / (1 + sum(map(claim.meets, self._line)))) / _FEWER)
        else:
            self._least *= _RECOVERY

    def _learn(self, task: Task, peak_gb: float) -> None:
        self._peaks[task.case.id] = peak_gb
        self._largest[_function(task)] = max(peak_gb, self._largest.get(_function(task), 0.0))

    def _peak(self, task: Task) -> float:
        known = self._peaks.get(task.case.id) if self._peaks else 0.0
        return self._largest.get(_function(task), 0.0) if known is None else known

    def _capacity(self, devices: Iterable[Gpu], workers: int) -> float:
        """What their contexts leave. If that is less than half, most of the workers cannot be using the GPU."""
        known = [free_gb(gpu, self._taken) for gpu in devices if gpu.memory_gb and not self._machine.simulated]
        free = max(min(known, default=math.inf), CONTEXT_GB)
        return max(free - workers * CONTEXT_GB, free / 2)


def _function(task: Task) -> tuple[str, str]:
    return task.case.variant.suite.name, task.case.nodeid.partition("[")[0]
