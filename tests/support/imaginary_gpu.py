"""A run of imaginary workers on imaginary time, whose cases fail when their GPU is full."""

import contextlib
import heapq
import itertools
import random
from collections import Counter
from dataclasses import dataclass

from gpurun.schedule import messages
from gpurun.worker.messages.evidence import CudaTrouble, GpuMemory
from gpurun.worker.messages.protocol import Finished, Want
from support.imaginary_workers import executor, result

CONTEXT_GB = 0.7
START_SECONDS = 1.0
OUT_OF_MEMORY = CudaTrouble(out_of_memory=True)


@dataclass
class Load:
    gb: float
    seconds: float = 1.0


class GpuRun:
    """A case takes all its memory as it starts. Unless `measured`, the workers cannot tell how much that is."""

    def __init__(self, scheduler, machine, loads, *, measured=True):
        self.scheduler, self.machine, self.loads, self.measured = scheduler, machine, loads, measured
        self.now, self.agenda, self.numbers = 0.0, [], itertools.count()
        self.scripts, self.gpus, self.held, self.busy_for = {}, {}, {}, {}  # by worker
        self.began, self.company, self.attempts, self.out_of_memory = {}, {}, {}, Counter()  # by case
        self.tick()
        while not scheduler.is_done:
            assert self.now < 1000, "it never ends"
            self.now, _, step, arguments = heapq.heappop(self.agenda)
            step(*arguments)

    def later(self, seconds, step, *arguments):
        heapq.heappush(self.agenda, (self.now + seconds, next(self.numbers), step, arguments))

    def tick(self):
        self.tell(messages.Tick())
        self.later(0.25, self.tick)

    def tell(self, event):
        for action in self.scheduler.handle(event, self.now):
            match action:
                case messages.StartWorker(worker=worker):
                    self.gpus[worker], self.held[worker] = (action.devices or self.machine.gpus)[0], 0
                    self.scripts[worker] = executor(random.Random(0), False, lambda key, w=worker: self.run(w, key))
                    next(self.scripts[worker])
                    self.later(START_SECONDS, self.tell, messages.WorkerReady(worker))
                case messages.Send():
                    self.later(0.001, self.speak, action.worker, action.order)
                case messages.DismissWorker():
                    self.later(0.2, self.end, action.worker)
                case messages.KillWorker():
                    raise AssertionError("a worker was killed")
                case messages.Conclude():
                    assert self.attempts.setdefault(action.case.id, action.attempts) is action.attempts

    def speak(self, worker, answer=None):
        with contextlib.suppress(StopIteration):
            message = self.scripts[worker].send(answer)
            self.later(self.busy_for.pop(worker, 0), self.say, worker, message)

    def say(self, worker, message):
        if isinstance(message, Finished):
            self.held[worker] = 0
        self.tell(messages.WorkerSaid(worker, 0, message))
        if not isinstance(message, Want):
            self.speak(worker)

    def run(self, worker, key):
        load, gpu = self.loads[key], self.gpus[worker]
        others = [gb for other, gb in self.held.items() if other != worker and self.gpus[other] is gpu]
        free = gpu.memory_gb - sum(others) - CONTEXT_GB * (len(others) + 1)
        self.began[key], self.company[key] = self.now, sum(map(bool, others))
        fits = load.gb <= free
        self.out_of_memory[key] += not fits
        self.held[worker] = load.gb if fits else max(free, 0) / 2
        self.busy_for[worker] = seconds = load.seconds if fits else load.seconds / 2
        evidence = [GpuMemory(self.held[worker]) if self.measured else None, None if fits else OUT_OF_MEMORY]
        return result("passed" if fits else "failed", *evidence, duration=seconds)

    def end(self, worker):
        del self.held[worker]
        self.tell(messages.WorkerGone(worker))
