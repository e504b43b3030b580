"""The scheduler, driven by imaginary workers that die, hang and fail to start at random."""

import math
import random
from collections import Counter
from pathlib import Path

import pytest

from gpurun.attempts.tasks import first_task
from gpurun.matrix.source import Place
from gpurun.matrix.suite import Suite
from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Variant
from gpurun.schedule import messages
from gpurun.schedule.scheduler import Scheduler
from gpurun.worker.messages.protocol import Began, Finished, RunCases, Started, Stop, Want
from gpurun.worker.messages.results import Function, Item, Result
from support import builders
from support.imaginary_workers import ImaginaryWorker, result

MACHINE = builders.machine("4xH100")


def variant(name="suite", **keys):
    return Variant(Suite(name, Path("/"), ("t",), Place(Path("/"), 0), **keys), {})


def case(of, number, file="a", *, gpus=None, exclusive=False, **item):
    key, function = f"{of.suite.name}-{number}", Function("f", "f", f"/{file}", file, 1, supplied=False)
    return PlannedCase(
        key, of, key, {}, "run", gpus=gpus, exclusive=exclusive, function=function, item=Item(key, {}, [], **item)
    )


def scheduler(cases, **options):
    return Scheduler(list(map(first_task, cases)), MACHINE, lambda suite: suite.jobs, **options)


def random_cases(chance, *, plain):
    cases = []
    jobs = chance.randint(1, 6)
    for name in "abc"[: chance.randint(1, 3)]:
        keys = {"jobs": jobs, "repeat": chance.choice([1, 1, 3]), "timeout": 50}
        if not plain:
            keys |= {"jobs": chance.randint(1, 6), "memory_gb": chance.choice([None, 30, 60])}
            keys |= {"isolate": chance.choice(["none", "none", "file", "case"])}
        of = variant(name, **keys)
        for number in range(chance.randint(0, 16)):
            needs = {"gpus": chance.choice([None, 1, 1, 2, 4]), "exclusive": chance.random() < 0.1}
            needs |= {"fixtures": chance.choice([None, "model"]), "bound": chance.choice([None, None, "group"])}
            cases.append(case(of, number, chance.choice("xyz"), **({} if plain else needs)))
    return cases


class Trial:
    """One run. `plain` cases can each run on any worker of their suite, so idleness is plain to see."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.plain = chance.random() < 0.4
        self.cases = {case.id: case for case in random_cases(chance, plain=self.plain)}
        self.maxfail = chance.choice([math.inf] * 4 + [2])
        peaks = {key: chance.choice([0, 1, 30, 50, 200]) for key in self.cases if chance.random() < 0.5}
        self.scheduler = scheduler(self.cases.values(), failures_allowed=self.maxfail, peaks=peaks)
        self.workers, self.concluded, self.now = {}, {}, 0.0
        self.unsent = set(self.cases)  # cases whose first attempt no worker has in hand
        self.in_hand, self.starts, self.faults = {}, Counter(), Counter()

    def run(self):
        self.tell(messages.Tick())
        for _ in range(20_000):
            if self.scheduler.is_done:
                return self
            if event := self.next_event():
                self.tell(event)
        raise AssertionError("it never ends")

    def next_event(self):
        chance = self.chance
        self.now += 0.01
        worker = chance.choice(list(self.workers.values()))
        number, roll = worker.start.worker, chance.random()
        if roll < 0.0005:
            self.faults["interrupt"] += 1
            return messages.Interrupt()
        if worker.last_event:
            return worker.last_event
        if not worker.script:
            self.faults["start"] += roll < 0.1
            return messages.WorkerGone(number, "did not start") if roll < 0.1 else worker.get_ready(chance)
        if worker.silent or roll < 0.02:
            self.now += 10 * worker.silent
            return messages.Tick()
        if roll < 0.04:
            worker.silent = True
            self.faults["hang" if roll < 0.025 else "death"] += 1
            return None if roll < 0.025 else messages.WorkerDied(number)
        return worker.say_next()

    def tell(self, event):
        self.follow_event(event)
        for action in self.scheduler.handle(event, self.now):
            self.carry_out(action)
        self.check_devices()
        if self.plain and not self.scheduler.is_done and isinstance(event, (messages.Tick, messages.WorkerGone)):
            self.check_that_no_place_is_idle()

    def follow_event(self, event):
        match event:
            case messages.WorkerGone():
                del self.workers[event.worker]
            case messages.WorkerSaid(message=Started(key=key), rank=0):
                self.starts[key] += 1
                self.in_hand[event.worker].remove(key)
            case messages.WorkerSaid(message=Want(returned=keys)) if not self.workers[event.worker].outbox:
                self.take_back(event.worker, keys)

    def take_back(self, number, keys):
        self.unsent |= {key for key in keys if not self.starts[key]}
        self.in_hand[number] = [key for key in self.in_hand[number] if key not in keys]

    def carry_out(self, action):
        worker = self.workers.get(getattr(action, "worker", None))
        match action:
            case messages.StartWorker():
                self.workers[action.worker], self.in_hand[action.worker] = ImaginaryWorker(action), []
            case messages.Send(order=RunCases(keys=keys)):
                assert all(self.cases[key].variant is worker.start.variant for key in keys)
                assert all(self.cases[key].gpus == (worker.start.devices and len(worker.start.devices)) for key in keys)
                worker.answer = action.order
                self.in_hand[action.worker] += keys
                self.unsent -= set(keys)
            case messages.Send(order=Stop()):
                worker.answer = action.order
                self.take_back(action.worker, self.in_hand[action.worker])
            case messages.DismissWorker():
                worker.last_event = messages.WorkerGone(action.worker)
            case messages.CancelStart() if self.chance.random() < 0.5:
                worker.last_event = messages.WorkerGone(action.worker)
            case messages.KillWorker():
                remains = {rank: Result("crashed" if action.death else "timeout") for rank in range(worker.ranks or 1)}
                worker.last_event = messages.WorkerGone(action.worker, "was killed", remains)
                self.take_back(action.worker, self.in_hand[action.worker])
            case messages.Conclude():
                assert action.case.id not in self.concluded, "a case ended twice"
                self.concluded[action.case.id] = action.attempts

    def check_devices(self):
        starts = [worker.start for worker in self.workers.values()]
        assert all(len(starts) <= start.variant.suite.jobs for start in starts)
        for gpu in MACHINE.gpus:
            tenants = [start for start in starts if gpu in (start.devices or MACHINE.gpus)]
            if len(tenants) > 1:
                assert sum(start.variant.suite.memory_gb or 0 for start in tenants) <= gpu.memory_gb
                assert all(len(start.devices or ()) <= 1 for start in tenants), "two or more devices are never shared"
        for number, keys in self.in_hand.items():
            if number in self.workers and any(self.cases[key].exclusive for key in keys):
                assert len(starts) == 1

    def check_that_no_place_is_idle(self):
        """Each worker that is still starting has a case set aside for it. Any further case is work for a free place."""
        reruns = any(attempt for attempt in self.starts if attempt not in self.concluded and self.starts[attempt])
        if self.scheduler.halted or self.faults["start"] + self.faults["death"] + self.faults["hang"] > 2 or reruns:
            return  # a rerun may have the machine to itself, and a suite whose workers keep failing is given up
        starting = sum(not worker.script for worker in self.workers.values())
        if len(self.unsent) > starting:
            self.faults["busy"] += 1
            assert len(self.workers) == self.cases[min(self.unsent)].variant.suite.jobs


@pytest.mark.parametrize("seeds", [range(first, first + 250) for first in range(0, 1000, 250)], ids=str)
def test_every_case_ends_once_and_no_device_is_overbooked_or_idle(seeds):
    faults = Counter()
    for seed in seeds:
        trial = Trial(seed).run()
        faults += trial.faults
        assert trial.concluded.keys() == trial.cases.keys(), seed
        cut_short = trial.faults["interrupt"] or trial.scheduler.halted
        for key, attempts in trial.concluded.items():
            made = [attempt for attempt in attempts if attempt.result]
            assert len(made) == trial.starts[key] or (
                trial.faults["interrupt"] and len(made) == trial.starts[key] - 1
            ), seed
            assert made == attempts or cut_short or trial.scheduler.problems, seed
            if made == attempts and made[-1].result.outcome == "passed":
                assert made[-1].turn == trial.cases[key].variant.suite.repeat, seed
    assert faults["death"] > 300 and faults["hang"] > 100 and faults["interrupt"] > 5 and faults["busy"] > 100, faults


class Script:
    """A scheduler with its workers ready, for tests that spell out each message."""

    def __init__(self, cases, ranks=None, **options):
        self.scheduler, self.actions = scheduler(cases, **options), []
        for start in self.of(messages.StartWorker, self.tell(messages.Tick())):
            self.tell(messages.WorkerReady(start.worker, ranks))

    def tell(self, event, now=0.0):
        self.actions += (actions := self.scheduler.handle(event, now))
        return actions

    def say(self, *said, worker=1, rank=0):
        return [action for message in said for action in self.tell(messages.WorkerSaid(worker, rank, message))]

    def of(self, kind, actions=None):
        return [action for action in (self.actions if actions is None else actions) if isinstance(action, kind)]


def test_a_worker_that_asks_takes_over_what_another_has_not_begun():
    of = variant(jobs=2)
    script = Script([case(of, number) for number in range(8)])
    sent = [key for send in script.of(messages.Send) for key in send.order.keys]
    while isinstance(order := script.say(Started(""), Want([]), Finished("", result()), worker=2)[0].order, RunCases):
        sent += order.keys
        script.say(*[Started(""), Finished("", result())] * (len(order.keys) - 1), worker=2)
    assert len(set(sent)) == len(sent) == 8


def test_a_case_that_passes_its_timeout_is_killed_and_costs_no_other():
    of = variant(timeout=5)
    script = Script([case(of, 0), case(of, 1)])
    script.say(Started(""), Began())
    assert not script.of(messages.KillWorker, script.tell(messages.Tick(), now=4.9))
    assert script.of(messages.KillWorker, script.tell(messages.Tick(), now=5.1))
    ended, start = script.tell(messages.WorkerGone(1, remains={0: Result("timeout")}), now=5.2)
    assert ended.attempts[0].result == Result("timeout", began=True, duration=5.2)
    assert script.tell(messages.WorkerReady(start.worker))[0].order.keys == ["suite-1"]


def test_three_workers_that_cannot_start_end_the_run():
    driven = scheduler([case(variant(), 0)])
    actions = driven.handle(messages.Tick(), 0)
    for _ in range(3):
        actions = driven.handle(messages.WorkerGone(actions[0].worker, "crashed."), 0)
    assert actions[-1].attempts[0].result is None
    assert driven.problems == ["1 case of suite found no worker: the last one crashed."]


def test_a_rank_that_fails_gives_the_others_ten_seconds_and_takes_the_blame():
    script = Script([case(variant(), 0)], ranks=2)
    script.say(Started(""), Want([], result("failed", message="boom")), rank=1)
    assert not script.of(messages.KillWorker, script.tell(messages.Tick(), now=9))
    assert script.of(messages.KillWorker, script.tell(messages.Tick(), now=11))
    script.tell(messages.WorkerGone(1, remains=dict.fromkeys((0, 1), Result("timeout"))), now=11)
    whole = script.of(messages.Conclude)[0].attempts[0].result
    assert (whole.message, [rank.outcome for rank in whole.ranks]) == ("Rank 1: boom", ["not_run", "failed"])


def test_what_took_longest_last_time_starts_first():
    of = variant(jobs=2)
    script = Script([case(of, number) for number in range(8)], durations={"suite-7": 9.0})
    assert script.of(messages.Send)[0].order.keys == ["suite-7"]
