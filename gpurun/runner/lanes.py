"""The order of work. A lane holds the tasks that one kind of worker can run."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Variant
from gpurun.runner.placement import Lease, Need
from gpurun.worker.job import Lift
from gpurun.worker.results import Item, Result

BATCH_SECONDS = 0.2
_LARGEST_BATCH = 500
_LONG_SECONDS = 0.25


class Task(msgspec.Struct, gc=False, eq=False):
    case: PlannedCase
    item: Item
    timeout: float
    lift: Lift | None = None
    note: str | None = None


@dataclass
class Pace:
    """What cases have cost so far."""

    cases: int = 0
    seconds: float = 0.0  # of a recent case, without its set-up
    setup: float = 0.0  # the longest

    def note(self, result: Result) -> None:
        self.cases += 1
        self.seconds += (result.duration - result.setup - self.seconds) / min(self.cases, 8)
        self.setup = max(self.setup, result.setup)


@dataclass(eq=False)
class Chunk:
    """Tasks that are best run by one worker, in order."""

    tasks: deque[Task]
    shares_fixtures: bool = False
    divisible: bool = True
    pace: Pace = field(default_factory=Pace)


@dataclass(eq=False)
class Claim:
    """A worker's hold on a lane."""

    chunk: Chunk
    lease: Lease
    started: bool = False
    cancelled: bool = False


class Lane:
    def __init__(
        self, variant: Variant, need: Need, only: str | None, chunks: Iterable[Chunk], *, single: bool
    ) -> None:
        self.variant, self.need, self.only = variant, need, only
        self.single = single  # a process for each task
        self.chunks = deque(chunks)
        self.claims: list[Claim] = []
        self.failed_starts: list[str] = []  # since the last result
        self._pace = Pace()

    @property
    def pending(self) -> list[Task]:
        return [task for chunk in (*self.chunks, *(claim.chunk for claim in self.claims)) for task in chunk.tasks]

    @property
    def is_drained(self) -> bool:
        return not self.chunks and not any(claim.chunk.tasks for claim in self.claims)

    def join(self, lease: Lease) -> Claim | None:
        """Work for one more worker, if any is to be had."""
        if self.single and self.chunks and len(self.chunks[0].tasks) > 1:
            chunk: Chunk | None = Chunk(deque([self.chunks[0].tasks.popleft()]))
        else:
            chunk = self._next_chunk(newcomer=True)
        if chunk:
            self.claims.append(Claim(chunk, lease))
        return self.claims[-1] if chunk else None

    def take(self, claim: Claim, most: int) -> list[Task]:
        """The next batch: enough to hide the round trip, and too little to leave others idle."""
        claim.started = True
        if not claim.chunk.tasks and not self.single:
            claim.chunk = self._next_chunk(newcomer=False) or claim.chunk
        tasks, pace = claim.chunk.tasks, claim.chunk.pace
        size = min(BATCH_SECONDS / (pace.seconds + 2e-4), 2 * pace.cases, _LARGEST_BATCH)
        if self.need.jobs > 1:
            size = min(size, len(tasks) / 4)
        return [tasks.popleft() for _ in range(min(max(int(size), 1), most, len(tasks)))]

    def note(self, claim: Claim, result: Result) -> None:
        self.failed_starts.clear()
        self._pace.note(result)
        claim.chunk.pace.note(result)

    def leave(self, claim: Claim) -> None:
        self.claims.remove(claim)
        if claim.chunk.tasks:
            self.chunks.appendleft(claim.chunk)

    def _next_chunk(self, *, newcomer: bool) -> Chunk | None:
        if self.chunks:
            return self.chunks.popleft()
        claims = [claim for claim in self.claims if self._is_worth_dividing(claim, newcomer)]
        if not claims or self.single:
            return None
        victim = max((claim.chunk for claim in claims), key=self._seconds_left)
        taken = [victim.tasks.pop() for _ in range((len(victim.tasks) + 1) // 2)]
        return Chunk(deque(reversed(taken)), victim.shares_fixtures, pace=Pace(setup=victim.pace.setup))

    def _is_worth_dividing(self, claim: Claim, newcomer: bool) -> bool:
        chunk = claim.chunk
        # One worker that is yet to start gains nothing by taking the last task of another.
        if not chunk.divisible or len(chunk.tasks) <= (newcomer and not claim.started):
            return False
        if not chunk.shares_fixtures or not self._pace.cases:
            return True
        return self._seconds_left(chunk) > (chunk.pace if chunk.pace.cases else self._pace).setup + _LONG_SECONDS

    def _seconds_left(self, chunk: Chunk) -> float:
        return len(chunk.tasks) * ((chunk.pace if chunk.pace.cases else self._pace).seconds + 2e-4)


def divide(tasks: Iterable[Task], durations: Mapping[str, float]) -> list[Chunk]:
    """Keeps together what shares a fixture or a file, and puts first what took longest last time."""
    groups: dict[Hashable, list[Task]] = {}
    for task in tasks:
        long = durations.get(task.case.id, 0) >= _LONG_SECONDS
        item = task.item
        groups.setdefault(
            (item.bound,) if item.bound else item.fixtures or (task if long else task.case.path), []
        ).append(task)
    chunks = [Chunk(deque(group), bool(group[0].item.fixtures), not group[0].item.bound) for group in groups.values()]

    def least_seconds(chunk: Chunk) -> float:
        total = sum if chunk.shares_fixtures or not chunk.divisible else max
        return total([durations.get(task.case.id, 0.0) for task in chunk.tasks])

    return sorted(chunks, key=least_seconds, reverse=True) if durations else chunks
