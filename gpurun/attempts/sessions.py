"""How the workers' pytest sessions ended, apart from their cases."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec

from gpurun.worker.messages.evidence import Warned
from gpurun.worker.messages.results import Result


class SessionEnd(msgspec.Struct, array_like=True, tag=True):
    variant: str
    failure: Result | None = None
    warnings: list[Warned] = []  # from outside any case
    idle: bool = False  # it ran no case
    without_cuda: bool = False


WarningKey = tuple[str, str, str, int]


def tally(warnings: list[Warned]) -> Counter[WarningKey]:
    return Counter({(one.category, one.message, one.file, one.line): one.count for one in warnings})


@dataclass
class Sessions:
    """Those of one variant."""

    warnings: Counter[WarningKey] = field(default_factory=Counter)
    without_cuda: bool = True  # as far as they have ended
    summaries: dict[str, list[str]] = field(default_factory=dict)  # of plugins, by their file
    _failures: dict[bool, dict[object, Result]] = field(default_factory=dict)  # by whether the session was idle

    def add(self, end: SessionEnd) -> None:
        self.warnings |= tally(end.warnings)  # each worker that collects gives the same ones
        self.without_cuda &= end.without_cuda
        failures = self._failures.setdefault(end.idle, {})
        if failure := end.failure:
            failures.setdefault((failure.file, failure.line) if failure.line else failure.message, failure)

    def add_summaries(self, summaries: dict[str, str], *, of_all_cases: bool) -> None:
        """The controller's take the place of those that each worker gave for its share."""
        for source, text in summaries.items():
            self.summaries[source] = [text] if of_all_cases else [*self.summaries.get(source, ()), text]

    def failures(self, *, had_cases: bool) -> list[Result]:
        """A hook may well fail a session that ran nothing. That counts only if no other can speak for the cases."""
        idle = self._failures.get(True, {}) if had_cases else {}
        return list(self._failures.get(False, idle).values())
