"""Lifts one guard, in memory. The process is thrown away afterwards, so nothing is put back."""

from __future__ import annotations

import ast
import builtins
import functools
import gc
import os
import sys
import unittest
from collections.abc import Callable, Generator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

import pytest

from .. import imports, syntax
from ..job import Job, Lift
from ..recompile import nested, only_around, signature
from . import declared, guard_location, switches

_GATE = "__gpurun_gate__"


class _Gate:
    """Stands in the lifted guard's way, and tells when it is reached."""

    def __init__(self) -> None:
        self.reached = False
        self.listener: Callable[[], None] = lambda: None

    def __call__(self) -> bool:
        """Whether to skip after all. A helper may hold both this guard and one that waits to be asked for."""
        if switches.are_read(guard_location.callers()):
            return True
        self.reached = True
        self.listener()
        return False


_gate = _Gate()


def before_passing(action: Callable[[], None]) -> None:
    """For a guard that is met as its file is imported."""
    _gate.listener = action


def _compile_without(tree: ast.Module, path: str, line: int) -> CodeType:
    _put_behind_gate(tree, line)
    return compile(tree, path, "exec", dont_inherit=True)


def _is_lifted(code: CodeType) -> bool:
    return any(_GATE in inner.co_names for inner in nested(code))


def _put_behind_gate(tree: ast.Module, line: int) -> None:
    """Makes the guard `if gate(): guard`. Deleting it could change what closures hold."""
    setattr(builtins, _GATE, _gate)
    step = syntax.trail(tree, line)[0]
    assert isinstance(step.node, ast.stmt)
    gated = ast.If(ast.Call(ast.Name(_GATE, ast.Load()), [], []), [step.node], [])
    step.block[step.block.index(step.node)] = ast.fix_missing_locations(ast.copy_location(gated, step.node))


@functools.cache
def _functions_in(path: str) -> list[FunctionType]:
    return [one for one in gc.get_objects() if type(one) is FunctionType and one.__code__.co_filename == path]


def prepare(job: Job) -> None:
    """Does the slow part once in the template, instead of in each fork."""
    lift = job.settings.find(Lift)
    if lift and lift.form == "statement":
        syntax.tree(lift.path)
        _functions_in(lift.path)


def lift_on_import(lift: Lift) -> None:
    path, line = lift.path, lift.line
    if lift.form != "statement":
        return

    class LiftingLoader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            return _compile_without(syntax.parse(path), path, line)

    class LiftingFinder:
        def find_spec(self, name: str, where: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
            spec = imports.find_elsewhere(self, name, where)
            if spec and spec.origin and os.path.realpath(spec.origin) == os.path.realpath(path):
                spec.loader = LiftingLoader(name, path)
            return spec

    sys.meta_path.insert(0, LiftingFinder())


def _lift_statement(path: str, line: int) -> None:
    module = _compile_without(only_around(syntax.tree(path), line), path, line)
    lifted = {signature(code): code for code in nested(module) if _is_lifted(code)}
    for function in _functions_in(path):
        function.__code__ = lifted.get(signature(function.__code__), function.__code__)


def _lift_decorator(carrier: Any) -> None:
    """unittest flags a function, and also replaces it by a wrapper that raises SkipTest."""
    reason: Any = None

    def forward(*args: Any, **kwargs: Any) -> Any:
        return reason(*args, **kwargs)

    wrapper = unittest.skip("")(forward).__code__
    while carrier is not None:
        inner = getattr(carrier, "__wrapped__", None)
        if getattr(carrier, "__code__", None) is wrapper:
            carrier.__closure__[0].cell_contents = inner
            carrier.__code__, inner = forward.__code__, None
        carrier.__unittest_skip__ = False
        carrier = inner


class LiftedGuard:
    """The intervention of a challenge, as a pytest plugin."""

    def __init__(self, lift: Lift) -> None:
        self._form = lift.form
        if lift.form == "statement":
            _lift_statement(lift.path, lift.line)
            lift_on_import(lift)
        self.precedes_the_case = _gate.reached or lift.form != "statement"

    def on_reached(self, listener: Callable[[], None]) -> None:
        _gate.listener = listener

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None]:
        if self._form == "mark" and (firing := declared.firing_mark(item)):
            for holder in item.listchain():
                holder.own_markers[:] = [other for other in holder.own_markers if other is not firing.mark]
        elif self._form == "decorator":
            _lift_decorator(declared.decorated(item))
        yield
