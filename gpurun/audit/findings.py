"""Groups cases by cause. Each function here draws one or two kinds of finding from a report's cases."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from gpurun.audit.evidence import Evidence
from gpurun.audit.report import Case, Finding, Guard, Report
from gpurun.base.words import assignments, counted, first_line, listed

Group = list[int]  # positions in the report's cases


def grouped(report: Report, positions: Iterable[int], key: Callable[[Case], Hashable]) -> list[Group]:
    """Largest first."""
    groups: dict[Hashable, Group] = defaultdict(list)
    for position in positions:
        groups[key(report.cases[position])].append(position)
    return sorted(groups.values(), key=len, reverse=True)


def guards(report: Report) -> list[Guard]:
    """Every line that skipped a case. Suites that share a root share their guards."""
    roots = {name: suite.root for name, suite in report.suites.items()}
    sources = {(guard.suite, guard.file, guard.line): guard.source for guard in report.guards}

    def site(case: Case) -> Hashable:
        return case.skip and (roots.get(case.suite), case.skip.file, case.skip.line)

    found = []
    for group in grouped(report, (n for n, case in enumerate(report.cases) if case.skip), site):
        case = report.cases[group[0]]
        assert case.skip
        place = case.suite, case.skip.file, case.skip.line
        found.append(Guard(*place, case.skip.message, case.skip.condition, sources.get(place), group))
    return found


def about(
    evidence: Evidence, kind: str, group: Group, message: str, place: tuple[str | None, int | None] | None = None
) -> Finding:
    """A finding that points at `place`, or else at the first case's test."""
    case = evidence.report.cases[group[0]]
    known = case.known and not case.failed  # a failure is never excused
    file, line = place or (case.file if case.extent != "suite" else None, case.line)
    return Finding(
        kind,
        "warning" if known else "error",
        len(group),
        message + (" Known from the baseline." if known else ""),
        file,
        line,
        case.suite,
        example=case.nodeid,
        rerun=evidence.rerun(case),
        cases=group,
    )


def all_have(evidence: Evidence, cases: Sequence[Case]) -> str:
    shared = evidence.shared(cases) if len(cases) > 1 else None
    return f"All have {shared}. " if shared else ""


def wrong_skips(evidence: Evidence) -> Iterator[Finding]:
    report = evidence.report
    audited = {run.machine for run in report.runs if run.command == "audit"}
    for guard in report.guards:
        wrong = (n for n in guard.cases if report.cases[n].verdict == "skipped_wrongly")
        for group in grouped(report, wrong, lambda case: (case.known, case.why)):
            cases = [report.cases[n] for n in group]
            passing = [case for case in cases if case.challenge == "passed"]
            if cases[0].machine in audited:
                message = _hides(evidence, guard, passing)
            else:
                them = "them" if len(cases) > 1 else "it"
                message = all_have(evidence, cases)
                message += f"The matrix expects {them} to run on {evidence.architectures(cases)}"
                message += f", because {cases[0].why}." if cases[0].why else "."
                if any(case.challenge for case in cases):
                    message += f" Without the guard, {len(passing):,} would pass."
            yield at_guard(evidence, "skipped_wrongly", group, message, guard)


def needless_skips(evidence: Evidence) -> Iterator[Finding]:
    cases = evidence.report.cases
    for guard in evidence.report.guards:
        group = [n for n in guard.cases if cases[n].challenge == "passed" and cases[n].verdict == "skipped_correctly"]
        if group:
            message = _hides(evidence, guard, [cases[n] for n in group]) + " The rule may repeat the guard's mistake."
            finding = at_guard(evidence, "needless_skip", group, message, guard)
            finding.severity = "warning"
            yield finding


def _hides(evidence: Evidence, guard: Guard, passing: Sequence[Case]) -> str:
    shared = evidence.shared(passing) if len(passing) > 1 else None
    verb = "passes" if len(passing) == 1 else "pass"
    tried = sum(evidence.report.cases[position].challenge is not None for position in guard.cases)
    sample = f" of the {tried:,} tried" if tried < len(guard.cases) else ""
    told = f"This guard skips {counted(len(guard.cases), 'case')}, "
    told += f"and {len(passing):,}{sample} {verb} without it"
    return f"{told}; those have {shared}." if shared else f"{told}."


def at_guard(evidence: Evidence, kind: str, group: Group, message: str, guard: Guard) -> Finding:
    skips = [skip for n in group if (skip := evidence.report.cases[n].skip)]
    said = dict.fromkeys(first_line(skip.message, 120) for skip in skips)
    if len(said) > 1 or not all(text in (guard.source or "") for text in said):
        message += f" The guard says: {listed(map(repr, said), 2)}."
    finding = about(evidence, kind, group, message, (guard.file, guard.line))
    finding.source, finding.values = guard.source, skips[0].values or None
    return finding


def wrong_runs(evidence: Evidence) -> Iterator[Finding]:
    """A guard is missing from a test, or a test missed its subject."""
    report = evidence.report
    wrong = (n for n, case in enumerate(report.cases) if case.verdict in ("ran_wrongly", "wrong_path"))
    for group in grouped(report, wrong, lambda c: (c.verdict, c.suite, c.rules[:1], c.why, c.known)):
        cases = [report.cases[n] for n in group]
        case, rule = cases[0], next(iter(evidence.rules(cases[0])), None)
        functions = listed(dict.fromkeys(one.name for one in cases), 4)
        source = f"The rule at {report.place(case.suite, rule.file, rule.line)}" if rule else "A rule"
        reason = f" ({rule.reason})" if rule and rule.reason else ""
        if case.verdict == "wrong_path":
            message = f"{functions} passed, but {case.why}. {source} says otherwise{reason}."
        else:
            message = f"{source} says that {functions} must skip on {evidence.architectures(cases)}{reason}."
            message += " Add or fix the guard, or else the rule."
        yield about(evidence, case.verdict, group, all_have(evidence, cases) + message)


def missing_cases(evidence: Evidence) -> Iterator[Finding]:
    report = evidence.report
    missing = (n for n, case in enumerate(report.cases) if case.verdict == "missing")
    for group in grouped(report, missing, lambda case: (case.suite, case.function, case.why, case.known)):
        cases = [report.cases[n] for n in group]
        why = cases[0].why or "pytest has no such case"
        cells = listed(dict.fromkeys(f"({assignments(case.cell)})" for case in cases if case.cell), 3)
        message = f"{all_have(evidence, cases)}{why[0].upper()}{why[1:]}{': ' if cells else ''}{cells}."
        finding = about(evidence, "missing", group, f"{message} Add the cases, or an [[exclude]].")
        if cases[0].line is None and (suite := evidence.suites.get(cases[0].suite)):
            finding.file, finding.line = suite.tests_at
        yield finding


def silent_losses(evidence: Evidence) -> Iterator[Finding]:
    """Cases that never began although nothing failed, as when an xfail mark hides a set-up error."""
    report = evidence.report
    lost = (n for n, c in enumerate(report.cases) if c.verdict == "not_run" and c.duration is not None and not c.failed)
    for group in grouped(report, lost, lambda case: (case.suite, case.function, case.known, case.why)):
        case = report.cases[group[0]]
        hidden = "Its set-up failed, and its xfail mark hides that." if case.outcome == "xfailed" else None
        yield about(evidence, "not_run", group, case.why or hidden or "pytest never called its body.")


FROM_CASES = (wrong_skips, wrong_runs, missing_cases, silent_losses, needless_skips)
KINDS_FROM_CASES = frozenset({"skipped_wrongly", "ran_wrongly", "wrong_path", "missing", "not_run", "needless_skip"})
