"""All that needs attention in a report, worst first, in the shape of findings."""

from collections import defaultdict

from gpurun.audit.causes import Group, about, all_have, grouped
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Failure, Finding, Report
from gpurun.base.errors import Exit
from gpurun.base.words import counted, listed

_FEW_LINES = 4  # from more, one error in an installed package is one cause


def by_urgency(report: Report) -> list[Finding]:
    """What did not run, error findings, failures, and then warnings."""
    errors = [finding for finding in report.findings if finding.severity == "error"]
    return [*unfinished(report), *errors, *failures(report), *report.findings[len(errors) :]]


def by_kind(findings: list[Finding]) -> list[list[Finding]]:
    """A kind that has both errors and warnings, as it may with a baseline, comes twice."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.severity), []).append(finding)
    return list(groups.values())


def caseless_errors(report: Report) -> list[Finding]:
    """Why the exit code is not 0, where no finding and no case shows it."""
    said = list(report.problems)
    said += ["The run was interrupted."] if report.exit_code == Exit.INTERRUPTED and not said else []
    said += ["No case ran. If that is meant, pass --allow-empty."] if report.exit_code == Exit.NOTHING_RAN else []
    return [Finding("incomplete", "error", 1, problem, None, None) for problem in said]


def unfinished(report: Report) -> list[Finding]:
    """The cases that never got their turn."""
    left = [n for n, case in enumerate(report.cases) if case.verdict == "not_run" and case.duration is None]
    left = [n for n in left if not report.cases[n].failed]
    if not left or report.mode.cases == "planned":
        return []
    if report.interrupted or any(run.interrupted for run in report.runs):
        why = "The run was interrupted." + " --resume runs the rest." * (report.mode.cases != "simulated")
    else:
        why = " ".join(report.problems[:3]) or "The run stopped at the failures that -x or --maxfail allows."
    files = dict.fromkeys(report.cases[position].file for position in left)
    message = f"{why} They are in {counted(len(files), 'file')}: {listed(files, 3)}."
    return [Finding("unfinished", "error", len(left), message, None, None, cases=left)]


def failures(report: Report) -> list[Finding]:
    """Failed cases by the line to fix, in the shape of findings."""
    index = ReportIndex(report)
    lines = grouped(report, (position for position, case in enumerate(report.cases) if case.failed), _line_and_error)
    alike: dict[object, list[Group]] = defaultdict(list)
    for group in lines:
        case = report.cases[group[0]]
        in_package = case.failure and case.failure.in_package and (case.failure.in_package, case.failure.message)
        alike[(case.suite, case.outcome, in_package) if in_package else id(group)].append(group)
    causes = [
        cause for groups in alike.values() for cause in ([groups] if groups[_FEW_LINES:] else [[one] for one in groups])
    ]
    return sorted((_failure(index, groups) for groups in causes), key=lambda finding: -finding.count)


def _line_and_error(case: Case) -> object:
    failure = case.failure or Failure("")
    error = failure.message.partition(":")[0] if failure.line else failure.message
    return case.suite, case.outcome, failure.file, failure.line, error, failure.helpers and failure.raised_at


def _failure(index: ReportIndex, lines: list[Group]) -> Finding:
    group = [position for line in lines for position in line]
    cases = index.at(group)
    failure = cases[0].failure or Failure("")
    message = all_have(index, cases) + failure.message
    if failure.raised_at:
        others = f", for this line and {counted(len(lines) - 1, 'other')}" if lines[1:] else ""
        message += f"\nRaised at {failure.raised_at}{others}."
    place = (failure.file, failure.line) if failure.file else None
    return about(index, group, message, place).as_finding(cases[0].outcome, "error")


def failure_of(report: Report, finding: Finding) -> Case | None:
    """The case whose traceback explains it."""
    case = report.cases[finding.cases[0]] if finding.cases else None
    return case if case and case.failed and case.outcome == finding.kind else None
