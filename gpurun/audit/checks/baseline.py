"""Holds a report against an earlier one: what was wrong there is known, and what ran there must still run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gpurun.audit.causes import Cause, about, all_have, at_guard, grouped
from gpurun.audit.checks.outcomes import xfail_place
from gpurun.audit.index import ReportIndex, stands_for
from gpurun.audit.report import RAN, Case, Report, Run, SuiteInfo, distinct
from gpurun.base.words import first_line, listed
from gpurun.hardware.machine import Machine
from gpurun.plan.selection import admits, lies_in

_ADVICE = "If that is meant, renew the baseline."


@dataclass
class _Losses:
    """What ran on one kind of machine in the baseline, and does not now."""

    machine: Machine
    skipping: dict[str, int]  # by the id of each such case, the record that skips: its own, or its file's
    gone: list[Case]
    undecided: dict[str, int]  # as `skipping`, where a simulation can no longer tell


def mark_known(report: Report, baseline: Report) -> None:
    known = {(case.id, baseline.machines[case.machine].label, case.verdict) for case in baseline.cases}
    for case in report.cases:
        case.known = case.verdict != "ran" and (case.id, report.machines[case.machine].label, case.verdict) in known
    compared = {_kind(machine) for machine in baseline.machines}
    for run in (run for run in report.runs if report.machines[run.machine].simulated):
        if _kind(machine := report.machines[run.machine]) not in compared:
            run.notes = [*run.notes, f"The baseline has no {machine.title}, so what stopped there cannot be told."]


def stopped_running(index: ReportIndex) -> Iterator[Cause]:
    """Each real architecture has its own findings. The profiles of a simulation share theirs."""
    losses = [_losses(index, machine) for machine in {_kind(m): m for m in index.report.machines}.values()]
    together = [[one] for one in losses if not one.machine.simulated]
    for group in [*together, [one for one in losses if one.machine.simulated]]:
        yield from _at_guards(index, group)
        yield from _in_files(group)
        yield from _in_doubt(index, group)


def stopped_passing(index: ReportIndex) -> Iterator[Cause]:
    report, baseline = index.report, index.baseline
    assert baseline
    passed = {(c.id, baseline.machines[c.machine].label) for c in baseline.cases if c.outcome == "passed"}
    excused = index.where(lambda case: case.outcome == "xfailed" and not case.skip)
    broken = index.where(lambda case: (case.id, report.machines[case.machine].label) in passed, excused)
    for group in grouped(report, broken, xfail_place):
        cases = index.at(group)
        message = f"They passed on {index.architectures(cases)} in the baseline, and now fail under an xfail mark."
        yield about(index, group, f"{all_have(index, cases)}{message} {_ADVICE}", xfail_place(cases[0])[1:])


def _kind(machine: Machine) -> str:
    return machine.title if machine.simulated else machine.label


def _losses(index: ReportIndex, machine: Machine) -> _Losses:
    report, baseline = index.report, index.baseline
    assert baseline
    before = {c.id: c for c in baseline.cases if c.verdict in RAN and _is_like(baseline, c.machine, machine)}
    now = {n: case for n, case in enumerate(report.cases) if _is_like(report, case.machine, machine)}
    running = {case.id for case in now.values() if case.verdict in RAN}
    skips = {n: c for n, c in now.items() if c.skip and not (machine.simulated and c.verdict == "undetermined")}
    # A case that ran against its rule has been mended, not lost.
    skipping = {c.id: n for n, c in skips.items() if c.id in before and c.id not in running}
    losses = _Losses(machine, {id: n for id, n in skipping.items() if before[id].expected != "skip"}, [], {})
    doubts = {n: case for n, case in now.items() if machine.simulated and case.verdict == "undetermined"}
    losses.undecided = {case.id: n for n, case in doubts.items() if case.id in before and case.id not in running}

    runs = [run for run in report.runs if _is_like(report, run.machine, machine) and not run.interrupted]
    accounted = {case.id for case in now.values()} | {id for run in runs for id in run.unselected}
    arguments = {run.filters.get("--") for run in baseline.runs}
    runs = [run for run in runs if "--" not in run.filters or run.filters["--"] in arguments]
    runs = [run for run in runs if not run.timings or index.has_all_shards]  # any other shard may have the case
    matrices = {name: suite.matrix for name, suite in baseline.suites.items()}
    wholes = {n: case for n, case in now.items() if case.extent != "case"}
    for case in (case for id, case in before.items() if id not in accounted):
        if any(_would_hold(run, case, matrices.get(case.suite)) for run in runs):
            holders = [n for n, one in wholes.items() if stands_for(one, case)]
            if skipped := [n for n in holders if n in skips]:
                losses.skipping[case.id] = skipped[0]
            elif undecided := [n for n in holders if n in doubts]:
                losses.undecided[case.id] = undecided[0]
            elif not any(wholes[n].verdict == "elsewhere" for n in holders):
                losses.gone.append(case)
    return losses


def _is_like(report: Report, position: int, machine: Machine) -> bool:
    return _kind(report.machines[position]) == _kind(machine)


def _would_hold(run: Run, case: Case, matrix: str | None) -> bool:
    """Whether the run would have had the case, if it still existed."""
    suite = next((suite for suite in run.suites if suite.name == case.suite), None)
    wanted = (
        suite.selected and _is_in_its_paths(suite, case)
        if suite
        else any(other.matrix == matrix for other in run.suites)
    )
    return wanted and admits(run.axes, case.cell) and (not run.shard or run.shard.holds(case.id))


def _is_in_its_paths(suite: SuiteInfo, case: Case) -> bool:
    """A file that has been deleted counts too, since the paths may come from a shell's glob."""
    named = any(lies_in(path, name) for path in suite.paths for name in (case.nodeid, case.function))
    return named or not suite.paths or not os.path.exists(suite.locate(case.file))


def _at_guards(index: ReportIndex, losses: list[_Losses]) -> Iterator[Cause]:
    ids = _ids_by_record(one.skipping for one in losses)
    for group in grouped(index.report, index.where(bool, ids), lambda c: c.skip and (c.skip.file, c.skip.line)):
        machines = [index.report.machines[case.machine] for case in index.at(group)]
        once = list({index.report.cases[n].id: n for n in group}.values())
        message = f"{all_have(index, index.at(once))}{_ran_on(machines)}, and now skip. {_ADVICE}"
        cause = at_guard(index, once, message, index.guard_of[once[0]])
        yield replace(cause, known=False, count=len({id for n in group for id in ids[n]}))


def _in_doubt(index: ReportIndex, losses: list[_Losses]) -> Iterator[Cause]:
    ids = _ids_by_record(one.undecided for one in losses)
    for group in grouped(index.report, index.where(bool, ids), lambda case: (case.suite, _stopped_at(case))):
        cases = index.at(group)
        ran, why = _ran_on([index.report.machines[case.machine] for case in cases]), first_line(cases[0].why or "", 300)
        message = f"{ran}, and now cannot be decided: {why.rstrip('.')}. Mend that, or renew the baseline."
        cause = about(index, group, message, _stopped_at(cases[0]))
        yield replace(cause, known=False, count=len({id for n in group for id in ids[n]}))


def _stopped_at(case: Case) -> tuple[str | None, int | None]:
    if case.skip and case.skip.file:
        return case.skip.file, case.skip.line
    found = re.match(r"it failed on this host at (.+?):(\d+): ", case.why or "")
    return (found[1], int(found[2])) if found else (case.file, case.line)


def _ids_by_record(losses: Iterable[dict[str, int]]) -> dict[int, list[str]]:
    ids: dict[int, list[str]] = defaultdict(list)
    for id, position in (pair for one in losses for pair in one.items()):
        ids[position].append(id)
    return ids


def _in_files(losses: list[_Losses]) -> Iterator[Cause]:
    gone: dict[tuple[str, str], list[tuple[Machine, Case]]] = defaultdict(list)
    for machine, case in ((one.machine, case) for one in losses for case in one.gone):
        gone[case.suite, case.file].append((machine, case))
    for (suite, file), pairs in gone.items():
        cases = distinct(case for _, case in pairs)
        names = listed(dict.fromkeys(case.name for case in cases), 4)
        message = f"{_ran_on([machine for machine, _ in pairs])}, and are gone: {names}. {_ADVICE}"
        yield Cause(message, len(cases), file, None, suite, example=cases[0].nodeid)


def _ran_on(machines: list[Machine]) -> str:
    names = listed(dict.fromkeys(one.product if one.simulated else one.label for one in machines), 8)
    return f"They {'would run' if machines[0].simulated else 'ran'} on {names} in the baseline"
