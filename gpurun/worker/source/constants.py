"""Works out a condition before its function runs, where the values that it reads are certain."""

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
from collections.abc import Mapping
from types import CodeType
from typing import Any

import pytest

from ..patches.pytest_compat import OutcomeException
from . import bindings, code, syntax
from .sites import UNKNOWN, Site

_PURE = frozenset({"len", "min", "max", "abs", "isinstance", "str", "int", "bool", "startswith", "endswith", "lower"})


def is_immutable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(is_immutable, value))
    return value is None or isinstance(value, (str, int, float, enum.Enum, type)) or type(value).__name__ == "dtype"


def never_reassigned(site: Site, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that hold their value all through it."""
    assigned = _assigned(tuple(code.body(site)))
    return {name: value for name, value in values.items() if name not in assigned and is_immutable(value)}


@functools.cache
def _assigned(statements: tuple[ast.AST, ...]) -> frozenset[str]:
    parameters = (node.arg for node in syntax.walk(statements) if isinstance(node, ast.arg))
    return frozenset([*bindings.names(statements, ast.Store, ast.Del), *parameters])


def truth(site: Site, test: ast.expr, known: Mapping[str, Any], *, calling: bool = False) -> bool | None:
    """None if it cannot be told. With `calling`, the functions that the condition names are really called."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = truth(site, test.operand, known, calling=calling)
        return None if inner is None else not inner
    if isinstance(test, ast.BoolOp):
        decisive, parts = isinstance(test.op, ast.Or), []
        for part in test.values:
            parts.append(truth(site, part, known, calling=calling))
            if parts[-1] is decisive:
                return decisive
        return None if None in parts else not decisive
    found = value(site, test, known, calling=calling)
    return bool(found) if found is not UNKNOWN and is_immutable(found) else None


def certain_skip(site: Site, arguments: Mapping[str, Any]) -> tuple[Site, str] | None:
    """The skip that a function comes to by its arguments alone, before it has done anything, and its message."""
    known = {name: one for name, one in arguments.items() if is_immutable(one)}
    ahead = code.body(site)
    while ahead:
        node, *ahead = ahead
        if isinstance(node, ast.If) and (holds := truth(site, node.test, known)) is not None:
            ahead = [*(node.body if holds else node.orelse), *ahead]
        elif isinstance(node, ast.Assign) and (bound := _bound_by(node, value(site, node.value, known))):
            known.update(bound)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            given = [value(site, one, known) for one in (*call.args, *(keyword.value for keyword in call.keywords))]
            skips = code.resolve(site, call.func) is pytest.skip and [type(one) for one in given] == [str]
            return (dataclasses.replace(site, line=call.lineno, local=known), given[0]) if skips else None
        elif not syntax.is_constant_alone(node):
            break
    return None


def _bound_by(node: ast.Assign, found: Any) -> dict[str, Any] | None:
    target, *others = node.targets
    names, values = (target.elts, found) if isinstance(target, ast.Tuple) else ([target], (found,))
    if others or not is_immutable(found) or not isinstance(values, tuple) or len(names) != len(values):
        return None
    bound = {name.id: one for name, one in zip(names, values, strict=False) if isinstance(name, ast.Name)}
    return bound if len(bound) == len(names) else None


def value(site: Site, node: ast.expr, known: Mapping[str, Any], *, calling: bool = False) -> Any:
    compiled, names, is_pure = _compiled(node, site.path)
    if (is_pure or calling) and all(name in known or _is_constant(site, name) for name in names):
        try:
            return eval(compiled, dict(site.module) if calling else _constants(site, names), dict(known))
        except (Exception, OutcomeException):
            pass
    return UNKNOWN


@functools.cache
def _compiled(node: ast.expr, path: str) -> tuple[CodeType, frozenset[str], bool]:
    nodes = list(ast.walk(node))
    is_pure = all(syntax.called_name(one) in _PURE for one in nodes if isinstance(one, ast.Call))
    if any(isinstance(one, (ast.Await, ast.Yield, ast.YieldFrom, ast.Starred)) for one in nodes):
        return compile("None", path, "eval"), frozenset({""}), False  # no name is ever that
    names = frozenset(one.id for one in nodes if isinstance(one, ast.Name))
    return compile(ast.fix_missing_locations(ast.Expression(node)), path, "eval"), names, is_pure


def _is_constant(site: Site, name: str) -> bool:
    """Anything else in a module may be changed by a fixture, or by the test's own first lines."""
    if name in site.code.co_varnames + site.code.co_cellvars + site.code.co_freevars:
        return False
    if name not in site.module:
        return hasattr(builtins, name)
    found = site.module[name]
    return inspect.ismodule(found) or callable(found) or (name.isupper() and is_immutable(found))


def _constants(site: Site, names: frozenset[str]) -> dict[str, Any]:
    return {name: site.module[name] for name in names if name in site.module}
