"""What no one machine can see: cases that run nowhere, and architectures that nobody tests."""

from collections import defaultdict
from collections.abc import Iterator

from gpurun.audit import findings
from gpurun.audit.evidence import Evidence
from gpurun.audit.report import RAN, Case, Finding
from gpurun.base.words import listed
from gpurun.hardware import architectures
from gpurun.plan.selection import lies_in

KINDS = frozenset({"never_ran", "missing_architecture"})


def gaps(evidence: Evidence) -> list[Finding]:
    return [*_never_ran(evidence), *_missing_architectures(evidence)]


def stands_for(record: Case, file: str, cell: dict[str, object]) -> bool:
    """Whether the record of a whole suite or path takes the place of a case in that file and cell."""
    within = record.extent == "suite" or lies_in(record.nodeid, file)
    return within and all(cell.get(name) == value for name, value in record.cell.items())


def _never_ran(evidence: Evidence) -> Iterator[Finding]:
    report = evidence.report
    real = [not machine.simulated for machine in report.machines]
    settled = {case.id for case in report.cases if case.verdict in RAN and real[case.machine]}
    idle: dict[str, list[int]] = defaultdict(list)
    for position, case in enumerate(report.cases):
        if case.id not in settled:
            idle[case.id].append(position)
    wholes = {id for id, positions in idle.items() if report.cases[positions[0]].extent != "case"}
    opened = _opened(report.cases, [report.cases[idle[id][0]] for id in wholes])
    lost = []
    for id, positions in idle.items():
        cases = [report.cases[position] for position in positions]
        if id not in opened and not any(_is_accounted_for(evidence, case) for case in cases):
            lost.append(next((n for n in positions if report.cases[n].skip), positions[0]))

    seen_on = {case.id: [report.cases[n] for n in idle[case.id]] for case in (report.cases[n] for n in lost)}

    def cause(case: Case) -> object:
        known = all(one.known for one in seen_on[case.id])
        return known, case.suite, (case.skip.file, case.skip.line) if case.skip else (case.function, case.why)

    for group in findings.grouped(report, lost, cause):
        cases = [report.cases[n] for n in group]
        records = [record for case in cases for record in seen_on[case.id]]
        message = findings.all_have(evidence, cases)
        message += f"No machine of the fleet runs {'them' if group[1:] else 'it'}"
        message += f" (seen on {evidence.architectures(records)})"
        message += f": it {cases[0].why}." if cases[0].verdict == "elsewhere" else "."
        if group[0] in evidence.guard_of:
            finding = findings.at_guard(evidence, "never_ran", group, message, evidence.guard_of[group[0]])
        else:
            finding = findings.about(evidence, "never_ran", group, message)
        finding.severity = "warning" if all(record.known for record in records) else "error"
        yield finding


def _is_accounted_for(evidence: Evidence, case: Case) -> bool:
    """It is skipped on purpose everywhere, or the report is red for it already."""
    everywhere = case.verdict == "skipped_correctly" and not all(r.reads_machine for r in evidence.rules(case))
    return everywhere or case.verdict in ("missing", "not_run")


def _opened(cases: list[Case], wholes: list[Case]) -> set[str]:
    """Those of the whole suites and files for which some machine has finer records."""
    found = set()
    by_suite: dict[str, list[Case]] = defaultdict(list)
    for case in cases if wholes else ():
        by_suite[case.suite].append(case)
    for whole in wholes:
        finer = (case for case in by_suite[whole.suite] if case.id != whole.id)
        if any(stands_for(whole, case.nodeid, case.cell) for case in finer):
            found.add(whole.id)
    return found


def _missing_architectures(evidence: Evidence) -> Iterator[Finding]:
    report = evidence.report
    tested: dict[str, set[int]] = defaultdict(set)
    for run in (run for run in report.runs if not report.machines[run.machine].simulated):
        for suite in (suite for suite in run.suites if suite.selected):
            tested[suite.name].add(report.machines[run.machine].sm)
    lacking = defaultdict(list)
    for suite in (suite for suite in evidence.suites.values() if suite.selected):
        for label in suite.architectures:
            if not any(_admits(label, sm) for sm in tested[suite.name]):
                lacking[label].append(suite)
    for label, suites in lacking.items():
        names = listed(suite.name for suite in suites)
        message = f"No report of {names} is from {label}. Add such a machine, or take it off the axis."
        yield Finding(
            "missing_architecture", "error", len(suites), message, *suites[0].architectures_at, suites[0].name
        )


def _admits(label: str, sm: int) -> bool:
    try:
        return architectures.parse(label).admits(sm)
    except ValueError:  # the report is from a release that knows more architectures
        return label == architectures.label(sm)
