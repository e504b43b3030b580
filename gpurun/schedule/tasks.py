"""A task is an attempt that is yet to be made."""

from collections.abc import Sequence

import msgspec

from gpurun.plan.attempts import Attempt, Reason, own
from gpurun.plan.model import PlannedCase
from gpurun.worker.job import Intervention, Lift
from gpurun.worker.results import FAILURES, Item, Result
from gpurun.worker.tagged import ByType


class Task(msgspec.Struct, gc=False, eq=False):
    case: PlannedCase
    item: Item
    timeout: float
    reason: Reason = "first"
    turn: int = 1
    turns: int = 1
    intervention: Intervention | None = None
    retries: int = 0  # that it has left

    @property
    def keeps_fixtures(self) -> bool:
        """Another turn is to follow in the same worker, so wider fixtures stay up."""
        return self.turn < self.turns

    def attempt(self, result: Result | None) -> Attempt:
        made = Attempt(self.reason, result, self.turn)
        if isinstance(self.intervention, Lift):
            made.lifted = self.item.key
        elif self.intervention:
            made.trial = ByType.of(self.intervention)
        return made


def first_task(case: PlannedCase, *, simulated: bool = False) -> Task:
    assert case.item
    suite = case.variant.suite
    if simulated:
        return Task(case, case.item, case.timeout)
    # A case that a test has added exists only in that test's worker.
    return Task(case, case.item, case.timeout, turns=suite.repeat, retries=0 if case.added_by else suite.retries)


def retry_owed(case: PlannedCase, attempts: Sequence[Attempt]) -> Task | None:
    """For a case that had failed when the last run ended."""
    last, first = own(attempts)[-1], first_task(case)
    left = first.retries - sum(one.reason == "retry" for one in attempts)
    is_owed = left > 0 and last.result and last.result.outcome in FAILURES
    return msgspec.structs.replace(first, reason="retry", turn=last.turn, retries=left - 1) if is_owed else None


def trial_task(case: PlannedCase, reason: Reason, intervention: Intervention) -> Task:
    assert case.item
    return Task(case, case.item, case.timeout, reason, intervention=intervention)
