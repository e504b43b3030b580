"""The warnings that pytest would list at its end."""

import warnings
from collections import Counter
from collections.abc import Sequence

import pytest

from ..files import paths
from ..messages.evidence import Warned, Warnings
from ..messages.results import Result, bounded
from .probe import Probe

_MOST_TEXTS = 100  # for a case. Later ones are counted under their line
_LONGEST = 1000
_Tally = Counter[tuple[str, str, str, int]]


class WarningProbe(Probe):
    def __init__(self) -> None:
        self._of_case, self._outside = _Tally(), _Tally()

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        tally, one = self._of_case if when == "runtest" else self._outside, warning_message
        category, file = one.category.__name__, paths.shown(one.filename)
        key = category, bounded(str(one.message), _LONGEST), file, one.lineno
        if tally is self._of_case and key not in tally and len(tally) >= _MOST_TEXTS:
            key = category, "(further messages)", file, one.lineno
        tally[key] += 1

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Warnings | None:
        return Warnings(_emptied(self._of_case)) if self._of_case else None

    def take_those_outside_cases(self) -> list[Warned]:
        return _emptied(self._outside)


def _emptied(tally: _Tally) -> list[Warned]:
    taken = [Warned(*key, count) for key, count in tally.items()]
    tally.clear()
    return taken
