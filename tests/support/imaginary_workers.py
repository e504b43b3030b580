"""Workers that exist only as the messages that they would send, to drive the scheduler without a process or a clock."""

import random
from collections import deque
from dataclasses import dataclass, field

from gpurun.schedule import messages
from gpurun.worker.messages.evidence import CudaTrouble, GpuMemory
from gpurun.worker.messages.protocol import Began, Finished, RunCases, Started, Want
from gpurun.worker.messages.results import FAILURES, Result
from gpurun.worker.messages.tagged import ByType


def result(outcome="passed", *evidence, **fields):
    return Result(outcome, began=True, evidence=ByType.of(*evidence), **fields)


RESULTS = [
    *[lambda: result(duration=0.001)] * 12,
    lambda: result(duration=0.5),
    lambda: result("passed", GpuMemory(60)),
    lambda: result("passed", GpuMemory(30, kept_gb=30)),
    lambda: result("failed"),
    lambda: result("skipped"),
    lambda: result("failed", CudaTrouble(poisoned=True)),
    lambda: result("failed", CudaTrouble(out_of_memory=True)),
    lambda: result("failed", message="CUDA error: initialization error"),
]


def executor(chance, ranked, result_of=None):
    """Speaks as the worker's executor does. After a Want, it is sent the answer."""
    queue, stopping, must_wait = deque(), False, False

    def accept(order):
        nonlocal stopping, must_wait
        if stopping := not isinstance(order, RunCases):
            queue.clear()
        else:
            queue.extend((key, order.keep_fixtures and key == order.keys[-1]) for key in order.keys)
            must_wait = order.wait

    def ask(keep=0, so_far=None):
        if not stopping:
            returned = [queue.pop()[0] for _ in range(len(queue) - keep)]
            accept((yield Want(returned[::-1], so_far)))

    accept((yield None))
    while queue:
        if must_wait:
            yield from ask(keep=len(queue))
            continue
        key, keeps_fixtures = queue.popleft()
        yield Started(key)
        yield Began()
        outcome = result_of(key) if result_of else chance.choice(RESULTS)()
        chosen = ranked or not (keeps_fixtures and outcome.is_worth_repeating)
        if chosen and (not queue or chance.random() < 0.2):  # or its batch is overdue
            yield from ask(so_far=None if outcome.outcome == "passed" else outcome)
        yield Finished(key, outcome)
        if ranked or keeps_fixtures or outcome.outcome in FAILURES:
            yield from ask(keep=int(chosen))


@dataclass
class ImaginaryWorker:
    start: messages.StartWorker
    ranks: int | None = None
    script: object = None  # None until it is ready
    outbox: deque = field(default_factory=deque)
    answer: object = None
    waiting: bool = True  # for an answer
    silent: bool = False  # it has died or hangs
    last_event: messages.WorkerGone | None = None

    def get_ready(self, chance):
        self.ranks = chance.choice([None, None, 2])
        self.script = executor(random.Random(chance.random()), bool(self.ranks))
        next(self.script)
        return messages.WorkerReady(self.start.worker, self.ranks, forked=chance.random() < 0.5)

    def say_next(self):
        """Its next event, if it has one. All ranks say the same, one after the other."""
        if not self.outbox and not self.silent and not (self.waiting and self.answer is None):
            answer, self.answer = self.answer, None
            try:
                message = self.script.send(answer)
            except StopIteration:
                return None
            self.waiting = isinstance(message, Want)
            self.outbox.extend(messages.WorkerSaid(self.start.worker, rank, message) for rank in range(self.ranks or 1))
        return self.outbox.popleft() if self.outbox else None
