"""Each waive with its tests, and whether it can go."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Report, WaiveInfo
from gpurun.base.words import counted

Answer = Literal["Yes", "In part", "Perhaps", "Unknown", "No"]


@dataclass
class WaiveRow:
    waive: WaiveInfo
    tests: list[str]
    can_go: Answer
    why: str

    @property
    def rank(self) -> int:
        return get_args(Answer).index(self.can_go)


def of(report: Report) -> list[WaiveRow]:
    """Those that can go come first."""
    index = ReportIndex(report)
    return sorted([*(_applied(index, waive) for waive in report.waives), *_idle(report)], key=lambda row: row.rank)


def _applied(index: ReportIndex, waive: WaiveInfo) -> WaiveRow:
    cases = index.at(waive.cases)
    tests = list(dict.fromkeys(case.nodeid for case in cases))
    if tests[1:]:
        tests = list(dict.fromkeys(case.function for case in cases))
    return WaiveRow(waive, tests, *_can_go(index, waive.keyword, cases))


def _can_go(index: ReportIndex, keyword: str, cases: list[Case]) -> tuple[Answer, str]:
    if keyword not in ("SKIP", "XFAIL"):
        return "Unknown", "Its cases run and count as usual."
    outcomes = [case.challenge if keyword == "SKIP" else case.outcome for case in cases]
    passed = [case for case, outcome in zip(cases, outcomes, strict=True) if outcome in ("passed", "xpassed")]
    failed = sum(outcome in ("failed", "xfailed", "crashed", "timeout") for outcome in outcomes)
    if index.report.mode.cases != "real" or not any(outcomes):
        return "Unknown", "A run with `--challenge` tries its cases."
    if not passed:
        return ("No", f"{counted(failed, 'case')} still failed.") if failed else ("Unknown", "Its cases did not run.")
    said = f"{len(passed):,} of {counted(len(cases), 'case')} passed on {index.architectures(passed)}."
    if failed:
        return "In part", said
    is_narrowed = not index.has_all_shards or any(run.selection or run.is_partial for run in index.report.runs)
    return ("Perhaps", f"{said} Not all were tried.") if is_narrowed or len(passed) < len(cases) else ("Yes", said)


def _idle(report: Report) -> Iterator[WaiveRow]:
    """The waives that applied to no case, of which only the findings know."""
    taken = {report.place(waive.suite, waive.file, waive.line) for waive in report.waives}  # as on another machine
    for suite in report.suites.values():
        taken |= {report.place(suite.name, rule.file, rule.line) for rule in suite.rules if rule.kind != "waive"}
    for one in (finding for finding in report.findings if finding.kind in ("unused_rule", "expired_rule")):
        if one.suite and one.file and one.line and report.place(one.suite, one.file, one.line) not in taken:
            yield WaiveRow(WaiveInfo(one.suite, "", one.file, one.line, None, None, None, []), [], "Yes", one.message)
