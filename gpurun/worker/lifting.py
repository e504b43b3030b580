"""Lifts one guard, in memory. The process is thrown away afterwards, so nothing is put back."""

from __future__ import annotations

import ast
import builtins
import contextlib
import dis
import functools
import gc
import os
import sys
import unittest
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FrameType, FunctionType
from typing import Any

import pytest

from . import declared, imports, liftable, syntax
from .messages import Guard, Job, Result
from .observer import Witness

_GATE = "__gpurun_gate__"
_BRANCHES = (ast.If, ast.For, ast.While)
_lines_run: list[int | None] = []  # of the test's body, with None where the lifted guard was reached


def _gate() -> bool:
    _lines_run.append(None)
    return False


@functools.cache
def _compile_without(path: str, line: int) -> CodeType:
    """The file with its guard behind `if gate():`. Deleting it could change what closures hold."""
    setattr(builtins, _GATE, _gate)
    tree = syntax.parse(path)
    step = syntax.trail(tree, line)[0]
    assert isinstance(step.node, ast.stmt)
    gated = ast.If(ast.Call(ast.Name(_GATE, ast.Load()), [], []), [step.node], [])
    step.block[step.block.index(step.node)] = ast.fix_missing_locations(ast.copy_location(gated, step.node))
    return compile(tree, path, "exec", dont_inherit=True)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _functions_in(path: str) -> list[FunctionType]:
    gc.unfreeze()
    return [one for one in gc.get_objects() if type(one) is FunctionType and one.__code__.co_filename == path]


def prepare(job: Job) -> None:
    """Does the slow part once in the template, instead of in each fork."""
    guard = job.lift
    if guard and guard.form == "statement" and guard.path and guard.line:
        _compile_without(guard.path, guard.line)
        _functions_in(guard.path)


def lift_on_import(guard: Guard) -> None:
    path, line = guard.path or "", guard.line or 0
    if guard.form != "statement" or not path or not line:
        return

    class Loader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            return _compile_without(path, line)

    class Finder:
        def find_spec(self, name: str, where: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
            spec = imports.find_elsewhere(self, name, where)
            if spec and spec.origin and os.path.realpath(spec.origin) == os.path.realpath(path):
                spec.loader = Loader(name, path)
            return spec

    sys.meta_path.insert(0, Finder())


def _lift_statement(path: str, line: int) -> None:
    module = _compile_without(path, line)
    holders = [code for code in _nested(module) if any(_GATE in inner.co_names for inner in _nested(code))]
    lifted = {_signature(code): code for code in holders}
    for function in _functions_in(path):
        function.__code__ = lifted.get(_signature(function.__code__), function.__code__)


def _signature(code: CodeType) -> object:
    """More than the place, since hypothesis gives its wrappers that of the test."""
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_argcount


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


class Challenge(Witness):
    """Lifts the guard, and doubts a pass in which the test checked nothing."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        if guard.form == "statement" and guard.path and guard.line:
            _lift_statement(guard.path, guard.line)
            lift_on_import(guard)
        self._at_import = None in _lines_run

    def start(self, item: pytest.Item) -> None:
        _lines_run[:] = [None] if self._at_import or self._guard.form != "statement" else []
        if self._guard.form == "mark" and (firing := declared.firing_mark(item)):
            mark, _ = firing
            for holder in item.listchain():
                holder.own_markers[:] = [other for other in holder.own_markers if other is not mark]
        elif self._guard.form == "decorator":
            _lift_decorator(declared.decorated(item))

    @contextlib.contextmanager
    def calling(self, item: pytest.Item) -> Iterator[None]:
        body = liftable.test_code(item)

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if frame.f_code is not body:
                return None
            _lines_run.append(frame.f_lineno)
            return trace

        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(None)

    def amend(self, item: pytest.Item, result: Result) -> None:
        if result.outcome not in ("passed", "xpassed"):
            return
        if None not in _lines_run:
            result.doubt = "run alone, it does not reach the guard"
        elif (body := liftable.test_code(item)) and not _checked_something(body):
            result.doubt = "without the guard, it reaches none of its checks"


def _checked_something(body: CodeType) -> bool:
    """Whether the body went on past the guard, and reached one of the checks that it has there."""
    at = _lines_run.index(None)
    guard_line = next(filter(None, reversed(_lines_run[:at])), 0)  # 0 if it came before the body
    run = {line for line in (guard_line, *_lines_run[at:]) if line}
    entered = bool(run)
    steps = syntax.trail_at(body.co_filename, body.co_firstlineno)
    statements = getattr(steps[0].node, "body", []) if steps else []
    checks = {getattr(node, "lineno", 0) for node in syntax.walk(statements) if liftable.is_check(node)}
    checks &= {line for _, line in dis.findlinestarts(body)}  # not those of nested functions
    # That the line of `if ok: assert x` ran does not show that its check did.
    run -= {node.lineno for node in syntax.walk(statements) if isinstance(node, _BRANCHES) and _is_one_line(node)}
    return bool(run & checks) or (entered and all(line <= guard_line for line in checks))


def _is_one_line(branch: ast.If | ast.For | ast.While) -> bool:
    return branch.body[0].lineno == branch.lineno
