"""A whole report on a terminal, worst first, on one screen."""

import shlex
from collections.abc import Callable

from gpurun.audit.kinds import KINDS
from gpurun.audit.report import Finding, Report
from gpurun.base.words import counted
from gpurun.reports import text, triage
from gpurun.reports.console import STYLES, Screen
from gpurun.reports.terminal import findings
from gpurun.reports.terminal.detail import DETAILS, EVERYTHING, Printer
from gpurun.reports.terminal.overview import Overview

_LINES = 46  # which leaves a screen of 50 room for the lines above


def show(screen: Screen, report: Report, *, verbose: bool = False, saved: Callable[[], str | None]) -> None:
    """`saved` is asked only if something is left out. It gives the path of a file that has the whole report."""
    overview, kinds = Overview(report), triage.by_kind(triage.by_urgency(report))
    grids_are_the_answer = report.mode.judge == "nobody" or report.mode.cases == "planned"

    def whole(out: Printer, saved: Callable[[], str | None] = lambda: "report.json") -> None:
        if grids_are_the_answer:
            overview.show_grids(out)
        findings.show(out, report, kinds)
        if not grids_are_the_answer:
            overview.show_grids(out)
        overview.show_lists(out)
        screen.line()
        _show_next_steps(out, report, saved)
        _show_ending(screen, report)

    whole(Printer(screen, EVERYTHING) if verbose else _fitting(screen, whole), saved)


def _show_next_steps(out: Printer, report: Report, saved: Callable[[], str | None]) -> None:
    if out.left_out:
        command = f"gpurun report {shlex.quote(path)}" if (path := saved()) else "this again"
        out.screen.prose(f"To see the rest, run {command} with -v, or with --html report.html.", style="dim")
    if kind := next((finding.kind for finding in report.findings if finding.kind in KINDS), None):
        out.screen.prose(f"To learn about a kind of finding, run gpurun explain {kind}.", style="dim")


def show_start(screen: Screen, report: Report, matrix: str, rules: int, left: list[Finding]) -> None:
    """After `init`. `left` has the errors that the new matrix does not excuse."""
    overview, kinds = Overview(report), triage.by_kind([*left, *triage.failures(report)])

    def body(out: Printer) -> None:
        findings.show(out, report, kinds)
        overview.show_undecided(out)

    body(_fitting(screen, body))
    skips = sum(len(guard.cases) for guard in report.guards)
    screen.line()
    screen.prose(f"Wrote {matrix}, with {counted(rules, 'rule')} for {counted(skips, 'skip')}.")
    if kinds:
        screen.prose("It will be red until what is shown above is mended.", style=STYLES["warning"])
    screen.line("Read it, and then run: ", (f"gpurun {shlex.quote(matrix)}", "bold"))


def _fitting(screen: Screen, body: Callable[[Printer], None]) -> Printer:
    fitting = (detail for detail in DETAILS if screen.height(body, Printer(screen, detail)) <= _LINES)
    return Printer(screen, next(fitting, DETAILS[-1]))


def _show_ending(screen: Screen, report: Report) -> None:
    for summary in text.summaries(report):
        screen.line(summary)
        screen.line()
    for note in text.notes(report):
        screen.prose(note, style=STYLES["warning"] if note.startswith("Warning") else "dim")
    if report.mode.cases == "simulated":
        screen.prose(text.SIMULATION, style="yellow")
    for problem in report.problems:
        screen.prose(f"Incomplete: {problem}", style=STYLES["error"])
    ending = text.ending(report)
    style = STYLES["error"] if report.exit_code else "bold green" if ending == "clean" else STYLES["undetermined"]
    seconds = f" in {report.runs[0].duration:.1f} s" if len(report.runs) == 1 else ""
    screen.line((f"{ending.capitalize()}: ", style), text.totals(report), (seconds, "dim"))
