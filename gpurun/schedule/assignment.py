"""What the scheduler knows of one worker: its place, the tasks that it has in hand, and the one that it is on."""

import enum
import math
from collections import deque
from dataclasses import dataclass, field

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.tasks import Task
from gpurun.schedule.memory import Claim, MemoryBudget
from gpurun.schedule.messages import KillWorker
from gpurun.schedule.placement import Lease
from gpurun.schedule.queues import BATCH_SECONDS, WorkQueue
from gpurun.worker.messages.protocol import RunCases, Stop
from gpurun.worker.messages.results import PASSES, Result
from gpurun.worker.messages.tagged import ByType

_GRACE_SECONDS = 10
_SHORTEST_SILENCE = 60  # between cases, after which a worker is taken to hang


class Stage(enum.Enum):
    STARTING = enum.auto()
    UNWANTED = enum.auto()  # still starting, and its start has been cancelled
    WORKING = enum.auto()
    ENDING = enum.auto()  # dismissed or killed, and not yet gone


@dataclass
class RunningTask:
    task: Task
    since: float
    began: bool = False
    results: dict[int, Result] = field(default_factory=dict)  # so far, by rank, in the order in which they came
    finished: set[int] = field(default_factory=set)
    earlier: list[Result] = field(default_factory=list)  # tries before a plugin ran it again
    stranded_after: float = math.inf


@dataclass(eq=False)
class Assignment:
    worker: int
    queue: WorkQueue
    lease: Lease
    claim: Claim
    stage: Stage = Stage.STARTING
    ranks: int | None = None  # None without a launcher
    forked: bool = False
    heard: float = 0.0  # when it last said something
    sent: deque[Task] = field(default_factory=deque)  # and not yet started
    reserved: list[Task] = field(default_factory=list)  # follow-ups that are to run in this worker
    added: deque[Task] = field(default_factory=deque)  # of cases that only it has, to run when the rest are done
    running: RunningTask | None = None
    asking: set[int] = field(default_factory=set)  # the ranks that wait for an answer
    spent: bool = False  # it gets no more tasks
    stopped: bool = False  # and has been told so
    attempts: int = 0
    killed: KillWorker | None = None

    @property
    def size(self) -> int:
        return self.ranks or 1

    @property
    def is_between_cases(self) -> bool:
        return self.attempts > 0 and not self.running

    @property
    def is_held_back(self) -> bool:
        """It has asked to start its next case, and gets no answer until the GPU has room."""
        return self.stage is Stage.WORKING and len(self.asking) == self.size

    @property
    def owes_a_control(self) -> bool:
        return self.queue.reuses_workers and bool(self.reserved)

    @property
    def deadline(self) -> float:
        if self.is_held_back:
            return math.inf
        if running := self.running:
            return min(running.since + running.task.timeout, running.stranded_after)
        return self.heard + max(self.queue.variant.suite.usual_timeout, _SHORTEST_SILENCE)

    @property
    def expects_a_repeat(self) -> bool:
        """Then its next task cannot be chosen until that turn is over."""
        if self.sent:
            return self.sent[-1].keeps_fixtures
        running = self.running
        if not running or not running.task.keeps_fixtures:
            return False
        return all(result.is_worth_repeating for result in running.results.values())

    def next_order(self, budget: MemoryBudget) -> RunCases | Stop | None:
        """None while it has to wait."""
        claim, batch = self.claim, list[Task]()
        if claim.waits and self.sent:
            claim.waits = bool(self.running) or claim.share > budget.room(claim)
            if claim.waits and not self.running:
                return None
        else:
            budget.line_up(claim, self.running.task if self.running else None)
            room = budget.room(claim)
            batch = [] if self.expects_a_repeat else self._next_batch(budget, room)
            self.sent += batch
            claim.share = max((budget.share(claim, task) for task in self.sent), default=0.0)
            claim.waits = claim.share > room
        if not (self.sent or self.expects_a_repeat):
            return Stop()
        keep = bool(batch) and batch[-1].keeps_fixtures
        untraced = any(task.reason == "untraced" for task in batch[:1])
        keys = [task.key for task in batch]
        change = ByType.of(batch[0].change) if batch and self.queue.reuses_workers else None
        return RunCases(keys, 1.5 * BATCH_SECONDS, keep, self.queue.autotune, untraced, claim.waits, change)

    def _next_batch(self, budget: MemoryBudget, room: float) -> list[Task]:
        def fits(task: Task) -> bool:
            return budget.share(self.claim, task) <= room

        if self.ranks and self.sent:  # ranks go one case at a time, in step
            return []
        if self.reserved:
            return [self.reserved.pop()]
        if budget.has_a_queue(self.claim):  # one worker in line is enough to keep the large cases going
            self.queue.turn_to(self.worker, fits)
        one_by_one = self.ranks or self.queue.reuses_workers
        batch = self.queue.take(self.worker, 1) if one_by_one else self.queue.take(self.worker, fits=fits)
        return batch if batch or not self.added else [self.added.popleft()]

    def note_result(self, rank: int, result: Result, now: float) -> None:
        assert self.running
        running = self.running
        running.results[rank] = result
        if self.size > 1 and rank not in running.finished and result.outcome not in PASSES:
            # The others may be waiting for this rank in a collective that it will never join.
            running.stranded_after = min(running.stranded_after, now + max(_GRACE_SECONDS, now - running.since))

    def conclude(self, task: Task, result: Result) -> Attempt:
        """Ends the running task."""
        made = task.attempt(result)
        made.company, made.forked = self.lease.company, self.forked
        made.worker, made.position = self.worker, self.attempts
        if not self.sent:
            self.claim.share = 0.0
        self.running, self.attempts = None, self.attempts + 1
        return made

    def take_back(self, count: int | None = None) -> list[Task]:
        """The last `count` tasks that it was sent, or else all that it has not started."""
        tasks = [self.sent.pop() for _ in range(len(self.sent) if count is None else count)][::-1]
        if count is None:
            tasks, self.reserved, self.added = [*self.reserved, *tasks, *self.added], [], deque()
            if self.claim.waits:
                self.claim.share, self.claim.waits = 0.0, False
        return tasks
