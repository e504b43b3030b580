"""Whether a case that passed without its guard checked anything."""

import sys
import traceback
from collections.abc import Sequence

import pytest

from ..guards.lifting import LiftedGuard
from ..messages.evidence import Inconclusive, Unchecked
from ..messages.results import PASSES, Result
from ..review import checks
from .checks import CheckProbe
from .probe import Probe


class ChallengeProbe(Probe):
    def __init__(self, guard: LiftedGuard, follower: CheckProbe) -> None:
        self._guard, self._follower = guard, follower
        self._reached = self._checked_before = False
        follower.follows_all = True
        guard.on_reached(self._on_reached)

    def start(self, item: pytest.Item) -> None:
        self._reached, self._checked_before = self._guard.precedes_the_case, False

    def _on_reached(self) -> None:
        """What was checked before the guard counts only if the test has no check after it."""
        follower, is_first, self._reached = self._follower, not self._reached, True
        if is_first and follower.flagged and follower.checked:
            test = follower.flagged[0]
            lines = (
                line for frame, line in traceback.walk_stack(sys._getframe()) if frame.f_code is test.routes[0].code
            )
            self._checked_before = checks.outline_of(test.callee).last_line <= next(lines, sys.maxsize)
            for one in follower.flagged:
                follower.board.is_set[one.flags.checked] = 0

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Inconclusive | None:
        if result.outcome not in PASSES:
            return None
        if not self._reached:
            return Inconclusive("run alone, it does not reach the guard")
        if not self._checked_before and (result.evidence.find(Unchecked) or self._missed_its_checks()):
            return Inconclusive("without the guard, it reaches none of its checks")
        return None

    def _missed_its_checks(self) -> bool:
        follower = self._follower
        outline = checks.outline_of(follower.body.callee) if follower.body and follower.body.callee else None
        if not outline or not outline.has_checks:
            return False
        if follower.is_unsure and not follower.checked:
            return not outline.is_certain
        return not follower.checked and not follower.unseen_children
