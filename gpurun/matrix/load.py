"""Reads matrix files into suites."""

import hashlib
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gpurun.base import files, limits
from gpurun.base.errors import InputError
from gpurun.matrix import keys, source
from gpurun.matrix.axes import Axis, read_architectures
from gpurun.matrix.rules import Rule, RuleKind, read_rules
from gpurun.matrix.suite import Matrix, Suite
from gpurun.matrix.table import Layers, Table
from gpurun.matrix.waive_lists import ListedWaive

SUITE_KEYS = (*keys.declared(Suite), *(kind.value for kind in RuleKind))
FILE_KEYS = (*SUITE_KEYS, *keys.declared(Matrix), "suite")


def load_all(arguments: Iterable[str]) -> list[Matrix]:
    """The matrices that the arguments name. A folder stands for its *.toml."""
    paths = {os.path.realpath(path): path for argument in arguments for path in _paths(argument)}
    matrices = [load(path) for path in paths.values()]
    seen: dict[str, Suite] = {}
    for suite in (suite for matrix in matrices for suite in matrix.suites):
        if (first := seen.setdefault(suite.name, suite)) is not suite:
            raise suite.places.get("name", suite.place).error(
                f"a suite named {suite.name!r} is also at {first.place}. Give each its own name."
            )
    return matrices


def _paths(argument: str) -> list[Path]:
    path = Path(files.portable(argument))
    if path.is_dir():
        found = [one for one in sorted(path.glob("*.toml")) if one.name != "pyproject.toml"]
        if found := [one for one in found if not one.name.startswith(".")]:
            return found
    elif path.suffix != ".py":
        return [path]
    raise InputError(f"{argument}: no matrix (*.toml) here. To start without one: gpurun audit {argument}")


def load(path: Path) -> Matrix:
    read = source.read(path)
    top = Table(read, (), read.data)
    top.only(FILE_KEYS, "the matrix")
    tables = top.tables("suite")
    for table in tables:
        table.only(SUITE_KEYS, "[[suite]]")
    defaults = Layers(top)
    shared = read_rules(top)  # once, since a rule that several suites share is one rule
    suites = [_suite(Layers(top, table), shared + read_rules(table)) for table in tables] or [_suite(defaults, shared)]
    return Matrix(read.path, defaults.root, tuple(suites), **keys.read(Matrix, defaults))


def _suite(layers: Layers, rules: list[Rule]) -> Suite:
    own = layers.tables[-1]
    given: dict[str, Any] = {"name": own.source.path.stem.strip(), "root": layers.root} | keys.read(Suite, layers)
    if not given.get("tests"):
        raise own.place("tests").error('no tests are named. Add, say, tests = ["tests"].')
    axes = layers.within("axes")
    places = {name: table.place(name) for table in layers.tables for name in table.data}
    for table in (table for table in axes if "architecture" in table.data):
        places["architecture"] = table.place("architecture")
    suite = Suite(
        **given,
        place=places["tests"],
        digest=_digest(layers, given.get("waives", ())),
        tables_digest=_digest(layers, ()),
        architectures=read_architectures(axes[-1]) or read_architectures(axes[0]),
        rules=tuple(rules),
        places=places,
    )
    _check_axes(suite)
    return suite


def _digest(layers: Layers, waives: Iterable[ListedWaive]) -> str:
    said = [{k: v for k, v in table.data.items() if k not in ("suite", "slurm")} for table in layers.tables]
    said += [{one.id: (one.platform, one.keyword)} for one in waives]
    return hashlib.sha256(json.dumps(said, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _check_axes(suite: Suite) -> None:
    targets: dict[object, Axis] = {}
    for axis in suite.axes:
        if (first := targets.setdefault((axis.kind, axis.target), axis)) is not axis:
            raise axis.place.error(f"the axes {first.name!r} and {axis.name!r} both set {axis.target!r}.")
    multiplied = [axis for axis in suite.axes if axis.complete or axis in suite.process_axes]
    for axes, limit, what in (
        (suite.process_axes, limits.VARIANTS, "sets of processes"),
        (multiplied, limits.CELLS, "cells"),
    ):
        if (count := math.prod(len(axis.values) for axis in axes)) > limit:
            raise axes[-1].place.error(
                f"the axes multiply to {count:,} {what}, and the limit is {limit:,}. Split the suite."
            )
