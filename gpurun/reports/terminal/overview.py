"""The tables and lists that give the findings their context, on a terminal."""

from collections import Counter
from functools import cached_property

from gpurun.audit.report import Guard, Kernel, Report
from gpurun.base.words import counted, first_line, listed, shortened
from gpurun.reports import kernel_table, tables, text, undecided
from gpurun.reports.console import STYLES, Cell
from gpurun.reports.tables import Grid
from gpurun.reports.terminal.detail import EVERYTHING, Printer

_SUITES_WITH_A_GRID = 3
_ROWS_WITH_WARNINGS = 8


class Overview:
    """It may be shown several times before it fits, so whatever goes through all cases is done once."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._kernels = kernel_table.of(report)
        self._warnings = tables.warnings_by_line(report)
        self._shares, self._undecided = tables.decided_shares(report), undecided.causes(report)
        elsewhere = Counter(case.why for case in report.cases if case.why and case.verdict == "elsewhere")
        self._elsewhere = elsewhere.most_common()
        self._selected = tables.by_change(report)
        simulated = (case for case in report.cases if report.machines[case.machine].simulated)
        self._dry_runs = Counter(bool(case.cut_short) for case in simulated if case.kernels is not None or case.unseen)

    def show_grids(self, out: Printer) -> None:
        grids = self._grids if out.detail.rows > 2 else self._grids[:1]
        out.left_out |= grids != self._grids
        for grid in grids:
            _show_grid(out, grid)
        if shown := {status for grid in grids for counts in grid.counts.values() for status in counts}:
            key = (f"{tables.SYMBOLS[s]} {text.label(self._report, s)}" for s in tables.STATUSES if s in shown)
            out.screen.prose("   ".join(key), indent=2, style="dim")

    def show_lists(self, out: Printer) -> None:
        if self._selected:
            self._show_selection(out)
        if self._report.guards and (self._was_challenged or out.detail is EVERYTHING):
            self._show_guards(out)
        if self._report.waives:
            self._show_waives(out)
        if self._kernels:
            self._show_kernels(out, self._kernels)
        if self._warnings:
            self._show_warnings(out)
        self.show_undecided(out)

    def show_undecided(self, out: Printer) -> None:
        if self._shares or self._undecided or self._elsewhere:
            out.screen.line()
        if self._shares:
            out.screen.prose(f"Decided: {'; '.join(f'{share} on {names}' for names, share in self._shares.items())}.")
        if self._dry_runs:
            whole = self._dry_runs[False]
            out.screen.prose(
                f"Followed to their end without data: {whole:,} of {counted(self._dry_runs.total(), 'case')}."
            )
        for cause in out.rows(self._undecided):
            out.screen.prose(cause, style=STYLES["undetermined"])
        out.more(self._undecided, indent=2)
        for why, count in out.rows(self._elsewhere):
            out.screen.prose(f"{count:,} elsewhere: {first_line(why, 300)}", style=STYLES["elsewhere"])
        out.more(self._elsewhere, indent=2)

    @cached_property
    def _grids(self) -> list[Grid]:
        report, several = self._report, len(self._report.machines) > 1
        suites = tables.suites_by_machine(report)
        grids = [suites] if (several and report.mode.judge != "nobody") or len(suites.rows) > 1 else []
        grids = tables.pictures(report) + grids if report.mode.judge == "nobody" else grids + tables.pictures(report)
        if not several and report.mode.judge != "nobody":
            troubled = {case.suite for case in report.cases if case.is_red}
            names = sorted(filter(report.suites.__contains__, suites.rows), key=lambda name: name not in troubled)
            grids += filter(None, (tables.axes_grid(report, name) for name in names[:_SUITES_WITH_A_GRID]))
        return [grid for grid in grids if grid.rows]

    @cached_property
    def _was_challenged(self) -> bool:
        """Or would have been, but for an interrupt."""
        return any(run.interrupted for run in self._report.runs) or any(case.challenge for case in self._report.cases)

    @cached_property
    def _guards(self) -> list[Guard]:
        """By the cases that would pass without each, going by those that were tried."""

        def hidden(guard: Guard) -> tuple[float, bool]:
            tried = Counter(filter(None, (self._report.cases[position].challenge for position in guard.cases)))
            return len(guard.cases) * tried["passed"] / (tried.total() or 1), not tried["unliftable"]

        return sorted(self._report.guards, key=hidden, reverse=True)

    def _show_selection(self, out: Printer) -> None:
        out.heading("Why these cases were selected")
        for change, cases in out.rows(self._selected):
            out.screen.line(f"{len(cases):>6,}  {change}")
            for case in cases if out.detail is EVERYTHING and self._report.mode.cases == "planned" else ():
                out.screen.line((f"        {case.nodeid}", "dim"))
        out.more(self._selected, indent=8)

    def _show_guards(self, out: Printer) -> None:
        out.heading(f"{counted(len(self._guards), 'guard')} skipped cases")
        for guard in out.rows(self._guards):
            place = self._report.place(guard.suite, guard.file, guard.line)
            said = f"{first_line(guard.message, 70) or 'no reason given'} ({tables.guard_tally(self._report, guard)})"
            _show_entry(out, len(guard.cases), place, said)
        out.more(self._guards, indent=8)

    def _show_waives(self, out: Printer) -> None:
        report = self._report
        out.heading(f"{counted(len(report.waives), 'waive')} applied")
        for waive in out.rows(report.waives):
            _show_entry(
                out, len(waive.cases), report.place(waive.suite, waive.file, waive.line), text.about_waive(waive)
            )
        out.more(report.waives, indent=8)

    def _show_warnings(self, out: Printer) -> None:
        if out.detail.rows < _ROWS_WITH_WARNINGS:  # the last line counts them
            out.left_out = True
            return
        out.heading(f"{counted(len(self._warnings), 'line')} gave pytest warnings")
        for place, group in out.rows(self._warnings):
            message = group.message if out.detail is EVERYTHING else first_line(group.message, 160)
            _show_entry(out, group.count, place, f"{group.category}: {message}")
        out.more(self._warnings, indent=8)

    def _show_kernels(self, out: Printer, table: kernel_table.KernelTable) -> None:
        def row(kernel: Kernel, counts: list[int]) -> list[Cell]:
            place = self._report.place(kernel.suite, kernel.file, kernel.line).rpartition("/")[2]
            cells = [[(f"{count:,}", "") if count else ("none", STYLES["warning"])] for count in counts]
            status: list[Cell] = [[(kernel.status, STYLES["ran" if kernel.status == "checked" else "warning"])]]
            return [[(kernel.name, "")], *cells, *status * table.has_statuses, [(place, "dim")]]

        out.heading(table.title)
        # The files of other suites have most of the kernels, and say nothing of this one.
        used = table.rows[: table.in_used_files]
        missed = [row for row in used if not all(row[1]) or (table.has_statuses and row[0].status != "checked")]
        rows = table.rows if out.detail is EVERYTHING else missed
        out.left_out |= len(rows) < len(table.rows)
        if shown := out.rows(rows):
            out.screen.table(
                ["kernel", *table.machines, *["status"] * table.has_statuses, ""],
                [row(*one) for one in shown],
                indent=2,
            )
        out.more(rows, indent=2)
        partly = [kernel for kernel, _ in table.rows if kernel.cases and any((kernel.missed or {}).values())]
        if partly:
            named = (f"{one.name} ({counted(sum(map(len, (one.missed or {}).values())), 'line')})" for one in partly)
            most = len(partly) if out.detail is EVERYTHING else 2
            out.screen.prose(f"No launch compiled in some lines of {listed(named, most)}.", indent=2)
        if table.untouched:
            out.screen.prose(table.untouched, indent=2, style="dim")


def _show_entry(out: Printer, count: int, place: str, said: str) -> None:
    out.screen.line(f"{count:>6,}  {place}")
    out.screen.prose(said, indent=8, style="dim")


def _show_grid(out: Printer, grid: Grid) -> None:
    def label(row: str) -> str:
        return row if len(row) <= 44 else f"...{row[-41:]}"

    def cell(row: str, column: str) -> Cell:
        return [(f"{count:,}{tables.SYMBOLS[status]}", STYLES[status]) for status, count in grid.cell(row, column)]

    out.screen.line()
    if grid.title:
        out.screen.line((grid.title, "bold"))
    groups = [[column] for column in grid.columns] if grid.title else grid.equal_columns()  # a title is of axes
    headings = [label(grid.corner), *(", ".join(shortened(column, 16) for column in group) for group in groups)]
    shown = [grid.rows[0], *out.rows(grid.rows[1:])]
    rows = [[[(label(row), "")], *(cell(row, group[0]) for group in groups)] for row in shown]
    out.screen.table(headings, rows, indent=2)
    out.more(grid.rows[1:], indent=2)
