"""Checks of cases that ran when they should not have, or did not when they should."""

from collections.abc import Iterator

from gpurun.audit.causes import Cause, about, all_have, grouped
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case
from gpurun.base.words import assignments, listed


def wrong_runs(index: ReportIndex) -> Iterator[Cause]:
    """A guard is missing from a test."""
    for group, cases in _by_rule(index, "ran_wrongly"):
        rule, reason = _rule_of(index, cases[0])
        message = f"{rule} says that {_functions(cases)} must skip on {index.architectures(cases)}{reason}."
        yield about(index, group, f"{all_have(index, cases)}{message} Add or fix the guard, or else the rule.")


def wrong_paths(index: ReportIndex) -> Iterator[Cause]:
    """A test missed its subject."""
    for group, cases in _by_rule(index, "wrong_path"):
        rule, reason = _rule_of(index, cases[0])
        message = f"{_functions(cases)} passed, but {cases[0].why}. {rule} says otherwise{reason}."
        yield about(index, group, all_have(index, cases) + message)


def _by_rule(index: ReportIndex, verdict: str) -> Iterator[tuple[list[int], list[Case]]]:
    wrong = index.where(lambda case: case.verdict == verdict)
    for group in grouped(index.report, wrong, lambda case: (case.suite, case.rules[:1], case.why, case.known)):
        yield group, index.at(group)


def _rule_of(index: ReportIndex, case: Case) -> tuple[str, str]:
    """How to name the rule that decided the verdict, and its reason in brackets."""
    rule = next(iter(index.rules(case)), None)
    name = f"The rule at {index.report.place(case.suite, rule.file, rule.line)}" if rule else "A rule"
    return name, f" ({rule.reason})" if rule and rule.reason else ""


def _functions(cases: list[Case]) -> str:
    return listed(dict.fromkeys(case.name for case in cases), 4)


def missing(index: ReportIndex) -> Iterator[Cause]:
    absent = index.where(lambda case: case.verdict == "missing")
    for group in grouped(index.report, absent, lambda case: (case.suite, case.function, case.why, case.known)):
        cases = index.at(group)
        why = cases[0].why or "pytest has no such case"
        cells = listed(dict.fromkeys(f"({assignments(case.cell)})" for case in cases if case.cell), 3)
        message = f"{all_have(index, cases)}{why[0].upper()}{why[1:]}{': ' if cells else ''}{cells}."
        suite = index.suites.get(cases[0].suite) if cases[0].line is None else None
        yield about(index, group, f"{message} Add the cases, or an [[exclude]].", suite.tests_at if suite else None)


def never_began(index: ReportIndex) -> Iterator[Cause]:
    """Nothing failed, and yet the body did not start, as when an xfail mark hides a set-up error."""
    lost = index.where(lambda case: case.verdict == "not_run" and case.duration is not None and not case.failed)
    for group in grouped(index.report, lost, lambda case: (case.suite, case.function, case.known, case.why)):
        case = index.report.cases[group[0]]
        hidden = "Its set-up failed, and its xfail mark hides that." if case.outcome == "xfailed" else None
        yield about(index, group, case.why or hidden or "pytest never called its body.")
