"""Turns the words of a request into checked values."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from gpurun.audit import levels, report, timing_files
from gpurun.audit.report import Report
from gpurun.base import files, limits, masking
from gpurun.base.errors import IncompleteError, InputError
from gpurun.changes import maps
from gpurun.changes.selecting import Selector
from gpurun.cli.options import Request
from gpurun.hardware import profiles, vendors
from gpurun.hardware.machine import Machine, Survey
from gpurun.matrix import load, values
from gpurun.matrix.levels import Level, level
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.shapes import AUTOTUNE_MODES
from gpurun.matrix.source import Place
from gpurun.matrix.suite import SANITIZERS, Matrix, Suite
from gpurun.plan.invocation import MODES, Command, Invocation, Mode
from gpurun.plan.selection import Sample, Selection, Shard, Wanted
from gpurun.run.state import State
from gpurun.trials import alone, challenges, compiling, filling, kernels, spoiling

T = TypeVar("T")
_JUDGE_NO_SKIP = (RuleKind.EXCLUDE, RuleKind.IGNORE, RuleKind.WAIVE)


def invocation(command: Command, request: Request, state: State | None = None, *, of_tests: bool = False) -> Invocation:
    """With `of_tests`, the paths name tests and not matrices."""
    mode = _mode(command, request)
    _refuse_without_effect(request, mode, has_matrix=bool(request.matrix) or not of_tests)
    loaded = (
        _of_tests(request, command)
        if of_tests and not request.matrix
        else load.load_all(request.matrix or request.paths)
    )
    return Invocation(
        command,
        mode,
        [replace(one, suites=tuple(_overridden(suite, request, command) for suite in one.suites)) for one in loaded],
        _selection(request, state),
        jobs=_converted("-j", request.jobs, values.jobs),
        python=request.python,
        maxfail=1 if request.exitfirst else request.maxfail,
        resume=request.resume,
        saves_map=request.save_map is not None,
        selects_by_change=bool(request.changed_since),
        salvageable=request.salvageable,
        challenge_limit=request.challenge_limit,
        challenge_budget=_converted("--challenge-budget", request.challenge_budget, values.seconds),
        allow_empty=request.allow_empty,
        same_packages=request.same_packages,
        required=request.require,
        order=_each(request.cases),
        severity=severity(request),
    )


def _mode(command: Command, request: Request) -> Mode:
    mode, is_audit = MODES[command], command == "audit"
    of_kernels = (
        is_audit and request.kernels is not False if request.challenge_kernels is None else request.challenge_kernels
    )
    trials = [*mode.trials, *[compiling.NAME] * request.compile, *[challenges.NAME] * request.challenge]
    trials += [alone.NAME] * (is_audit or request.challenge) + [filling.NAME, kernels.NAME, spoiling.NAME] * of_kernels
    return Mode(mode.cases, "matrix" if request.matrix and mode.judge == "challenge" else mode.judge, tuple(trials))


def _refuse_without_effect(request: Request, mode: Mode, *, has_matrix: bool) -> None:
    lifts = challenges.NAME in mode.trials
    launches_nothing = mode.cases == "simulated" and not request.compile
    table = (
        ("--challenge-limit", request.challenge_limit and not lifts, "without --challenge"),
        ("--challenge-timeout", request.challenge_timeout and not mode.trials, "without --challenge"),
        ("--challenge-budget", request.challenge_budget and not mode.trials, "without --challenge"),
        ("--challenge-kernels", request.challenge_kernels and request.kernels is False, "with --no-kernels"),
        ("--autotune", request.autotune and launches_nothing, "without --compile"),
        ("--kernel-lcov", request.kernel_lcov and launches_nothing, "without --compile"),
        ("--save-map", request.save_map and launches_nothing, "without --compile"),
        ("--seed", request.seed is not None and not request.sample, "without --sample pairs"),
        ("--timings", request.timings and mode.cases == "planned" and not request.shard, "on a plan without --shard"),
        ("--maxfail", request.maxfail and request.exitfirst, "with -x"),
        ("--case", request.cases and request.last_failed, "with --last-failed"),
        ("--suite", request.suites and not has_matrix, "without --matrix"),
        ("--tag", request.tags and not has_matrix, "without --matrix"),
        ("--axis", request.axes and not has_matrix, "without --matrix"),
        ("--adapter", request.adapters and mode.cases != "simulated", "without --as"),
        (" ".join(request.paths), request.paths and request.matrix, "with --matrix, which takes the place of paths"),
        ("--shard", request.shard and request.slurm, "with --slurm, where each job has its own"),
        ("--require", request.require and request.slurm, "with --slurm, where each job has its own machine"),
        ("--last-failed", request.last_failed and request.slurm, "with --slurm, where each job has its own last run"),
    )
    for option, is_idle, when in table:
        if is_idle:
            raise InputError(f"{option} has no effect {when}. Leave it out, or change the other.")


def _of_tests(request: Request, command: Command) -> list[Matrix]:
    """One suite of the paths given, or of whatever pytest finds by itself."""
    here, entries = Path.cwd(), []
    for path, separator, node in (entry.partition("::") for entry in request.paths):
        path = os.path.normpath(files.portable(path))
        if path.endswith(".toml"):
            advice = f"gpurun {command} --matrix {path}" if command in ("audit", "where") else f"gpurun {path}"
            raise InputError(f"{path}: this command takes tests. For a matrix: {advice}")
        if ("/" in path or path.endswith(".py")) and not os.path.exists(path) and not re.search(r"[*?[]", path):
            raise InputError(f"{path}: there is no such file or folder.")
        entries.append(path + separator + node)
    return [Matrix(here, here, (Suite("tests", here, tuple(entries), Place(here, 0)),))]


def _overridden(suite: Suite, request: Request, command: Command) -> Suite:
    choices = (request.challenge_kernels or None, request.kernels, suite.kernels, command == "audit" or None)
    return replace(
        suite,
        rules=tuple(rule for rule in suite.rules if MODES[command].judge != "nobody" or rule.kind in _JUDGE_NO_SKIP),
        adapters=(*suite.adapters, *_each(request.adapters)),
        kernels=next((choice for choice in choices if choice is not None), None),
        autotune_option=_converted("--autotune", request.autotune, values.one_of(*AUTOTUNE_MODES)),
        sanitize=_converted("--sanitize", request.sanitize, values.one_of(*SANITIZERS)) or suite.sanitize,
        retries=suite.retries if request.retries is None else request.retries,
        timeout=_converted("--timeout", request.timeout, values.seconds) or suite.timeout,
        challenge_timeout=_converted("--challenge-timeout", request.challenge_timeout, values.seconds)
        or suite.challenge_timeout,
    )


def this_machine(request: Request, *, uses_gpus: bool = True) -> Survey:
    _refuse_if_empty("--require", [] if request.require is None else [request.require])
    required = profiles.parse(request.require) if request.require else None
    survey = vendors.survey()
    if survey.fault and uses_gpus:
        raise IncompleteError(survey.fault)
    if required:
        required.require(survey.machine)
    return survey


def imagined_machines(request: Request) -> list[Machine]:
    _refuse_if_empty("--as", request.profiles)
    texts = _each(request.profiles)
    return list(dict.fromkeys(profiles.parse(text).imagine() for text in texts))


def _selection(request: Request, state: State | None) -> Selection:
    axes: dict[str, list[str]] = {}
    for text in request.axes:
        name, _, listing = text.partition("=")
        # A comma inside brackets belongs to a value that is a list.
        spellings = [one.strip() for one in re.split(r",(?![^\[]*\])", listing) if one.strip()]
        if not spellings:
            raise InputError(f"--axis {text}: give a name and its values, as in --axis cp_size=2,4.")
        axes.setdefault(name.strip(), []).extend(spellings)
    wanted = Wanted(frozenset(_each(request.cases))) if request.cases else None
    if request.last_failed and state and state.red() != Wanted():
        wanted = state.red()
    method = _converted("--sample", request.sample, values.one_of("pairs"))
    return Selection(
        request.keyword.strip(),
        request.markexpr.strip(),
        _each(request.suites),
        _each(request.tags),
        axes,
        _converted("--shard", request.shard, _shard),
        wanted,
        request.pytest_args,
        Sample(method, request.seed or 0) if method else None,
        timing_files.load(Path(files.portable(request.timings))) if request.timings else None,
    )


def severity(request: Request) -> dict[str, Level]:
    given = {}
    for text in _each(request.severity):
        kind, equals, word = text.partition("=")
        if not equals:
            raise InputError(f"--severity {text}: give a kind and its severity, as in --severity flaky=error.")
        given[kind.strip()] = _converted(f"--severity {text}", word, level) or "error"
    levels.check_option(given)
    return given


def baseline(request: Request) -> Report | None:
    loaded = report.load(Path(files.portable(request.baseline))) if request.baseline else None
    if loaded and loaded.problems and not loaded.runs:
        raise InputError(f"{request.baseline} is no baseline, since its run gave no results: {loaded.problems[0]}")
    return loaded


def selector(request: Request) -> Selector | None:
    """A folder stands for the maps in it, at any depth."""
    if not request.changed_since:
        return None
    found, absent = list[Path](), []
    for path in (Path(files.portable(text)) for text in request.changed_since):
        found += (its := sorted(path.rglob("*.map")) if path.is_dir() else [path] * path.exists())
        absent += [] if its else [str(path)]
    return Selector(maps.together(map(maps.load, found)), absent)


def reports(request: Request) -> list[tuple[str, Report]]:
    """A folder stands for the reports in it, at any depth, as CI artefacts arrive."""
    paths: list[Path] = []
    for path in (Path(files.portable(text)) for text in request.paths):
        found = sorted([*path.rglob("*.json"), *path.rglob("*.json.gz")]) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: no report (*.json, *.json.gz) is in this folder.")
        paths += found
    masking.keep_only_random()
    return [(str(path), report.masked(report.load(path))) for path in paths]


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:/|of)\s*([0-9]{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= limits.SHARDS:
        raise ValueError(f"{text!r} is not a shard. Write M/N, with M from 1 to N, and N up to {limits.SHARDS:,}.")
    return Shard(int(found[1]), int(found[2]))


def _refuse_if_empty(option: str, texts: Sequence[str]) -> None:
    """A variable that CI has not set must not turn the option off."""
    if not all(_each([text]) for text in texts):
        raise InputError(f"{option} is empty. Give it a machine, such as H100 or sm_90.")


def _each(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(part.strip() for text in texts for part in text.split(",") if part.strip())


def _converted(option: str, text: str | None, convert: Callable[[Any], T]) -> T | None:
    try:
        return None if text is None else convert(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
