"""The reasons to run a case again. Each is a pure function, from a task and its case's attempts to the next tasks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.tasks import Task
from gpurun.worker.interventions.experiment import ChangeNothing, Experiment
from gpurun.worker.messages.evidence import Launches
from gpurun.worker.messages.results import FAILURES, PASSES

Where = Literal["same worker", "fewer", "alone", "unforked", "new worker"]

_RERUNS_BESIDE_FEWER = 2
_BAD_FORK = re.compile(
    r"(?!Assert|Failed).*(re-initialize CUDA in forked|cudaErrorInitializationError|CUDA error: initialization error)"
)


@dataclass(frozen=True)
class FollowUp:
    task: Task
    where: Where


def after(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    """What follows at once from the attempt that a task has just made, which is the last of `attempts`."""
    for decide in _IN_ORDER:
        if follow_up := decide(task, attempts):
            follow_up.task.reason = task.reason if task.change else follow_up.task.reason  # it is still that trial's
            return follow_up
    return None


def _in_a_fresh_process(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    if last.forked and last.result and last.result.message and _BAD_FORK.match(last.result.message):
        return FollowUp(replace(task, reason="unforked"), "unforked")
    return None


def _with_cupti_to_itself(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    launches = attempts[-1].result.evidence.find(Launches) if attempts[-1].result else None
    is_due = launches and launches.was_in_the_way and not task.change and task.reason != "untraced"
    return FollowUp(replace(task, reason="untraced"), "new worker") if is_due else None


def _with_more_memory(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    if not (last.company and last.result and last.result.ran_out_of_memory):
        return None
    reruns = sum(one.result.ran_out_of_memory for one in attempts[:-1] if one.result)
    where: Where = "fewer" if last.company > 1 and reruns < _RERUNS_BESIDE_FEWER else "alone"
    return FollowUp(replace(task, reason=where), where)


def _with_nothing_changed(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    """It shows that the change was to blame, and that the process is still sound."""
    change, result = task.change, attempts[-1].result
    if not isinstance(change, Experiment) or isinstance(change, ChangeNothing):
        return None
    if not result or result.outcome in (*PASSES, "not_run"):
        return None
    control = ChangeNothing(repr(change), fresh=change.fresh)
    return FollowUp(replace(task, change=control), "new worker" if change.fresh else "same worker")


def _next_turn(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    if task.turn < task.turns and last.result and last.result.is_worth_repeating:
        return FollowUp(replace(task, reason="repeat", turn=task.turn + 1), "same worker")
    return None


def _retry(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    if task.retries and last.result and last.result.outcome in FAILURES:
        return FollowUp(replace(task, reason="retry", retries=task.retries - 1), "new worker")
    return None


_IN_ORDER: Sequence[Callable[[Task, Sequence[Attempt]], FollowUp | None]] = (
    _in_a_fresh_process,
    _with_cupti_to_itself,
    _with_more_memory,
    _with_nothing_changed,
    _next_turn,
    _retry,
)
