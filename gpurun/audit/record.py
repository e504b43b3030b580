"""Turns one machine's plan and observations into a report."""

import datetime
import os
import shlex
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import gpurun
from gpurun.audit import verdicts
from gpurun.audit.report import (
    FORMAT,
    AxisInfo,
    Case,
    Command,
    Failure,
    Finding,
    Guard,
    Rank,
    Report,
    RuleInfo,
    Run,
    Skip,
    SuiteInfo,
)
from gpurun.base import files
from gpurun.hardware import architectures
from gpurun.matrix.rules import Rule
from gpurun.matrix.suite import Suite
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Selection
from gpurun.worker.messages import FAILURES, Result, bounded


@dataclass(frozen=True)
class Occasion:
    """How gpurun was called."""

    command: Command
    suites: Sequence[Suite]
    selection: Selection
    challenge: bool = False
    allow_empty: bool = False


def record(occasion: Occasion, plan: Plan, seen: Observations, unlisted: Mapping[Path, Suite]) -> Report:
    """The report still needs `conclude`, which draws the findings from its cases."""
    today = datetime.date.today()
    positions = {suite: {rule: n for n, rule in enumerate(suite.rules)} for suite in occasion.suites}
    cases = [_case(case, seen, occasion, positions[case.variant.suite], today) for case in plan.cases]
    sources = {
        (case.suite, guard.file, guard.line): guard.source
        for case in cases
        if case.skip and (guard := seen.results[case.id].guard)
    }
    guards = [Guard(*place, "", None, source, []) for place, source in sources.items()]
    findings = [*_notices(plan, seen), *(_unlisted(path, suite) for path, suite in unlisted.items())]
    run = _run(occasion, plan, seen, guards)
    return Report(FORMAT, 0, [plan.machine], {}, cases, findings, guards, [run], version=gpurun.__version__)


def _case(
    planned: PlannedCase,
    seen: Observations,
    occasion: Occasion,
    positions: Mapping[Rule, int],
    today: datetime.date,
) -> Case:
    result = seen.results.get(planned.id) if planned.expected not in ("elsewhere", "missing") else None
    challenge = note = None
    if result and result.guard and occasion.challenge:
        challenge, note = verdicts.challenged(result, seen.challenges.get(planned.id))
    decision = verdicts.decide(planned, result, challenge, occasion.command, today)
    case = Case(
        planned.id,
        planned.variant.suite.name,
        planned.nodeid,
        0,
        planned.cell,
        planned.item.params if planned.item else None,
        "not_run",
        decision.verdict,
        None,
        None,
        challenge,
        expected=planned.expected,
        extent=planned.extent,
        line=planned.function.line if planned.function else None,
        rules=tuple(positions[rule] for rule in decision.rules) if decision.rules else (),
        why=decision.why,
    )
    if result:
        _add_result(case, result, simulated=occasion.command == "simulate")
        case.note = note or case.note
    return case


def _add_result(case: Case, result: Result, *, simulated: bool) -> None:
    case.outcome, case.duration, case.note, case.output = (
        result.outcome,
        result.duration,
        result.note,
        result.output,
    )
    if guard := result.guard:
        case.skip = Skip(guard.message, guard.file, guard.line, guard.condition, guard.values, guard.via)
    if simulated:  # that a case fails without its device says nothing
        case.outcome = "not_run" if not guard or result.outcome in FAILURES else result.outcome
        case.output = result.detail
    elif result.outcome in FAILURES:
        case.failure = Failure(result.message or result.outcome, result.file, result.line, result.detail)
    elif result.outcome == "not_run":
        case.why = result.message
    if result.poisoned and not simulated:
        case.note = "It left the CUDA context unusable, so its worker was replaced."
    if result.ranks:
        case.ranks = [_rank(number, one) for number, one in enumerate(result.ranks)]


def _rank(number: int, result: Result) -> Rank:
    text = "\n".join(filter(None, [result.detail, result.output]))
    return Rank(
        number,
        result.outcome,
        result.guard.message if result.guard else result.message,
        bounded(text, 8000) or None,
    )


def _notices(plan: Plan, seen: Observations) -> Iterator[Finding]:
    for (kind, place), notice in plan.notices.items():
        file = _from_root(place.file, notice.suite)
        yield Finding(
            kind,
            "error" if kind == "rule_error" else "warning",
            notice.count,
            notice.message,
            file,
            place.line,
            notice.suite.name,
            example=notice.nodeid,
        )
    if plan.machine.sm not in (architectures.CPU, *architectures.KNOWN):
        message = f"{plan.machine.architecture} is unknown, so it has only features that carry forward."
        yield Finding("unknown_architecture", "warning", 1, message, None, None)
    for suite, message in seen.unclean[:1]:
        yield Finding("unclean_exit", "warning", len(seen.unclean), message, None, None, suite.name)
    if seen.coverage and seen.coverage.shortfall:
        yield Finding("low_coverage", "error", 1, seen.coverage.shortfall, None, None)


def _unlisted(path: Path, suite: Suite) -> Finding:
    message = "No suite lists this file, so its tests never run. Add it to `tests`, or narrow `cover`."
    return Finding("unlisted_file", "error", 1, message, _from_root(path, suite), 1, suite.name)


def _run(occasion: Occasion, plan: Plan, seen: Observations, guards: list[Guard]) -> Run:
    selection = occasion.selection
    filters = {"-k": selection.keyword, "-m": selection.markexpr, "--": shlex.join(selection.pytest_args)}
    functions = {
        (case.variant.suite, case.function.file, case.function.supplied)
        for case in plan.cases
        if case.function
    }
    paths = {(suite.name, file) for suite, file, _ in functions} | {
        (g.suite, g.file) for g in guards if g.file
    }
    supplied = {suite for suite, _, is_supplied in functions if is_supplied}
    started = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=seen.duration)
    return Run(
        uuid.uuid4().hex,
        occasion.command,
        0,
        started.isoformat(timespec="seconds"),
        seen.duration,
        [
            _suite(
                suite, occasion, plan, (file for name, file in paths if name == suite.name), suite in supplied
            )
            for suite in occasion.suites
        ],
        selection.shard,
        {name: value for name, value in filters.items() if value},
        {name: list(values) for name, values in selection.axes.items()},
        plan.unselected,
        plan.other_shards,
        seen.workers,
        seen.resumed,
        seen.interrupted,
        occasion.allow_empty,
        seen.problems,
        seen.notes,
        (seen.coverage.text.strip() or None) if seen.coverage else None,
    )


def _suite(
    suite: Suite, occasion: Occasion, plan: Plan, its_files: Iterable[str], supplied: bool
) -> SuiteInfo:
    special = suite.env or suite.pytest_args or suite.python or suite.launcher or suite.gpus is not None
    outside = {file.partition("/")[0] for file in its_files if not (suite.root / file).exists()}
    return SuiteInfo(
        suite.name,
        files.displayed(suite.place.file) if suite.digest else None,
        files.displayed(suite.root),
        suite.digest,
        _from_repository(suite.root),
        occasion.selection.includes(suite),
        not (special or supplied or occasion.selection.pytest_args),
        sorted(outside - {""}),
        [target.label for target in suite.architectures],
        [AxisInfo(axis.name, axis.kind.value, axis.target, list(axis.values)) for axis in suite.axes],
        [
            RuleInfo(
                rule.kind.value,
                _from_root(rule.place.file, suite),
                rule.place.line,
                rule.when.text,
                rule.reason,
                rule.when.reads.machine,
                rule.quota.of(plan.covered[suite, rule]) if rule.quota else None,
            )
            for rule in suite.rules
        ],
        _position(suite, "tests"),
        _position(suite, "architecture"),
    )


def _position(suite: Suite, key: str) -> tuple[str | None, int | None]:
    place = suite.places.get(key)
    return (_from_root(place.file, suite), place.line) if place else (None, None)


def _from_root(path: Path, suite: Suite) -> str:
    path = path.parent.resolve() / path.name
    return str(path.relative_to(suite.root) if path.is_relative_to(suite.root) else path)


def _from_repository(root: Path) -> str:
    workspace = os.environ.get("GITHUB_WORKSPACE")
    tops = (folder for folder in (root, *root.parents) if (folder / ".git").exists())
    return os.path.relpath(root, next(tops, None) or (Path(workspace).resolve() if workspace else Path.cwd()))
