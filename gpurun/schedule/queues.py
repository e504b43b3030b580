"""The order of work. A queue holds the tasks that one kind of worker can run."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpurun.attempts.tasks import Task
from gpurun.base.words import counted
from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Variant
from gpurun.schedule.placement import Need
from gpurun.worker.messages.results import Result

BATCH_SECONDS = 0.2
_LARGEST_BATCH = 500
LONG_SECONDS = 0.25
_OVERHEAD_SECONDS = 6e-4  # of a case, outside its own phases
Fits = Callable[[Task], bool]  # the memory that is free on the GPU


def _anything(task: Task) -> bool:
    return True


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


class WorkQueue:
    def __init__(self, first: Task, need: Need, isolated: str | None, chunks: Iterable[Chunk], *, single: bool) -> None:
        self.variant, self.autotune = first.case.variant, first.case.autotune
        self.need, self.isolated = need, isolated
        self.reuses_workers = bool(first.change and first.change.reuses_process)
        self.failed_starts: list[str] = []  # since the last result
        self._single = single  # a process for each task
        self._free = deque(chunks)
        self._held: dict[int, Chunk] = {}  # by worker
        self._working: set[int] = set()  # the others are still starting
        self._pace = Pace()

    @property
    def workers(self) -> int:
        return len(self._held)

    @property
    def is_drained(self) -> bool:
        return not self._free and not any(chunk.tasks for chunk in self._held.values())

    def pending(self) -> Iterator[Task]:
        return (task for chunk in (*self._free, *self._held.values()) for task in chunk.tasks)

    def withdraw(self) -> list[Task]:
        """The tasks that no worker has in hand."""
        tasks = [task for chunk in self._free for task in chunk.tasks]
        self._free.clear()
        return tasks

    def join(self, worker: int) -> Task | None:
        """Sets work aside for one more worker, if there is any, and gives the first of it."""
        if self._single and self._free and len(self._free[0].tasks) > 1:
            chunk: Chunk | None = Chunk(deque([self._free[0].tasks.popleft()]))
        else:
            chunk = self._next_chunk(newcomer=True)
        if not chunk:
            return None
        self._held[worker] = chunk
        return chunk.tasks[0]

    def take(self, worker: int, most: int = _LARGEST_BATCH, fits: Fits = _anything) -> list[Task]:
        """The next batch: enough to hide the round trip, and too little to leave others idle.

        A task that does not fit is a batch by itself.
        """
        self._working.add(worker)
        if not self._held[worker].tasks and not self._single:
            self._held[worker] = self._next_chunk(newcomer=False) or self._held[worker]
        tasks, pace = self._held[worker].tasks, self._held[worker].pace
        size = min(BATCH_SECONDS / (pace.seconds + _OVERHEAD_SECONDS), 2 * pace.cases)
        if self.need.jobs > 1:
            size = min(size, len(tasks) / 4)
        batch = [tasks.popleft()] if tasks else []
        size = min(int(size), most) if batch and fits(batch[0]) else 1
        while tasks and len(batch) < size and not batch[-1].keeps_fixtures and fits(tasks[0]):
            batch.append(tasks.popleft())
        return batch

    def turn_to(self, worker: int, fits: Fits) -> None:
        """Gives the worker other work if its next task does not fit, and if that costs no fixture."""
        own = self._held[worker]
        is_tied = not own.divisible or (own.shares_fixtures and own.pace.cases)
        if self._single or (own.tasks and (is_tied or fits(own.tasks[0]))):
            return
        if other := self._next_chunk(newcomer=False, fits=fits):
            self._held[worker] = other
            if own.tasks:
                self._free.appendleft(own)

    def put_back(self, worker: int, tasks: Sequence[Task]) -> None:
        self._held[worker].tasks.extendleft(reversed(tasks))

    def note(self, worker: int, result: Result) -> None:
        self.failed_starts.clear()
        self._pace.note(result)
        self._held[worker].pace.note(result)

    def leave(self, worker: int) -> None:
        self._working.discard(worker)
        if (chunk := self._held.pop(worker)).tasks:
            self._free.appendleft(chunk)

    def why_no_worker(self, *, had_room: bool) -> str:
        cause = f": the last one {self.failed_starts[-1]}" if self.failed_starts else "."
        if not had_room:
            cause = ", because other processes left too little GPU memory. `memory_wait` can wait longer."
        return f"{counted(len(list(self.pending())), 'case')} of {self.variant} found no worker{cause}"

    def _next_chunk(self, *, newcomer: bool, fits: Fits = _anything) -> Chunk | None:
        if free := next((chunk for chunk in self._free if fits(chunk.tasks[0])), None):
            self._free.remove(free)
            return free
        chunks = [chunk for worker, chunk in self._held.items() if self._is_worth_dividing(worker, newcomer)]
        chunks = [chunk for chunk in chunks if fits(chunk.tasks[len(chunk.tasks) // 2])]
        if not chunks or self._single:
            return None
        longest = max(chunks, key=self._seconds_left)
        taken = [longest.tasks.pop() for _ in range((len(longest.tasks) + 1) // 2)]
        return Chunk(deque(reversed(taken)), longest.shares_fixtures, pace=Pace(setup=longest.pace.setup))

    def _is_worth_dividing(self, worker: int, newcomer: bool) -> bool:
        chunk = self._held[worker]
        # One worker that is yet to start gains nothing by taking the last task of another.
        fewest = 2 if newcomer and worker not in self._working else 1
        if not chunk.divisible or len(chunk.tasks) < fewest:
            return False
        if not chunk.shares_fixtures or not self._pace.cases:
            return True
        return self._seconds_left(chunk) > self._pace_of(chunk).setup + LONG_SECONDS

    def _seconds_left(self, chunk: Chunk) -> float:
        return len(chunk.tasks) * (self._pace_of(chunk).seconds + _OVERHEAD_SECONDS)

    def _pace_of(self, chunk: Chunk) -> Pace:
        return chunk.pace if chunk.pace.cases else self._pace


def make_queues(tasks: Iterable[Task], jobs: Callable[[Suite], int], durations: Mapping[str, float]) -> list[WorkQueue]:
    """One for each kind of worker that the tasks need."""
    groups: dict[tuple[Variant, int | None, bool, str | None, bool, str, str], list[Task]] = {}
    for task in tasks:
        case, suite, change = task.case, task.case.variant.suite, task.change
        shared = "" if not (change and change.shares_process) else "any" if change.reuses_process else repr(change)
        single = suite.isolate == "case" or task.reason == "retry" or bool(change and not shared)
        exclusive, isolated = case.exclusive and jobs(suite) > 1, case.path if suite.isolate != "none" else None
        groups.setdefault((case.variant, case.gpus, exclusive, isolated, single, shared, case.autotune), []).append(
            task
        )
    queues = []
    for (variant, gpus, exclusive, isolated, single, shared, _), group in groups.items():
        need = Need(1 if exclusive else jobs(variant.suite), gpus, variant.suite.memory_gb)
        in_order = need.jobs == 1 or isolated or single or (shared and not group[0].case.item)
        chunks = [Chunk(deque(group), divisible=False)] if in_order else _divide(group, durations)
        queues.append(WorkQueue(group[0], need, isolated, chunks, single=single))
    return queues


def _divide(tasks: Iterable[Task], durations: Mapping[str, float]) -> list[Chunk]:
    """Keeps together what shares a fixture or a file, and puts first what took longest last time."""
    groups: dict[Hashable, Chunk] = {}
    for task in tasks:
        item, long = task.case.item, durations.get(task.case.id, 0) >= LONG_SECONDS
        assert item
        key = (item.bound,) if item.bound else item.fixtures or (task if long else task.case.path)
        if key not in groups:
            groups[key] = Chunk(deque(), bool(item.fixtures), not item.bound)
        groups[key].tasks.append(task)
    chunks = list(groups.values())

    def least_seconds(chunk: Chunk) -> float:
        total = sum if chunk.shares_fixtures or not chunk.divisible else max
        return total([durations.get(task.case.id, 0.0) for task in chunk.tasks])

    return sorted(chunks, key=least_seconds, reverse=True) if durations else chunks
