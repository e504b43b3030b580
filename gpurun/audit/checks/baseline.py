"""Holds a report against an earlier one, so that only what is new is an error."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpurun.audit.causes import Cause, about, all_have, at_guard, grouped
from gpurun.audit.checks.fleet import stands_for
from gpurun.audit.checks.outcomes import xfail_place
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import RAN, Case, Report, Run
from gpurun.base.words import listed
from gpurun.plan.selection import admits

_ADVICE = "If that is meant, renew the baseline."


def mark_known(report: Report, baseline: Report) -> None:
    known = {(case.id, baseline.machines[case.machine].architecture, case.verdict) for case in baseline.cases}
    for case in report.cases:
        case.known = (
            case.verdict != "ran" and (case.id, report.machines[case.machine].architecture, case.verdict) in known
        )


def stopped_running(index: ReportIndex) -> Iterator[Cause]:
    report, baseline = index.report, index.baseline
    assert baseline
    for architecture in dict.fromkeys(m.architecture for m in report.machines if not m.simulated):
        before = {case.id: case for _, case in _on(baseline, architecture) if case.verdict in RAN}
        now = _on(report, architecture)
        running = {case.id for _, case in now if case.verdict in RAN}
        # A case that ran against its rule has been mended, not lost.
        skipping = [
            n for n, c in now if c.skip and c.id not in running and c.id in before and before[c.id].expected != "skip"
        ]
        for group in grouped(
            report, index.where(bool, skipping), lambda case: case.skip and (case.skip.file, case.skip.line)
        ):
            message = f"They ran on {architecture} in the baseline, and now skip. {_ADVICE}"
            message = all_have(index, index.at(group)) + message
            yield replace(at_guard(index, group, message, index.guard_of[group[0]]), known=False)
        yield from _gone(report, baseline, architecture, before, [case for _, case in now])


def stopped_passing(index: ReportIndex) -> Iterator[Cause]:
    report, baseline = index.report, index.baseline
    assert baseline
    passed = {(c.id, baseline.machines[c.machine].architecture) for c in baseline.cases if c.outcome == "passed"}
    excused = index.where(lambda case: case.outcome == "xfailed" and not case.skip)
    broken = index.where(lambda case: (case.id, report.machines[case.machine].architecture) in passed, excused)
    for group in grouped(report, broken, xfail_place):
        cases = index.at(group)
        message = f"They passed on {index.architectures(cases)} in the baseline, and now fail under an xfail mark."
        yield about(index, group, f"{all_have(index, cases)}{message} {_ADVICE}", xfail_place(cases[0])[1:])


def _on(report: Report, architecture: str) -> list[tuple[int, Case]]:
    real = [machine.architecture == architecture and not machine.simulated for machine in report.machines]
    return [(position, case) for position, case in enumerate(report.cases) if real[case.machine]]


def _gone(
    report: Report, baseline: Report, architecture: str, before: dict[str, Case], now: list[Case]
) -> Iterator[Cause]:
    runs = [run for run in report.runs if report.machines[run.machine].architecture == architecture]
    runs = [run for run in runs if run.command != "simulate" and not run.interrupted]
    accounted = {case.id for case in now} | {id for run in runs for id in run.unselected}
    elsewhere = [case for case in now if case.verdict == "elsewhere" and case.extent != "case"]
    matrices = {name: suite.matrix for name, suite in baseline.suites.items()}
    arguments = {run.filters.get("--") for run in baseline.runs}
    runs = [run for run in runs if "--" not in run.filters or run.filters["--"] in arguments]
    gone = defaultdict(list)
    for case in (case for id, case in before.items() if id not in accounted):
        sought = any(_would_hold(run, case, matrices.get(case.suite)) for run in runs)
        if sought and not any(one.suite == case.suite and stands_for(one, case.nodeid, case.cell) for one in elsewhere):
            gone[case.suite, case.file].append(case)
    for (suite, file), cases in gone.items():
        names = listed(dict.fromkeys(case.name for case in cases), 4)
        message = f"They ran on {architecture} in the baseline, and are gone: {names}. {_ADVICE}"
        yield Cause(message, len(cases), file, None, suite, example=cases[0].nodeid)


def _would_hold(run: Run, case: Case, matrix: str | None) -> bool:
    """Whether the run would have had the case, if it still existed."""
    suite = next((suite for suite in run.suites if suite.name == case.suite), None)
    wanted = suite.selected if suite else any(other.matrix == matrix for other in run.suites)
    return wanted and admits(run.axes, case.cell) and (not run.shard or run.shard.holds(case.id))
