"""Lifts one guard, in memory. The process is thrown away afterwards, so nothing is put back."""

import ast
import builtins
import copy
import functools
import linecache
import os
import sys
import unittest
from collections.abc import Callable, Generator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FunctionType
from typing import Any, TypeVar

import pytest

from ..messages.evidence import Form
from ..patches import imports, pytest_compat
from ..patches.bytecode import nested, signature
from ..source import functions, sites, syntax
from ..source.code import functions_in
from . import declared, decorators, switches

_GATE = "__gpurun_gate__"
Scope = TypeVar("Scope", ast.Module, ast.ClassDef)


class _Gate:
    """Stands in the lifted guard's way, and tells when it is reached."""

    def __init__(self) -> None:
        self.reached = False
        self.listener: Callable[[], object] = lambda: None
        self.is_anothers: Callable[[], bool] = lambda: False

    def __call__(self) -> bool:
        """Whether to skip after all. A helper may hold both this guard and one that waits to be asked for."""
        if switches.are_read(sites.callers()) or self.is_anothers():
            return True
        self.reached = True
        self.listener()
        return False


_gate = _Gate()


def before_passing(action: Callable[[], object]) -> None:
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


def prepare(form: Form, path: str) -> None:
    """Does once, for all forks, what takes longer the larger the file is."""
    functions.definitions(path)
    _imports(syntax.tree(path))
    if form == "statement":
        _by_signature(path)


@functools.cache
def _by_signature(path: str) -> dict[object, list[FunctionType]]:
    found: dict[object, list[FunctionType]] = {}
    for function in functions_in(path):
        found.setdefault(signature(function.__code__), []).append(function)
    return found


def lift_on_import(form: Form, path: str, line: int) -> None:
    declared.lifted_class = (path, line) if form == "class" else None
    if form != "statement":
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
    module = _compile_without(_narrowed(syntax.tree(path), line), path, line)
    for code in filter(_is_lifted, nested(module)):
        for function in _by_signature(path).get(signature(code), ()):
            function.__code__ = code


def _narrowed(tree: ast.Module, line: int) -> ast.Module:
    """A copy with only what holds the line. Imports stay, since a call on an imported name compiles differently."""
    narrow = _only_around(tree, line)
    narrow.body[:0] = _imports(tree)
    return narrow


@functools.lru_cache(maxsize=16)
def _imports(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in syntax.statements(tree) if isinstance(node, (ast.Import, ast.ImportFrom))]


def _only_around(scope: Scope, line: int) -> Scope:
    narrow = copy.copy(scope)
    narrow.body = []
    for node in syntax.on_line(scope.body, line):
        if isinstance(node, ast.ClassDef) and syntax.on_line(node.body, line):
            narrow.body.append(_only_around(node, line))
        else:
            narrow.body.append(copy.deepcopy(node))
    return narrow


def _quote(path: str, first: int, line: int) -> str | None:
    """Most lifted cases fail, and pytest would parse the whole file anew for the traceback of each."""
    if first > line or not (steps := syntax.trail(functions.definitions(path).tree, line)):
        return None
    last = line if any(syntax.blocks(steps[0].node)) else syntax.span(steps[0].node)[-1]
    return "".join(linecache.getlines(path)[first - 1 : last]).rstrip()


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
    """A pytest plugin."""

    use: int | None = None  # the line of the only decorator for which it is lifted

    def __init__(self, form: Form, path: str, line: int) -> None:
        self._form = form
        pytest_compat.quote_tracebacks_with(_quote)
        if form == "statement":
            _lift_statement(path, line)
            lift_on_import(form, path, line)
        self.precedes_the_case = _gate.reached or form != "statement"

    def on_reached(self, listener: Callable[[], None]) -> None:
        _gate.listener = listener

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None]:
        if self.use:
            _gate.is_anothers = functools.partial(decorators.is_in_another, self.use, item)
        if self._form == "mark" and (firing := declared.firing_mark(item)):
            for holder in item.listchain():
                holder.own_markers[:] = [other for other in holder.own_markers if other is not firing.mark]
        elif self._form == "decorator":
            _lift_decorator(declared.decorated(item))
        yield
