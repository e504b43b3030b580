"""Every trial. They come once each case has had its own run, in this order, and change no outcome."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.plan.model import PlannedCase
from gpurun.trials import challenges, compiling, configs, kernels, order
from gpurun.worker.messages.results import Flaw


class Trial(NamedTuple):
    title: str  # of its progress
    due: Callable[[Observations], list[Task]]  # the next round. An empty one ends it
    read: Callable[[PlannedCase, Sequence[Attempt]], Flaw | None] = lambda case, attempts: None


TRIALS = (
    Trial("Running failures alone", order.due, order.read),
    Trial("Challenging skips", challenges.due),
    Trial("Trying autotune configs", configs.due),
    Trial("Dropping kernels", kernels.due),
    Trial("Compiling", compiling.due, compiling.read),
)
