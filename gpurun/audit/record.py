"""Turns one machine's plan and observations into a report."""

import datetime
from collections.abc import Mapping, Sequence

import gpurun
from gpurun.attempts.attempt import Attempt, own
from gpurun.attempts.observations import Observations
from gpurun.audit import flaws, levels, outputs, simulated, verdicts, warnings
from gpurun.audit.kernels import KernelRecorder
from gpurun.audit.kinds import KINDS, FromRun
from gpurun.audit.provenance import describe_run
from gpurun.audit.report import (
    FORMAT,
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
    masked,
)
from gpurun.base.words import counted, listed
from gpurun.matrix.rules import Rule
from gpurun.plan import waives
from gpurun.plan.model import PlannedCase
from gpurun.trials import alone, challenges, control, filling, order, predecessors, spoiling
from gpurun.worker.messages.evidence import GpuMemory, XfailMark
from gpurun.worker.messages.results import FAILURES, PASSES, Result, bounded

_SETUP_WORTH_KEEPING = 0.05
_UNCHALLENGED = verdicts.Challenged()


def record(seen: Observations) -> Report:
    """The report still needs `conclude`, which draws the findings from its cases."""
    plan, mode, today = seen.plan, seen.asked.mode, datetime.date.today()
    positions = {suite: {rule: n for n, rule in enumerate(suite.rules)} for suite in seen.asked.suites}
    # Only the combinations of a matrix's axes can be absent, and `where` holds the tests to no such promise.
    planned = [c for c in plan.cases if mode.judge != "nobody" or c.expected != "missing" or c.item or not c.cell]
    results = [_result(case, seen) for case in planned]
    spared = challenges.spared(seen)
    cases = [
        _case(case, result, seen, positions[case.variant.suite], today, spared.get(case.id))
        for case, result in zip(planned, results, strict=True)
    ]
    sources = {
        (case.suite, guard.file, guard.line): guard.source
        for case, result in zip(cases, results, strict=True)
        if case.skip and result and (guard := result.guard)
    }
    guards = [Guard(*place, "", None, source, []) for place, source in sources.items()]
    run = describe_run(seen, guards)
    report = Report(FORMAT, 0, [plan.machine], {}, cases, _findings(seen), guards, [run], version=gpurun.__version__)
    run.flaws = flaws.caseless(plan)
    for case, its_plan, result in zip(cases, planned, results, strict=True):
        flaws.add(report.flaws, case, its_plan, None if mode.cases == "simulated" else result, seen)
    if mode.cases != "simulated":  # whose warnings are this host's
        report.warnings, run.warning_limits = warnings.of_run(plan, seen)
    _add_kernels(report, KernelRecorder(seen), planned, results)
    run.notes += outputs.add({case.id: case for case in cases}, seen)
    explained = {id for id, flaw in report.flaws.items() if flaw.kind == "fails_alone"}
    if untried := [
        case for case in cases if case.attempts and case.fails_unchanged and explained.isdisjoint(case.flaws)
    ]:
        run.notes.append(
            f"Trials say nothing of {counted(len(untried), 'case')} that passed here and not in a process of"
            f" {'their' if untried[1:] else 'its'} own: {listed((case.nodeid for case in untried), 3)}."
        )
    levels.override(report := masked(report), seen.asked.severity)
    return report


def _add_kernels(
    report: Report, recorder: KernelRecorder, planned: list[PlannedCase], results: list[Result | None]
) -> None:
    for case, its_plan, result in zip(report.cases, planned, results, strict=True):
        if report.machines[0].simulated:
            recorder.add_dry_run(case, its_plan)
        elif result:
            recorder.add(case, its_plan, result)
    report.kernels = list(recorder.kernels())
    report.runs[0].notes += recorder.notes()


def _result(planned: PlannedCase, seen: Observations) -> Result | None:
    if planned.is_waived:
        return waives.result_without_running(planned) if seen.asked.mode.cases != "planned" else None
    result = seen.result(planned.id) if planned.expected not in ("elsewhere", "missing") else None
    if result and (attempts := seen.attempts[planned.id])[1:] and order.culprits(attempts):
        result = (predecessors.first_failure(attempts) or attempts[0]).result  # whatever a retry did
    if result and seen.asked.mode.judge == "nobody":
        return simulated.settled(result, same_packages=seen.asked.same_packages)
    return result


def _case(
    planned: PlannedCase,
    result: Result | None,
    seen: Observations,
    positions: Mapping[Rule, int],
    today: datetime.date,
    sample: Sequence[Result | None] | None,
) -> Case:
    attempts, mode = seen.attempts.get(planned.id, ()), seen.asked.mode
    challenge = _UNCHALLENGED
    if result and result.guard and sample:
        challenge = verdicts.spared(result.guard, sample)
    elif result and result.guard and challenges.NAME in mode.trials:
        challenge = verdicts.challenged(result.guard, list(challenges.results(attempts).values()))
    decision = verdicts.decide(planned, result, challenge, mode, today)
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
        challenge=challenge.outcome,
        expected=planned.expected,
        extent=planned.extent,
        line=planned.function.line if planned.function else None,
        rules=tuple(positions[rule] for rule in decision.rules) if decision.rules else (),
        why=decision.why,
        added_by=planned.added_by,
        ignored=planned.ignored,
        kernels=None,
        waive=planned.waive,
        selected_by=planned.selected_by,
    )
    if result:
        if guard := result.guard:
            case.skip = Skip(guard.message, guard.file, guard.line, guard.condition, guard.values, guard.via)
            case.skip.in_part = guard.in_part
        if mode.cases == "simulated":
            simulated.add_evidence(case, result)
            result = simulated.as_reported(result)
        _add_result(case, result)
    if attempts[1:] and mode.cases == "real":
        _add_attempts(case, planned, attempts)
    case.note = challenge.note or case.note
    return case


def _add_result(case: Case, result: Result) -> None:
    case.outcome, case.duration = result.outcome, result.duration
    case.note, case.output = result.note, result.output
    case.setup = result.setup if result.setup >= _SETUP_WORTH_KEEPING else 0.0
    case.failure = _failure(result)
    if memory := result.evidence.find(GpuMemory):
        case.peak_gb = memory.peak_gb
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
    message = result.message or result.outcome
    return Failure(message, result.file, result.line, result.detail, result.helpers, result.in_package)


def _add_attempts(case: Case, planned: PlannedCase, attempts: Sequence[Attempt]) -> None:
    searching = [one for one in attempts if one.reason in (order.NAME, alone.NAME)]
    if any(one.reason == order.NAME or not _has_passed(one) for one in searching):
        case.order_runs = list(map(_attempt, searching))
    if after := order.culprits(attempts):
        case.fails_after = Predecessors(after.ids, after.nodeids, after.files or [])
    if (made := list(filter(_is_worth_listing, attempts)))[1:]:
        case.attempts = list(map(_attempt, made))
        case.note = case.note or _about_attempts(own(made), planned)


def _is_worth_listing(attempt: Attempt) -> bool:
    """Of the trials that are made of every pass, only a control run that has failed is."""
    if attempt.reason in (alone.NAME, filling.NAME, spoiling.NAME):
        is_a_control = attempt.change and attempt.change.describe() == control.UNCHANGED.describe()
        return bool(is_a_control and not _has_passed(attempt))
    return attempt.reason not in (order.NAME, challenges.NAME)


def _has_passed(attempt: Attempt) -> bool:
    """Or was never made."""
    return not attempt.result or attempt.result.outcome in PASSES


def _attempt(attempt: Attempt) -> CaseAttempt:
    change = attempt.change.describe() if attempt.change else None
    if result := attempt.result:
        return CaseAttempt(attempt.reason, result.outcome, result.duration, _failure(result), change)
    return CaseAttempt(attempt.reason, "not_run", None, None, change)


def _about_attempts(attempts: Sequence[Attempt], planned: PlannedCase) -> str | None:
    last = attempts[-1]
    if any(attempt.reason == "alone" and attempt.result for attempt in attempts):
        return "It ran out of memory beside other cases, and was run again alone."
    if any(attempt.reason == "fewer" and attempt.result for attempt in attempts):
        return "It ran out of memory beside other cases, and was run again beside fewer."
    if last.turn > 1 and last.result and last.result.outcome != "passed":
        return f"On run {last.turn} of {planned.variant.suite.repeat}."
    return None


def _rank(number: int, result: Result) -> Rank:
    text = "\n".join(filter(None, [result.detail, result.output]))
    message = result.guard.message if result.guard else result.message
    return Rank(number, result.outcome, message, bounded(text, 8000) or None)


def _findings(seen: Observations) -> list[Finding]:
    return [
        cause.as_finding(kind.name, kind.level)
        for kind in KINDS.values()
        if isinstance(kind.source, FromRun)
        for cause in kind.source.check(seen)
    ]
