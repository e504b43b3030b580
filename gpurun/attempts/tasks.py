"""A task is an attempt that is yet to be made."""

from collections.abc import Sequence

import msgspec

from gpurun.attempts.attempt import Attempt, own
from gpurun.plan.model import PlannedCase
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import FAILURES, Result
from gpurun.worker.messages.tagged import ByType


class Task(msgspec.Struct, gc=False, eq=False):
    case: PlannedCase
    key: str  # of its item
    timeout: float
    reason: str = "first"
    turn: int = 1
    turns: int = 1
    change: Intervention | None = None
    retries: int = 0  # that it has left

    @property
    def keeps_fixtures(self) -> bool:
        """Another turn is to follow in the same worker, so wider fixtures stay up."""
        return self.turn < self.turns

    def attempt(self, result: Result | None) -> Attempt:
        change = ByType.of(self.change) if self.change else None
        return Attempt(self.reason, result, self.turn, change, "" if self.case.item else self.key)


def first_task(case: PlannedCase, *, simulated: bool = False) -> Task:
    assert case.item
    suite = case.variant.suite
    if simulated:
        return Task(case, case.item.key, case.timeout)
    # A case that a test has added exists only in that test's worker.
    return Task(case, case.item.key, case.timeout, turns=suite.repeat, retries=0 if case.added_by else suite.retries)


def retry_owed(case: PlannedCase, attempts: Sequence[Attempt]) -> Task | None:
    """For a case that had failed when the last run ended."""
    last, first = own(attempts)[-1], first_task(case)
    left = first.retries - sum(one.reason == "retry" for one in attempts)
    is_owed = left > 0 and last.result and last.result.outcome in FAILURES
    return msgspec.structs.replace(first, reason="retry", turn=last.turn, retries=left - 1) if is_owed else None


def trial_task(case: PlannedCase, trial: str, change: Intervention, timeout: float = 0, key: str = "") -> Task:
    return Task(case, case.item.key if case.item else key, timeout or case.timeout, trial, change=change)
