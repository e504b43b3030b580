"""How tests and files fared on each machine, compared case by case."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Report, distinct
from gpurun.base.words import first_line
from gpurun.reports import tables, text

_Groups = dict[tuple[str, str], list[int]]


@dataclass
class Cell:
    counts: list[tuple[str, int]]  # by status, worst first
    reasons: list[str]  # the commonest, among the cases that fared otherwise on another machine

    @property
    def share_ran(self) -> float:
        return dict(self.counts).get("ran", 0) / (sum(count for _, count in self.counts) or 1)


@dataclass
class Row:
    file: str
    test: str  # empty, for a whole file
    cases: list[int]
    cells: list[Cell]
    differing: int  # how many of its cases do not fare alike everywhere
    shared: str | None  # the values that set those apart


class Differences:
    def __init__(self, report: Report) -> None:
        self._report, self._index = report, ReportIndex(report)
        self._statuses = [text.status(case, planned=report.mode.cases == "planned") for case in report.cases]
        by_machine: list[dict[str, str]] = [{} for _ in report.machines]
        for case, status in zip(report.cases, self._statuses, strict=True):
            by_machine[case.machine][case.id] = status
        self.columns: dict[int, list[str]] = defaultdict(list)  # the names of equal machines, under the first one
        for statuses, name in zip(by_machine, tables.machine_names(report), strict=True):
            self.columns[by_machine.index(statuses)].append(name)
        self._differing = {id for one in by_machine[1:] for id, _ in one.items() ^ by_machine[0].items()}

    def tests(self) -> list[Row]:
        """Only those that differ. Where a whole file skipped or did not load, its record stands for each test."""
        cases, groups = self._report.cases, self._groups(lambda case: case.function)
        with_tests = {file for file, test in groups if test}
        whole = {file: groups.pop((file, ""), []) for file in with_tests}
        for (file, _), positions in groups.items():
            machines = {cases[position].machine for position in positions}
            positions += [position for position in whole.get(file, ()) if cases[position].machine not in machines]
        return self._rows({key: ns for key, ns in groups.items() if any(cases[n].id in self._differing for n in ns)})

    def files(self) -> list[Row]:
        return self._rows(self._groups(lambda case: case.file))

    def _groups(self, name_of: Callable[[Case], str]) -> _Groups:
        in_suites: _Groups = defaultdict(list)
        for position, case in enumerate(self._report.cases):
            in_suites[case.suite, name_of(case)].append(position)
        groups: _Groups = defaultdict(list)  # suites may share a file
        for (suite, name), positions in in_suites.items():
            file, _, test = name.partition("::")
            info = self._index.suites.get(suite)
            groups[info.locate(file) if info else file, test] += positions
        return groups

    def _rows(self, groups: _Groups) -> list[Row]:
        """Those with something wrong come first, and then those that differ most."""
        rows = [self._row(file, test, positions) for (file, test), positions in groups.items()]
        return sorted(rows, key=lambda row: (_has_wrong(row), row.differing), reverse=True)

    def _row(self, file: str, test: str, positions: list[int]) -> Row:
        cases = self._report.cases
        differing = distinct(case for case in self._index.at(positions) if case.id in self._differing)
        cells = [self._cell([n for n in positions if cases[n].machine == machine]) for machine in self.columns]
        shared = self._index.shared(differing) if test and differing else None
        return Row(file, test, positions, cells, len(differing), shared)

    def _cell(self, positions: list[int]) -> Cell:
        counts = Counter(self._statuses[position] for position in positions)
        reasons = Counter(
            filter(None, (_reason(one) for one in self._index.at(positions) if one.id in self._differing))
        )
        return Cell(
            [(status, counts[status]) for status in tables.STATUSES if counts[status]],
            [first_line(reason, 80) for reason, _ in reasons.most_common(2)],
        )


def _reason(case: Case) -> str:
    return case.failure.message if case.failure else case.skip.message if case.skip else case.why or ""


def _has_wrong(row: Row) -> bool:
    return any(status in tables.RED for cell in row.cells for status, _ in cell.counts)
