"""The reasons to run a case again. Each is a pure function, from a task and its case's attempts to the next tasks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from gpurun.plan.attempts import Attempt, challenge_results, own_result
from gpurun.plan.model import PlannedCase
from gpurun.schedule.tasks import Task
from gpurun.worker.evidence import CudaTrouble, GuardTrace, Launches
from gpurun.worker.job import Lift
from gpurun.worker.results import FAILURES

Where = Literal["same worker", "alone", "unforked", "new worker"]

_BAD_FORK = re.compile(
    r"(?!Assert|Failed).*(re-initialize CUDA in forked|cudaErrorInitializationError|CUDA error: initialization error)"
)
_SHORTEST_CHALLENGE = 30
_FIRST_FEW = 3


@dataclass(frozen=True)
class FollowUp:
    task: Task
    where: Where


def after(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    """What follows at once from the attempt that a task has just made, which is the last of `attempts`."""
    for decide in _IN_ORDER:
        if follow_up := decide(task, attempts):
            return follow_up
    return None


def _in_a_fresh_process(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    if last.forked and last.result and last.result.message and _BAD_FORK.match(last.result.message):
        return FollowUp(replace(task, reason="unforked"), "unforked")
    return None


def _with_cupti_to_itself(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    launches = attempts[-1].result.evidence.find(Launches) if attempts[-1].result else None
    is_due = launches and launches.was_in_the_way and not task.intervention and task.reason != "untraced"
    return FollowUp(replace(task, reason="untraced"), "new worker") if is_due else None


def _with_the_gpu_to_itself(task: Task, attempts: Sequence[Attempt]) -> FollowUp | None:
    last = attempts[-1]
    trouble = last.result.evidence.find(CudaTrouble) if last.crowded and last.result else None
    return FollowUp(replace(task, reason="alone"), "alone") if trouble and trouble.out_of_memory else None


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
    _with_the_gpu_to_itself,
    _next_turn,
    _retry,
)


@dataclass(frozen=True)
class DueChallenge:
    case: PlannedCase
    lift: Lift
    timeout: float


def challenges(
    cases: Sequence[PlannedCase], attempts: Mapping[str, Sequence[Attempt]], most: int | None
) -> list[DueChallenge]:
    """The skips to run again without their guards, once every case has had its own run.

    A few of every guard come first, so that an interrupt leaves a fair sample. `most` is a limit for each guard.
    """
    slowest: dict[str, float] = defaultdict(float)  # by test function
    by_guard: dict[object, list[tuple[PlannedCase, GuardTrace]]] = defaultdict(list)
    for case in cases:
        result = own_result(attempts.get(case.id, ()))
        if result and case.function:
            slowest[case.function.nodeid] = max(slowest[case.function.nodeid], result.duration)
        guard = result.guard if result else None
        if guard and not guard.unliftable and case.expected not in ("elsewhere", "missing"):
            by_guard[guard.path, guard.line].append((case, guard))
    return [
        DueChallenge(case, Lift(guard.form, guard.path or "", guard.line or 0), _challenge_timeout(case, slowest))
        for case, guard in _fair_order(by_guard.values(), most)
        if not challenge_results(attempts[case.id])
    ]


def _fair_order(
    groups: Iterable[list[tuple[PlannedCase, GuardTrace]]], most: int | None
) -> list[tuple[PlannedCase, GuardTrace]]:
    first, rest = [], []
    for group in groups:
        few = min(most or _FIRST_FEW, len(group))
        spread = {position * len(group) // few for position in range(few)}
        first += [group[position] for position in sorted(spread)]
        rest += [pair for position, pair in enumerate(group) if position not in spread and not most]
    return first + rest


def _challenge_timeout(case: PlannedCase, slowest: Mapping[str, float]) -> float:
    suite, usual = case.variant.suite, slowest[case.function.nodeid] if case.function else 0
    return suite.time_for_a_challenge(usual, least=_SHORTEST_CHALLENGE)
