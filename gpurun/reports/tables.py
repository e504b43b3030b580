"""The groupings that several formats show."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from gpurun.audit.report import WRONG, AxisInfo, Case, Guard, Report, WarningGroup
from gpurun.base.words import counted, listed, spelled
from gpurun.reports import text

# Worst first. A group of cases is shown by the worst that it holds.
STATUSES = (
    *("failed", "skipped_wrongly", "ran_wrongly", "wrong_path", "missing", "not_run", "undetermined"),
    *("ran", "run", "either", "skipped_correctly", "skipped", "skip", "elsewhere"),
)
RED = WRONG | {"failed"}
SYMBOLS = dict(zip(STATUSES, "FSRPM-?✓✓~sss·", strict=True))
_ROWS, _COLUMNS = 10, 6
_CHALLENGES = {
    "passed": "would pass without it",
    "failed": "would fail without it",
    "skipped": "would skip at another guard",
    "unliftable": "cannot be tried without it",
}
_ABOUT_THE_FUTURE = re.compile("Deprecat|Future|RemovedIn")


@dataclass
class Grid:
    title: str
    rows: list[str]
    columns: list[str]
    counts: dict[tuple[str, str], Counter[str]]
    corner: str = ""

    def cell(self, row: str, column: str) -> list[tuple[str, int]]:
        counts = self.counts.get((row, column), Counter())
        return [(status, counts[status]) for status in STATUSES if counts[status]]

    def equal_columns(self) -> list[list[str]]:
        """The columns in groups that have the same counts in every row."""
        groups: dict[object, list[str]] = defaultdict(list)
        for column in self.columns:
            groups[repr([self.cell(row, column) for row in self.rows])].append(column)
        return list(groups.values())


def machine_names(report: Report) -> list[str]:
    """As short as they can be while they differ."""
    names = [m.label + ("*" if m.simulated and report.mode.cases != "planned" else "") for m in report.machines]
    if all(run.mode.judge == "nobody" for run in report.runs):
        names = [machine.product for machine in report.machines]
    return [f"{name} #{names[: n + 1].count(name)}" if names.count(name) > 1 else name for n, name in enumerate(names)]


def suites_by_machine(report: Report) -> Grid:
    names, planned = machine_names(report), report.mode.cases == "planned"
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    tally = Counter((case.suite, case.machine, text.status(case, planned=planned)) for case in report.cases)
    for (suite, machine, status), count in tally.items():
        counts[suite, names[machine]][status] = count
    return Grid("", list(dict.fromkeys(row for row, _ in counts)), names, counts, "suite")


def files_by_machine(report: Report) -> Grid:
    """Files that differ between machines come first. Those that run whole on every one share a row."""
    names, suites = machine_names(report), report.suites
    files: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (suite, file, machine, status), count in Counter(
        (c.suite, c.file, c.machine, text.status(c)) for c in report.cases
    ).items():
        files[suites[suite].locate(file) if suite in suites else file][machine][status] += count

    def spread(file: str) -> tuple[int, int]:
        running = [files[file][machine]["ran"] for machine in range(len(names))]
        return max(running) - min(running), sum(one.total() - one["ran"] for one in files[file].values())

    plain = {file for file in files if spread(file) == (0, 0)} if len(files) > _ROWS else set()
    rest = f"{counted(len(plain), 'file')} with no skip"
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for file, by_machine in files.items():
        for machine, tally in by_machine.items():
            for row in ("all", rest if file in plain else file):
                counts[row, names[machine]] += tally
    rows = sorted((file for file in files if file not in plain), key=spread, reverse=True)
    return Grid("", ["all"] * (len(files) > 1) + [rest] * bool(plain) + rows, names, counts, "file")


def pictures(report: Report) -> list[Grid]:
    """What runs where, in a simulation."""
    grids = [files_by_machine(report), guards_by_machine(report)] if report.mode.cases == "simulated" else []
    return [grid for grid in grids if grid.rows and (report.mode.judge == "nobody" or report.machines[1:])]


def guards_by_machine(report: Report) -> Grid:
    names = machine_names(report)
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    rows = [report.place(guard.suite, guard.file, guard.line) for guard in report.guards]
    for row, guard in zip(rows, report.guards, strict=True):
        for case in (report.cases[n] for n in guard.cases):
            counts[row, names[case.machine]][text.status(case)] += 1
    return Grid("", list(dict.fromkeys(rows)), names, counts, "guard")


def axes_grid(report: Report, suite: str) -> Grid | None:
    """A suite's cases over as many of its axes as fit. Each cell sums over the others."""
    cases = [case for case in report.cases if case.suite == suite and case.cell]
    taken = {name for case in cases for name in case.cell}
    axes = [axis for axis in report.suites[suite].axes if axis.name in taken and len(axis.values) > 1]
    across = next((axis for axis in axes if len(axis.values) <= _COLUMNS), None)
    down, size = list[AxisInfo](), 1
    for axis in (axis for axis in axes if axis is not across):
        if size * len(axis.values) <= _ROWS:
            down, size = [*down, axis], size * len(axis.values)
    if not across and not down:
        return None
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    order, planned = {}, report.mode.cases == "planned"
    names = [axis.name for axis in down]
    spellings = {id(value): spelled(value) for axis in axes for value in axis.values}

    def spell(case: Case, name: str) -> str:
        return spellings.get(id(case.cell[name])) or spelled(case.cell[name]) if name in case.cell else "any"

    for case in cases:
        row = " ".join([spell(case, name) for name in names])
        counts[row, spell(case, across.name) if across else "all"][text.status(case, planned=planned)] += 1
        if row not in order:
            order[row] = [[*axis.values, case.cell.get(axis.name)].index(case.cell.get(axis.name)) for axis in down]
    seen = {column for _, column in counts}
    listed_first = [*map(spelled, across.values if across else []), *sorted(seen)]  # an open axis has others too
    columns = [name for name in listed_first if name in seen]
    heading = f"{suite}: {across.name} across" if across else suite
    return Grid(heading, sorted(order, key=order.__getitem__), list(dict.fromkeys(columns)), counts, " ".join(names))


def warnings_by_line(report: Report) -> list[tuple[str, WarningGroup]]:
    """Each line that warned, with its first message and its whole count. Deprecations come last."""
    lines: dict[tuple[str, str], WarningGroup] = {}
    suites = report.suites
    for group in report.warnings:
        suite = suites.get(group.suite or "")
        place = f"{suite.locate(group.file) if suite else group.file}:{group.line}"
        lines.setdefault((place, group.category), replace(group, count=0)).count += group.count
    ranked = sorted(lines.items(), key=lambda pair: (bool(_ABOUT_THE_FUTURE.search(pair[1].category)), -pair[1].count))
    return [(place, group) for (place, _), group in ranked]


def guard_tally(report: Report, guard: Guard) -> str:
    """As in `3 skipped correctly`, or after challenges, `2 would pass without it`."""
    cases = [report.cases[position] for position in guard.cases]
    tried = (case for case in cases if case.challenge)
    if challenges := Counter(_cannot_run(case) or _CHALLENGES[case.challenge or ""] for case in tried):
        return listed(f"{count:,} {words}" for words, count in challenges.most_common())
    return listed(f"{n:,} {text.words(verdict)}" for verdict, n in Counter(c.verdict for c in cases).most_common())


def _cannot_run(case: Case) -> str | None:
    return f"cannot run: {case.why}" if case.verdict == "skipped_correctly" and case.why else None


def decided_shares(report: Report) -> dict[str, str]:
    """How many cases of each simulated machine got a verdict. Nobody knows those of a file that did not load."""
    tally = Counter((c.machine, c.extent == "case", c.verdict in ("undetermined", "not_run")) for c in report.cases)
    machines: dict[str, list[str]] = defaultdict(list)  # by what is said of them
    for n, name in enumerate(machine_names(report)):
        if report.machines[n].simulated and report.mode.cases != "planned":
            decided, cases = tally[n, True, False], tally[n, True, False] + tally[n, True, True]
            parts = [f"{100 * decided // cases}% of {counted(cases, 'case')}"] if cases else []
            if unloaded := tally[n, False, True]:
                files = len({case.file for case in report.cases if case.machine == n})
                parts.append(f"nothing in {unloaded:,} of {counted(files, 'file')}")
            machines[", and ".join(parts)] += [name] * bool(parts)
    return {listed(names, 99): share for share, names in machines.items() if names}


def by_change(report: Report) -> list[tuple[str, list[Case]]]:
    """The cases that --changed-since has selected, the commonest reason first."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in report.cases:
        if case.selected_by:
            groups[case.selected_by].append(case)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
