"""What a report says of the run that made it: enough to merge it, and to explain its findings elsewhere."""

import datetime
import os
import shlex
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpurun.attempts.observations import Observations
from gpurun.audit.report import AxisInfo, Failure, Guard, RuleInfo, Run, SessionFailure, SuiteInfo
from gpurun.base import files
from gpurun.base.words import counted
from gpurun.matrix.levels import Level
from gpurun.matrix.rules import Rule
from gpurun.matrix.suite import Suite
from gpurun.plan.invocation import Invocation
from gpurun.plan.model import Plan
from gpurun.plan.selection import Selection

_MOST_SUMMARIES = 100


def describe_run(seen: Observations, guards: Sequence[Guard]) -> Run:
    asked, plan, selection = seen.asked, seen.plan, seen.asked.selection
    filters = {"-k": selection.keyword, "-m": selection.markexpr, "--": shlex.join(selection.pytest_args)}
    started = datetime.datetime.fromtimestamp(seen.started, datetime.timezone.utc)
    return Run(
        id=uuid.uuid4().hex,
        command=asked.command,
        mode=asked.mode,
        machine=0,
        started=started.isoformat(timespec="seconds"),
        duration=seen.duration,
        suites=[_describe_suite(suite, selection, plan, guards) for suite in asked.suites],
        shard=selection.shard,
        filters={name: value for name, value in filters.items() if value},
        axes={name: list(values) for name, values in selection.axes.items()},
        selection=_narrowed_to(asked),
        is_partial=selection.wanted is not None or seen.halted or plan.unsampled > 0 or bool(plan.unaffected),
        unselected=plan.unselected,
        other_shards=plan.other_shards,
        timings=selection.timings.digest if selection.timings and selection.shard else None,
        cut=plan.cut,
        sample=selection.sample,
        unaffected=len(plan.unaffected),
        unaffected_seconds=round(sum(plan.unaffected.values(), 0.0), 2),
        workers=seen.workers,
        resumed=seen.resumed,
        interrupted=seen.interrupted,
        allow_empty=asked.allow_empty,
        problems=seen.problems,
        notes=[*_about_the_share(selection, plan), *seen.notes],
        coverage=(seen.coverage.text.strip() or None) if seen.coverage else None,
        summaries=_summaries(seen),
        session_failures=_session_failures(plan, seen) if asked.mode.cases == "real" else [],
        required=asked.required if plan.machine.gpus else None,
        without_cuda=bool(asked.required) and _was_without_cuda(seen),
        collected=_checksums(plan) if selection.shard else {},
        fingerprints=plan.fingerprints,
    )


def _about_the_share(selection: Selection, plan: Plan) -> Iterator[str]:
    if selection.timings is not None and not selection.timings and (selection.shard or not selection.timings.peaks):
        so = ", so the shards are even in number and not in time" if selection.shard else ""
        yield f"Warning: {selection.timings.file} is missing or has no timings{so}."
    if selection.sample and (total := plan.sampled + plan.unsampled):
        yield (
            f"This is a sample of {plan.sampled:,} of {counted(total, 'case')} ({plan.sampled / total:.1%}),"
            f" with --seed {selection.sample.seed}. Another seed takes others."
        )


def _narrowed_to(asked: Invocation) -> str:
    selection = asked.selection
    options = [("-k", selection.keyword), ("-m", selection.markexpr)]
    options += [("--suite", ",".join(selection.suites)), ("--tag", ",".join(selection.tags))]
    options += [("--axis", f"{name}={','.join(values)}") for name, values in selection.axes.items()]
    paths = [path for suite in asked.suites if not suite.digest for path in suite.tests if path != "."]
    words = [word for pair in options if pair[1] for word in pair]
    words += ["--", *selection.pytest_args] if selection.pytest_args else []
    more = f"and {len(paths) - 1:,} more paths" if paths[2:] else shlex.join(paths[1:])
    return " ".join(filter(None, [shlex.join(paths[:1]), more, shlex.join(words)]))


def _session_failures(plan: Plan, seen: Observations) -> list[SessionFailure]:
    with_cases = set() if seen.interrupted or seen.halted else {case.variant for case in plan.cases if case.is_runnable}
    return [
        SessionFailure(variant.suite.name, Failure(one.message or "", one.file, one.line, one.detail or one.output))
        for variant, sessions in seen.sessions.items()
        for one in sessions.failures(had_cases=variant in with_cases)
    ]


def _summaries(seen: Observations) -> list[str]:
    """A suite may have a worker for each case."""
    groups = (texts for sessions in seen.sessions.values() for texts in sessions.summaries.values())
    return list(dict.fromkeys(text for texts in groups for text in texts))[:_MOST_SUMMARIES]


def _was_without_cuda(seen: Observations) -> bool:
    """A process that was lost, in this run or in the one that it resumes, has not told."""
    results = (attempt.result for attempts in seen.attempts.values() for attempt in attempts if attempt.is_own)
    lost = seen.resumed or any(result and result.outcome in ("crashed", "timeout") for result in results)
    return not lost and all(sessions.without_cuda for sessions in seen.sessions.values())


def _checksums(plan: Plan) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for (suite, file), checksum in plan.checksums.items():
        found.setdefault(suite, {})[file] = f"{checksum % 2**64:x}"
    return found


def _describe_suite(suite: Suite, selection: Selection, plan: Plan, guards: Sequence[Guard]) -> SuiteInfo:
    functions = [case.function for case in plan.cases if case.variant.suite is suite and case.function]
    named = {function.file for function in functions} | {g.file for g in guards if g.suite == suite.name and g.file}
    packages = {file.partition("/")[0] for file in named if not (suite.root / file).exists()}
    configured = suite.env or suite.pytest_args or suite.python or suite.launcher or suite.gpus is not None
    return SuiteInfo(
        name=suite.name,
        matrix=files.displayed(suite.place.file) if suite.digest else None,
        root=files.displayed(suite.root),
        digest=suite.digest,
        checkout=_from_repository(suite.root),
        selected=selection.includes(suite),
        standalone=not (configured or selection.pytest_args or any(function.supplied for function in functions)),
        sanitize=suite.sanitize,
        paths=_paths_given(suite),
        installed=sorted(packages - {""}),
        architectures=[target.label for target in suite.architectures],
        axes=[AxisInfo(axis.name, axis.kind.value, axis.target, list(axis.values)) for axis in suite.axes],
        rules=[_describe_rule(rule, suite, plan) for rule in suite.rules],
        tests_at=_position(suite, "tests"),
        architectures_at=_position(suite, "architecture"),
        severity=_levels(suite),
    )


def _paths_given(suite: Suite) -> list[str]:
    """Empty if one of them is a glob or a module's name, which may hold anything."""
    entries = [] if suite.digest else [entry.partition("::") for entry in suite.tests]
    if not all((suite.root / path).exists() for path, _, _ in entries):
        return []
    return [os.path.relpath(suite.root / path, suite.root) + separator + node for path, separator, node in entries]


def _levels(suite: Suite) -> dict[str, Level]:
    ignored: dict[str, Level] = {kind: "off" for rule in suite.rules if rule.is_unconditional for kind in rule.kinds}
    return {kind: setting.level for kind, setting in suite.severity.items()} | ignored


def _describe_rule(rule: Rule, suite: Suite, plan: Plan) -> RuleInfo:
    return RuleInfo(
        kind=rule.kind.value,
        file=suite.path_of(rule.place.file),
        line=rule.place.line,
        when=rule.when.text,
        reason=rule.reason,
        reads_machine=rule.when.reads.machine,
        most=rule.quota.of(plan.covered[suite, rule]) if rule.quota else None,
    )


def _position(suite: Suite, key: str) -> tuple[str | None, int | None]:
    place = suite.places.get(key)
    return (suite.path_of(place.file), place.line) if place else (None, None)


def _from_repository(root: Path) -> str:
    """GitHub's own checkout comes first, since a submodule is a repository too."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or "/nowhere").resolve()
    tops = [folder for folder in (root, *root.parents) if (folder / ".git").exists()]
    if root.is_relative_to(workspace) and (workspace in tops or not tops):
        return os.path.relpath(root, workspace)
    return os.path.relpath(root, tops[0] if tops else Path.cwd())
