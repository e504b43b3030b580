"""Every trial. They come once each case has had its own run, in this order, and change no outcome."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.base.words import counted
from gpurun.plan.model import PlannedCase
from gpurun.trials import alone, challenges, compiling, configs, filling, kernels, order, spoiling
from gpurun.worker.messages.results import Flaw

LEAST_BUDGET = 120  # seconds. Otherwise it is half of what the cases' own runs took


class Trial(NamedTuple):
    title: str  # of its progress
    due: Callable[[Observations], list[Task]]  # the next round. An empty one ends it
    read: Callable[[PlannedCase, Sequence[Attempt]], Flaw | None] = lambda case, attempts: None
    has_a_budget: bool = False  # so no verdict may rest on it


TRIALS = (
    Trial("Running failures alone", order.due, order.read),
    Trial("Challenging skips", challenges.due),
    Trial("Trying autotune configs", configs.due),
    Trial("Running passes alone", alone.due, alone.read, has_a_budget=True),
    Trial("Filling memory", filling.due, filling.read, has_a_budget=True),
    # These two go side by side, since most of their time is in waiting for the slowest run of each round.
    Trial("Changing kernels", lambda seen: kernels.due(seen) + spoiling.due(seen), has_a_budget=True),
    Trial("Compiling", compiling.due, compiling.read),
)


def unfinished(seen: Observations) -> list[str]:
    cases = {trial.title.lower(): {task.case.id for task in trial.due(seen)} for trial in TRIALS}
    return [f"{title} ({counted(len(its), 'case')})" for title, its in cases.items() if its]
