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
from gpurun.cli.options import Request
from gpurun.hardware import profiles, query
from gpurun.hardware.machine import Machine, Survey
from gpurun.matrix import load, values
from gpurun.matrix.levels import Level, level
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.shapes import AUTOTUNE_MODES
from gpurun.matrix.source import Place
from gpurun.matrix.suite import SANITIZERS, Matrix, Suite
from gpurun.plan.selection import Sample, Selection, Shard, Wanted
from gpurun.run.options import Options
from gpurun.run.state import State

T = TypeVar("T")


def matrices(request: Request) -> list[Matrix]:
    loaded = load.load_all(request.paths)
    return [replace(matrix, suites=tuple(_overridden(s, request) for s in matrix.suites)) for matrix in loaded]


def without_rules(request: Request) -> list[Matrix]:
    """For `where`: the paths given, or a matrix's suites with their waives and no rule that judges a skip."""
    if not request.matrix:
        return without_matrix(request, "gpurun where --matrix {}")
    if request.paths:
        raise InputError(f"--matrix takes the place of paths. Leave out {request.paths[0]}, or the matrix.")

    def bare(suite: Suite) -> Suite:
        kept = (RuleKind.EXCLUDE, RuleKind.IGNORE, RuleKind.WAIVE)
        return replace(suite, rules=tuple(rule for rule in suite.rules if rule.kind in kept))

    loaded = matrices(replace(request, paths=request.matrix))
    return [replace(matrix, suites=tuple(map(bare, matrix.suites))) for matrix in loaded]


def without_matrix(request: Request, for_a_matrix: str = "gpurun {} --challenge") -> list[Matrix]:
    """One suite of the paths given, or of whatever pytest finds by itself."""
    here, entries = Path.cwd(), []
    for path, separator, node in (entry.partition("::") for entry in request.paths):
        path = os.path.normpath(files.portable(path))
        if path.endswith(".toml"):
            raise InputError(f"{path}: this command takes tests. For a matrix: {for_a_matrix.format(path)}")
        if ("/" in path or path.endswith(".py")) and not os.path.exists(path) and not re.search(r"[*?[]", path):
            raise InputError(f"{path}: there is no such file or folder.")
        entries.append(path + separator + node)
    suite = Suite("tests", here, tuple(entries), Place(here, 0))
    return [Matrix(here, here, (_overridden(suite, request),))]


def _overridden(suite: Suite, request: Request) -> Suite:
    if request.challenge_kernels and request.kernels is False:
        raise InputError("--challenge-kernels needs the launches that --no-kernels leaves out. Drop one of them.")
    return replace(
        suite,
        kernels=request.challenge_kernels or (suite.kernels if request.kernels is None else request.kernels),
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
    survey = query.survey()
    if survey.fault and uses_gpus:
        raise IncompleteError(survey.fault)
    if required:
        required.require(survey.machine)
    return survey


def imagined_machines(request: Request) -> list[Machine]:
    _refuse_if_empty("--as", request.profiles)
    texts = _each(request.profiles)
    return list(dict.fromkeys(profiles.parse(text).imagine() for text in texts))


def selection(request: Request, state: State | None = None) -> Selection:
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
    return Selection(
        request.keyword.strip(),
        request.markexpr.strip(),
        _each(request.suites),
        _each(request.tags),
        axes,
        _converted("--shard", request.shard, _shard),
        wanted,
        request.pytest_args,
        _sample(request),
        timing_files.load(Path(files.portable(request.timings))) if request.timings else None,
    )


def _sample(request: Request) -> Sample | None:
    if request.seed is not None and not request.sample:
        raise InputError("--seed only applies to a sample. Add --sample pairs, or leave it out.")
    method = _converted("--sample", request.sample, values.one_of("pairs"))
    return Sample(method, request.seed or 0) if method else None


def options(request: Request) -> Options:
    return Options(
        jobs=_converted("-j", request.jobs, values.jobs),
        python=request.python,
        maxfail=1 if request.exitfirst else request.maxfail,
        resume=request.resume,
        salvageable=request.salvageable,
        challenge=request.challenge,
        challenge_limit=request.challenge_limit,
        challenge_kernels=request.challenge_kernels,
        allow_empty=request.allow_empty,
        same_packages=request.same_packages,
        required=request.require,
        order=_each(request.cases),
        severity=severity(request),
    )


def severity(request: Request) -> dict[str, Level]:
    given = {}
    for text in _each(request.severity):
        kind, equals, word = text.partition("=")
        if not equals:
            raise InputError(f"--severity {text}: give a kind and its level, as in --severity flaky=error.")
        given[kind.strip()] = _converted(f"--severity {text}", word, level) or "error"
    levels.check_option(given)
    return given


def baseline(request: Request) -> Report | None:
    loaded = report.load(Path(files.portable(request.baseline))) if request.baseline else None
    if loaded and loaded.problems and not loaded.runs:
        raise InputError(f"{request.baseline} is no baseline, since its run gave no results: {loaded.problems[0]}")
    return loaded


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
