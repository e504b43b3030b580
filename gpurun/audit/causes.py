"""A cause is what a check finds: one place, and the cases that it affects."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpurun.audit import rerun
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Finding, Guard, Report, Severity
from gpurun.base.words import first_line, listed

Group = list[int]  # positions in the report's cases


@dataclass
class Cause:
    message: str
    count: int = 1
    file: str | None = None
    line: int | None = None
    suite: str | None = None
    known: bool = False  # the baseline has it too
    example: str | None = None  # a node id
    rerun: str | None = None
    cases: Group = field(default_factory=list)
    source: str | None = None  # numbered lines
    values: dict[str, Any] | None = None  # that the guard read, for the example
    fix: str | None = None  # lines to paste into a matrix

    def as_finding(self, kind: str, level: Severity) -> Finding:
        shown = {name: value for name, value in vars(self).items() if name != "known"}
        finding = Finding(kind, "warning" if self.known else level, **shown)
        finding.message += " Known from the baseline." if self.known else ""
        return finding


def grouped(report: Report, positions: Iterable[int], key: Callable[[Case], Hashable]) -> list[Group]:
    """Largest first."""
    groups: dict[Hashable, Group] = defaultdict(list)
    for position in positions:
        groups[key(report.cases[position])].append(position)
    return sorted(groups.values(), key=len, reverse=True)


def by_guard(index: ReportIndex, positions: Iterable[int]) -> list[tuple[Guard, Group]]:
    """Of cases that skipped. Largest first."""
    groups: dict[int, Group] = defaultdict(list)
    for position in positions:
        groups[id(index.guard_of[position])].append(position)
    return [(index.guard_of[group[0]], group) for group in sorted(groups.values(), key=len, reverse=True)]


def about(index: ReportIndex, group: Group, message: str, place: tuple[str | None, int | None] | None = None) -> Cause:
    """A cause that points at `place`, or else at the first case's test."""
    case = index.report.cases[group[0]]
    file, line = place or (case.file if case.extent != "suite" else None, case.line)
    known = case.known and not case.failed  # a failure is never excused
    return Cause(message, len(group), file, line, case.suite, known, case.nodeid, rerun.command(index, case), group)


def all_have(index: ReportIndex, cases: Sequence[Case]) -> str:
    shared = index.shared(cases) if len(cases) > 1 else None
    return f"All have {shared}. " if shared else ""


def at_guard(index: ReportIndex, group: Group, message: str, guard: Guard) -> Cause:
    skips = [skip for n in group if (skip := index.report.cases[n].skip)]
    said = dict.fromkeys(first_line(skip.message, 120) for skip in skips)
    if len(said) > 1 or not all(text[:30] in (guard.source or "") for text in said):  # it may be split over lines
        message += f" The guard says: {listed(map(repr, said), 2)}."
    if all(skip.in_part for skip in skips):
        message += " It skips only some subtests."
    cause = about(index, group, message, (guard.file, guard.line))
    cause.source, cause.values = guard.source, skips[0].values or None
    return cause
