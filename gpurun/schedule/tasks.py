"""A task is an attempt that is yet to be made."""

import msgspec

from gpurun.plan.attempts import Attempt, Reason
from gpurun.plan.model import PlannedCase
from gpurun.worker.job import Lift
from gpurun.worker.results import Item, Result


class Task(msgspec.Struct, gc=False, eq=False):
    case: PlannedCase
    item: Item
    timeout: float
    reason: Reason = "first"
    turn: int = 1
    turns: int = 1
    lift: Lift | None = None

    @property
    def keeps_fixtures(self) -> bool:
        """Another turn is to follow in the same worker, so wider fixtures stay up."""
        return self.turn < self.turns

    def attempt(self, result: Result | None, *, crowded: bool = False, forked: bool = False) -> Attempt:
        return Attempt(self.reason, result, self.turn, self.item.key if self.lift else None, crowded, forked)


def first_task(case: PlannedCase, *, simulated: bool = False) -> Task:
    assert case.item
    suite = case.variant.suite
    return Task(case, case.item, suite.timeout, turns=1 if simulated else suite.repeat)
