"""Turns one machine's plan and observations into a report."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path

import gpurun
from gpurun.audit import flaws, simulated, verdicts, warnings
from gpurun.audit.checks.whole_run import RunFacts
from gpurun.audit.kernels import KernelRecorder
from gpurun.audit.kinds import KINDS, FromRun
from gpurun.audit.provenance import Occasion, describe_run
from gpurun.audit.report import (
    FORMAT,
    SIMULATING,
    Case,
    CaseAttempt,
    Failure,
    Finding,
    Guard,
    Predecessors,
    Rank,
    Report,
    Skip,
    Xfail,
)
from gpurun.base.words import counted
from gpurun.matrix.rules import Rule
from gpurun.matrix.suite import Suite
from gpurun.plan import order, waives
from gpurun.plan.attempts import Attempt, challenge_results, own
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.observations import Observations
from gpurun.worker.evidence import XfailMark
from gpurun.worker.job import DropKernel, Intervention, RunAfter, UseConfigs
from gpurun.worker.results import FAILURES, Result, bounded

_SETUP_WORTH_KEEPING = 0.05


def record(occasion: Occasion, plan: Plan, seen: Observations, unlisted: Mapping[Path, Suite]) -> Report:
    """The report still needs `conclude`, which draws the findings from its cases."""
    today = datetime.date.today()
    positions = {suite: {rule: n for n, rule in enumerate(suite.rules)} for suite in occasion.suites}
    # Only the combinations of a matrix's axes can be absent, and `where` holds the tests to no such promise.
    planned = [c for c in plan.cases if occasion.command != "where" or c.expected != "missing" or c.item or not c.cell]
    results = [_result(case, seen, occasion) for case in planned]
    cases = [
        _case(case, result, seen, occasion, positions[case.variant.suite], today)
        for case, result in zip(planned, results, strict=True)
    ]
    sources = {
        (case.suite, guard.file, guard.line): guard.source
        for case, result in zip(cases, results, strict=True)
        if case.skip and result and (guard := result.guard)
    }
    guards = [Guard(*place, "", None, source, []) for place, source in sources.items()]
    findings = _findings(RunFacts(plan, seen, unlisted))
    run = describe_run(occasion, plan, seen, guards)
    report = Report(FORMAT, 0, [plan.machine], {}, cases, findings, guards, [run], version=gpurun.__version__)
    _add_predecessors(cases, seen)
    run.flaws = flaws.caseless(plan)
    for case, its_plan, result in zip(cases, planned, results, strict=True):
        flaws.add(report.flaws, case, its_plan, None if occasion.command in SIMULATING else result)
    if occasion.command not in SIMULATING:  # whose warnings are this host's
        report.warnings, run.warning_limits = warnings.of_run(plan, seen)
        _add_kernels(report, KernelRecorder(plan, seen), planned, results)
    return report


def _add_predecessors(cases: list[Case], seen: Observations) -> None:
    found = [(case, after) for case in cases if case.order_runs and (after := order.culprits(seen.attempts[case.id]))]
    nodeids = {case.id: case.nodeid for case in cases} if found else {}
    for case, after in found:
        case.fails_after = Predecessors(after.ids, [nodeids[id] for id in after.ids], after.files or [])


def _add_kernels(
    report: Report, recorder: KernelRecorder, planned: list[PlannedCase], results: list[Result | None]
) -> None:
    for case, its_plan, result in zip(report.cases, planned, results, strict=True):
        if result:
            recorder.add(case, its_plan, result)
    report.kernels = recorder.kernels()
    report.runs[0].notes += recorder.notes()


def _result(planned: PlannedCase, seen: Observations, occasion: Occasion) -> Result | None:
    if planned.is_waived:
        return waives.result_without_running(planned) if occasion.command != "plan" else None
    result = seen.result(planned.id) if planned.expected not in ("elsewhere", "missing") else None
    if result and (attempts := seen.attempts[planned.id])[1:] and order.culprits(attempts):
        result = (order.first_failure(attempts) or attempts[0]).result  # whatever a retry did
    if result and occasion.command == "where":
        return simulated.settled(result, same_packages=occasion.same_packages)
    return result


def _case(
    planned: PlannedCase,
    result: Result | None,
    seen: Observations,
    occasion: Occasion,
    positions: Mapping[Rule, int],
    today: datetime.date,
) -> Case:
    attempts = seen.attempts.get(planned.id, ())
    challenge = note = None
    if result and result.guard and occasion.challenge:
        challenge, note = verdicts.challenged(result, challenge_results(attempts))
    decision = verdicts.decide(planned, result, challenge, occasion.command, today)
    why = decision.why or (verdicts.why_left_alone(note) if decision.verdict == "undetermined" else None)
    case = Case(
        id=planned.id,
        suite=planned.variant.suite.name,
        nodeid=planned.nodeid,
        machine=0,
        cell=planned.cell,
        params=planned.item.params if planned.item else None,
        outcome="not_run",
        verdict=decision.verdict,
        duration=None,
        skip=None,
        challenge=challenge,
        expected=planned.expected,
        extent=planned.extent,
        line=planned.function.line if planned.function else None,
        rules=tuple(positions[rule] for rule in decision.rules) if decision.rules else (),
        why=why,
        added_by=planned.added_by,
        ignored=planned.ignored,
        kernels=None,
        waive=planned.waive,
    )
    if result:
        if guard := result.guard:
            case.skip = Skip(guard.message, guard.file, guard.line, guard.condition, guard.values, guard.via)
            case.skip.in_part = guard.in_part
        if occasion.command in SIMULATING:
            simulated.add_evidence(case, result)
            result = simulated.as_reported(result)
        _add_result(case, result)
    if attempts[1:] and (made := [one for one in attempts if one.lifted is None and not order.is_a_trial(one)])[1:]:
        case.attempts = list(map(_attempt, made))
        case.note = case.note or _about_attempts(own(made), planned)
    if attempts[1:]:
        case.order_runs = [_attempt(one) for one in attempts if order.is_a_trial(one)] or None
    case.note = note or case.note
    return case


def _add_result(case: Case, result: Result) -> None:
    case.outcome, case.duration = result.outcome, result.duration
    case.note, case.output = result.note, result.output
    case.setup = result.setup if result.setup >= _SETUP_WORTH_KEEPING else 0.0
    case.failure = _failure(result)
    if mark := result.evidence.find(XfailMark):
        case.xfail = Xfail(mark.reason, mark.file, mark.line)
    if result.outcome == "not_run" and result.message:
        case.why = result.message
    if result.poisoned:
        case.note = "It left the CUDA context unusable, so its worker was replaced."
    if result.ranks:
        case.ranks = [_rank(number, one) for number, one in enumerate(result.ranks)]


def _failure(result: Result) -> Failure | None:
    if result.outcome not in FAILURES:
        return None
    return Failure(result.message or result.outcome, result.file, result.line, result.detail)


def _attempt(attempt: Attempt) -> CaseAttempt:
    change = next(map(_change, (attempt.trial or {}).values()), None)
    if result := attempt.result:
        return CaseAttempt(attempt.reason, result.outcome, result.duration, _failure(result), change)
    return CaseAttempt(attempt.reason, "not_run", None, None, change)


def _change(intervention: Intervention) -> str:
    match intervention:
        case DropKernel(name=name):
            return f"without {name}"
        case RunAfter(ids=[_, *_] as ids):
            return f"after {counted(len(ids), 'case')}"
        case RunAfter(files=files) if files != []:
            return f"with {counted(len(files), 'other file') if files else 'all files'} imported"
        case UseConfigs(configs=configs) if configs:
            return "with " + "; ".join(f"{config} for {key.rpartition(':')[2]}" for key, config in configs.items())
    return "alone"


def _about_attempts(attempts: Sequence[Attempt], planned: PlannedCase) -> str | None:
    last = attempts[-1]
    if any(attempt.reason == "alone" and attempt.result for attempt in attempts):
        return "It ran out of memory beside other cases, and was run again alone."
    if last.turn > 1 and last.result and last.result.outcome != "passed":
        return f"On run {last.turn} of {planned.variant.suite.repeat}."
    return None


def _rank(number: int, result: Result) -> Rank:
    text = "\n".join(filter(None, [result.detail, result.output]))
    message = result.guard.message if result.guard else result.message
    return Rank(number, result.outcome, message, bounded(text, 8000) or None)


def _findings(facts: RunFacts) -> list[Finding]:
    return [
        cause.as_finding(kind.name, kind.level)
        for kind in KINDS.values()
        if isinstance(kind.source, FromRun)
        for cause in kind.source.check(facts)
    ]
