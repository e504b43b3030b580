"""What no one machine can see: cases that run nowhere, and architectures that nobody tests."""

from collections import defaultdict
from collections.abc import Iterator

from gpurun.audit.causes import Cause, about, all_have, at_guard, grouped
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import RAN, Case
from gpurun.base.words import listed
from gpurun.hardware import architectures
from gpurun.plan.selection import lies_in


def stands_for(record: Case, file: str, cell: dict[str, object]) -> bool:
    """Whether the record of a whole suite or path takes the place of a case in that file and cell."""
    within = record.extent == "suite" or lies_in(record.nodeid, file)
    return within and all(cell.get(name) == value for name, value in record.cell.items())


def never_ran(index: ReportIndex) -> Iterator[Cause]:
    if not (report := index.report).fleet:
        return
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
        if id not in opened and not any(_is_accounted_for(index, case) for case in cases):
            lost.append(next((n for n in positions if report.cases[n].skip), positions[0]))

    seen_on = {case.id: [report.cases[n] for n in idle[case.id]] for case in (report.cases[n] for n in lost)}

    def reason(case: Case) -> object:
        known = all(one.known for one in seen_on[case.id])
        return known, case.suite, (case.skip.file, case.skip.line) if case.skip else (case.function, case.why)

    for group in grouped(report, index.where(bool, lost), reason):
        cases = index.at(group)
        records = [record for case in cases for record in seen_on[case.id]]
        message = all_have(index, cases)
        message += f"No machine of the fleet runs {'them' if group[1:] else 'it'}"
        message += f" (seen on {index.architectures(records)})"
        message += f": it {cases[0].why}." if cases[0].verdict == "elsewhere" else "."
        if group[0] in index.guard_of:
            cause = at_guard(index, group, message, index.guard_of[group[0]])
        else:
            cause = about(index, group, message)
        cause.known = all(record.known for record in records)
        yield cause


def _is_accounted_for(index: ReportIndex, case: Case) -> bool:
    """It is skipped on purpose everywhere, or the report is red for it already."""
    everywhere = case.verdict == "skipped_correctly" and not all(r.reads_machine for r in index.rules(case))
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


def missing_architectures(index: ReportIndex) -> Iterator[Cause]:
    if not (report := index.report).fleet:
        return
    tested: dict[str, set[int]] = defaultdict(set)
    for run in (run for run in report.runs if not report.machines[run.machine].simulated):
        for suite in (suite for suite in run.suites if suite.selected):
            tested[suite.name].add(report.machines[run.machine].sm)
    lacking = defaultdict(list)
    for suite in (suite for suite in index.suites.values() if suite.selected):
        for label in suite.architectures:
            if not any(_admits(label, sm) for sm in tested[suite.name]):
                lacking[label].append(suite)
    for label, suites in lacking.items():
        names = listed(suite.name for suite in suites)
        message = f"No report of {names} is from {label}. Add such a machine, or take it off the axis."
        yield Cause(message, len(suites), *suites[0].architectures_at, suites[0].name)


def _admits(label: str, sm: int) -> bool:
    try:
        return architectures.parse(label).admits(sm)
    except ValueError:  # the report is from a release that knows more architectures
        return label == architectures.label(sm)
