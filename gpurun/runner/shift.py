"""One worker's time at work: hands it cases, and accounts for each whatever becomes of the worker."""

import asyncio
import signal
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

from gpurun.runner import postmortem, ranks
from gpurun.runner.crew import Crew, Ended, Interrupted, Overdue
from gpurun.runner.lanes import BATCH_SECONDS, Claim, Lane, Task
from gpurun.worker.protocol import Began, Finished, RunCases, Started, Stop, Want
from gpurun.worker.results import Result

_GRACE_SECONDS = 10


class Foreman(Protocol):
    @property
    def halted(self) -> bool: ...

    @property
    def interrupted(self) -> bool: ...

    def finish(self, task: Task, result: Result | None, crew: Crew, claim: Claim) -> bool:
        """Takes a case's result, or None if the worker lacked it. Says whether the worker may go on."""

    def changed(self) -> None: ...


@dataclass
class _Attempt:
    task: Task
    since: float
    began: bool = False
    so_far: dict[int, Result] = field(default_factory=dict)  # by rank, in the order in which they came
    finished: set[int] = field(default_factory=set)
    stranded_after: float = float("inf")


class Shift:
    def __init__(self, crew: Crew, lane: Lane, claim: Claim, foreman: Foreman) -> None:
        self._crew, self._lane, self._claim, self._foreman = crew, lane, claim, foreman
        self._held: deque[Task] = deque()  # sent, and not yet started
        self._attempt: _Attempt | None = None
        self._asking: set[int] = set()
        self._spent = False  # it gets no more cases
        self._stopped = False
        self.cases = 0

    async def work(self) -> bool:
        """Returns once the worker has nothing in hand. False if it had to be killed."""
        try:
            self._answer()
            while self._attempt or not self._stopped:
                rank, event = await self._crew.next(self._deadline())
                if isinstance(event, (Ended, Overdue)):
                    if isinstance(event, Ended) and self._attempt and rank in self._attempt.finished:
                        continue  # it is done, and the others are about to be
                    await self._lose(rank, event)
                    return False
                if not self._hear(rank, event):
                    await self._crew.kill()
                    return False
            return True
        finally:
            self._put_back(len(self._held))

    def _deadline(self) -> float:
        if attempt := self._attempt:
            return min(attempt.since + attempt.task.timeout, attempt.stranded_after)
        return time.monotonic() + max(self._lane.variant.suite.timeout, 60)

    def _hear(self, rank: int, event: object) -> bool:
        attempt = self._attempt
        match event:
            case Started():
                self._attempt = attempt or _Attempt(self._held.popleft(), 0)
                self._attempt.since = time.monotonic()  # each repeat has the whole timeout
                self._crew.unhurried = len(self._held) > 24
            case Began() if attempt:
                attempt.began = True
            case Finished(result=None):
                task = attempt.task if attempt else self._held.popleft()
                self._foreman.finish(task, None, self._crew, self._claim)
                self._attempt, self.cases = None, self.cases + 1
                return self._crew.size == 1
            case Finished(result=Result() as result) if attempt:
                attempt.finished.add(rank)
                self._note(attempt, rank, result)
                if len(attempt.finished) == self._crew.size:
                    self._conclude(attempt)
            case Want():
                if attempt and rank not in attempt.finished and self._crew.is_ranked:
                    self._note(attempt, rank, event.so_far or Result("passed", began=True))
                self._asking.add(rank)
                if len(self._asking) == self._crew.size:
                    self._put_back(len(event.returned))
                    self._answer()
        return True

    def _note(self, attempt: _Attempt, rank: int, result: Result) -> None:
        attempt.so_far[rank] = result
        if self._crew.size > 1 and rank not in attempt.finished and result.outcome not in ("passed", "xpassed"):
            # The others may be waiting for this rank in a collective that it will never join.
            now = time.monotonic()
            attempt.stranded_after = min(attempt.stranded_after, now + max(_GRACE_SECONDS, now - attempt.since))

    def _answer(self) -> None:
        self._asking.clear()
        if self._attempt:  # every rank has come this far
            self._attempt.stranded_after = float("inf")
        batch: list[Task] = []
        if self._spent or self._foreman.halted:
            self._put_back(len(self._held))
        else:
            room = 1 - len(self._held) if self._crew.is_ranked else 10**9
            batch = self._lane.take(self._claim, room) if room else []
            self._held += batch
        if self._held:
            self._crew.send(RunCases([task.item.key for task in batch], 1.5 * BATCH_SECONDS))
        else:
            self._crew.send(Stop())
            self._stopped = True

    def _put_back(self, count: int) -> None:
        self._claim.chunk.tasks.extendleft(self._held.pop() for _ in range(count))
        if count:
            self._foreman.changed()

    def _conclude(self, attempt: _Attempt) -> None:
        results = attempt.so_far
        result = ranks.combine(results) if self._crew.is_ranked else results[0]
        self._attempt, self.cases = None, self.cases + 1
        self._lane.note(self._claim, result)
        carry_on = self._foreman.finish(attempt.task, result, self._crew, self._claim)
        self._spent |= not carry_on or result.poisoned or (len(results) > 1 and ranks.disagree(results))

    async def _lose(self, culprit: int, event: Ended | Overdue) -> None:
        """The worker died or hung. That costs the case that it was on, and no other."""
        crew, attempt = self._crew, self._attempt
        if isinstance(event, Overdue) or crew.size > 1:
            await crew.dump_stacks()
        await crew.kill()
        if event == Ended(-signal.SIGTERM):
            await asyncio.sleep(1)  # Slurm and systemd signal every process, and ours may be still to come
        if self._foreman.interrupted:
            raise Interrupted
        if not attempt:
            return
        results, elapsed = attempt.so_far, time.monotonic() - attempt.since
        troubled = next((rank for rank, result in results.items() if result.outcome != "passed"), -1)
        # Ranks wait for each other before they tear down. Those that got there are not at fault.
        late = [rank for rank in range(crew.size) if rank not in results]
        late = late or [rank for rank in range(crew.size) if rank not in attempt.finished]
        for rank in sorted({*late, culprit} - {-1}, key=lambda rank: rank != culprit):
            result = postmortem.examine(crew, rank, event, attempt.task.timeout)
            result.began, result.duration = attempt.began, round(elapsed, 3)
            blamed = culprit if isinstance(event, Ended) else -1 if rank in results else troubled
            if blamed not in (-1, rank):
                result.outcome, result.message = "not_run", f"It was ended, since rank {blamed} could not go on."
            results[rank] = result
        self._conclude(attempt)
