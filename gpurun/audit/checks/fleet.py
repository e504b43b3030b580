"""What no one machine can see: cases that run nowhere, and architectures that nobody tests."""

from collections import defaultdict
from collections.abc import Iterator

from gpurun.audit.causes import Cause, about, all_have, at_guard, grouped
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case
from gpurun.base.words import listed
from gpurun.hardware import architectures
from gpurun.hardware.architectures import Architecture

_LEFT_OPEN = ("undetermined", "skipped")


def never_ran(index: ReportIndex) -> Iterator[Cause]:
    if not (report := index.report).fleet:
        return
    real = report.counting_machines
    settled = {case.id for case in report.cases if case.did_work and real[case.machine]}
    settled.update(id for run in report.runs if run.sample or run.unaffected for id in run.unselected)
    idle: dict[str, list[int]] = defaultdict(list)
    for position, case in enumerate(report.cases):
        if case.id not in settled:
            idle[case.id].append(position)
    lost = []
    for id, positions in idle.items():
        cases = index.at(index.on_each_machine(id) if report.mode.cases == "simulated" else positions)
        if not any(_is_accounted_for(index, case) for case in cases) and not index.is_opened(cases[0]):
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
    excuses = [case.waive] if case.waive and case.is_waived else index.rules(case)
    everywhere = case.verdict == "skipped_correctly" and not all(one.reads_machine for one in excuses)
    # What only simulations have seen may run if it is undecided, and `where` has its own finding for a skip.
    simulated = index.report.machines[case.machine].simulated and all(index.report.counting_machines)
    return everywhere or case.verdict in ("missing", "not_run") or (simulated and case.verdict in _LEFT_OPEN)


def waived_everywhere(index: ReportIndex) -> Iterator[Cause]:
    """For a fleet, where `never_ran` lets them pass, and for a simulation."""
    report = index.report
    if not report.waives or not (report.fleet or report.mode.cases == "simulated"):
        return

    def is_lost(position: int) -> bool:
        records = index.at(index.by_id[report.cases[position].id])
        is_first = report.cases[position] is next(one for one in records if one.verdict != "elsewhere")
        idle = all(one.verdict in ("skipped_correctly", "elsewhere") for one in records)
        return is_first and idle and (not report.fleet or any(_is_accounted_for(index, one) for one in records))

    for waive in (waive for waive in report.waives if waive.keyword == "SKIP"):
        if group := index.where(bool, filter(is_lost, waive.cases)):
            message = f"No machine runs what this waives ({waive.reason or 'no reason given'})."
            yield about(index, group, f"{message} --challenge tells whether it can go.", (waive.file, waive.line))


def missing_architectures(index: ReportIndex) -> Iterator[Cause]:
    if not (report := index.report).fleet:
        return
    tested: dict[str, set[Architecture]] = defaultdict(set)
    for run in (run for run in report.runs if report.counting_machines[run.machine]):
        for suite in (suite for suite in run.suites if suite.selected):
            tested[suite.name].add(report.machines[run.machine].architecture)
    lacking = defaultdict(list)
    for suite in (suite for suite in index.suites.values() if suite.selected):
        for label in suite.architectures:
            if not any(_admits(label, one) for one in tested[suite.name]):
                lacking[label].append(suite)
    for label, suites in lacking.items():
        names = listed(suite.name for suite in suites)
        message = f"No report of {names} is from {label}. Add such a machine, or take it off the axis."
        yield Cause(message, len(suites), *suites[0].architectures_at, suites[0].name)


def _admits(label: str, architecture: Architecture) -> bool:
    try:
        return architectures.parse(label).admits(architecture)
    except ValueError:  # the report is from a release that knows more architectures
        return label == architecture.name
