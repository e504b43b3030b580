"""Reads matrix files into suites."""

import hashlib
import json
import math
import os
import re
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from gpurun.base import files, limits
from gpurun.base.errors import InputError, suggest
from gpurun.matrix import expression, rules, source, values
from gpurun.matrix.axes import Axis, read_architectures, read_axes
from gpurun.matrix.cluster import read_cluster
from gpurun.matrix.expression import Expression
from gpurun.matrix.suite import Matrix, Suite
from gpurun.matrix.table import Table

T = TypeVar("T")
D = TypeVar("D")

SUITE_KEYS = (
    *("tests", "name", "root", "tags", "pytest_args", "env", "python", "timeout", "challenge_timeout", "jobs"),
    *("gpus", "memory", "exclusive", "isolate", "launcher", "repeat", "fork", "preload", "adapters", "axes"),
    *(kind.value for kind in rules.RuleKind),
)
FILE_KEYS = (*SUITE_KEYS, "suite", "cover", "slurm")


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
    defaults = _Layers(top)
    shared = rules.read_rules(top)
    suites = [_Layers(top, table).suite(shared + rules.read_rules(table)) for table in tables]
    return Matrix(
        read.path,
        defaults.root,
        tuple(suites or [defaults.suite(shared)]),
        top.get("cover", defaults.entries, ()),
        read_cluster(top.table("slurm")) if "slurm" in top.data else None,
    )


class _Layers:
    """A suite's table over the file's defaults: tables merge, and anything else is replaced."""

    def __init__(self, *tables: Table) -> None:
        self.tables = tables
        self.file = tables[0].source.path
        self.root = self.file.parent.resolve()
        self.root = self.get("root", self.folder, self.root)

    def get(self, name: str, convert: Callable[[Any], T], default: D) -> T | D:
        value: T | D = default
        for table in self.tables:
            value = table.get(name, convert, value)
        return value

    def suite(self, its_rules: list[rules.Rule]) -> Suite:
        places = {name: table.place(name) for table in self.tables for name in table.data}
        tests = self.get("tests", self.entries, ())
        if not tests:
            raise self.tables[-1].place("tests").error('no tests are named. Add, say, tests = ["tests"].')
        axes = [table.table("axes") for table in self.tables]
        for table in (table for table in axes if "architecture" in table.data):
            places["architecture"] = table.place("architecture")
        env = [table.table("env") for table in self.tables]
        suite = Suite(
            name=self.get("name", values.text, self.file.stem).strip(),
            root=self.root,
            tests=tests,
            place=places["tests"],
            digest=self.digest(),
            tags=self.get("tags", values.texts, ()),
            pytest_args=self.get("pytest_args", self.arguments, ()),
            env={name: self.setting(table, name) for table in env for name in table.data},
            python=self.get("python", self.program, None),
            timeout=self.get("timeout", values.seconds, Suite.timeout),
            challenge_timeout=self.get("challenge_timeout", values.seconds, None),
            jobs=self.get("jobs", values.jobs, 1),
            gpus=self.get("gpus", _devices, None),
            memory_gb=self.get("memory", values.gigabytes, None),
            exclusive=self.get("exclusive", _condition, False),
            isolate=self.get("isolate", values.one_of("none", "file", "case"), "none"),
            launcher=self.get("launcher", self.arguments, ()),
            repeat=self.get("repeat", values.whole(1, limits.REPEAT), 1),
            fork=self.get("fork", values.flag, True),
            preload=self.get("preload", values.texts, ()),
            adapters=self.get("adapters", values.texts, ()),
            architectures=read_architectures(axes[-1]) or read_architectures(axes[0]),
            axes=tuple({name: axis for table in axes for name, axis in read_axes(table).items()}.values()),
            rules=tuple(its_rules),
            places=places,
        )
        _check_axes(suite)
        return suite

    def digest(self) -> str:
        said = [{k: v for k, v in table.data.items() if k not in ("suite", "slurm")} for table in self.tables]
        return hashlib.sha256(json.dumps(said, sort_keys=True, default=str).encode()).hexdigest()[:16]

    def expanded(self, value: Any, optional: str = "") -> str:
        def substitute(found: re.Match[str]) -> str:
            name, default = found.groups()
            if name == "root":
                return str(self.root)
            if name not in os.environ and default is None and name != optional:
                raise ValueError(f"${{{name}}} is not set. Set it, or give a default: ${{{name}:-value}}.")
            return os.environ.get(name) or default or ""

        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", substitute, values.word(value))

    def setting(self, table: Table, name: str) -> str:
        with table.blaming(name):
            # PYTHONPATH = "${root}/src:${PYTHONPATH}" extends a variable that need not be set.
            return self.expanded(table.data[name], optional=values.variable(name))

    def path(self, value: Any) -> str:
        return files.portable(self.expanded(values.text(value)))

    def folder(self, value: Any) -> Path:
        folder = (self.file.parent / self.path(value)).resolve()
        if not folder.is_dir():
            near = [one.name for one in folder.parent.glob("*") if one.is_dir()]
            raise ValueError(f"there is no folder {folder}. {suggest(folder.name, near)}")
        return folder

    def program(self, value: Any) -> str:
        path = self.path(value)
        return str(self.root / path) if "/" in path else path

    def entries(self, value: Any) -> tuple[str, ...]:
        """Paths, globs or node ids. Only the path of a node id is a path."""
        parts = [entry.partition("::") for entry in values.texts(value)]
        return tuple(dict.fromkeys(os.path.normpath(self.path(path)) + sep + rest for path, sep, rest in parts))

    def arguments(self, value: Any) -> tuple[str, ...]:
        return tuple(map(self.expanded, shlex.split(value) if isinstance(value, str) else values.several(value)))


def _devices(value: Any) -> int | Expression:
    if isinstance(value, str) and not value.strip().isdigit():
        return expression.parse(value)
    return values.whole(0, limits.GPUS)(value)


def _condition(value: Any) -> bool | Expression:
    return value if isinstance(value, bool) else expression.parse(value)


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
