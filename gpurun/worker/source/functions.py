"""A test's function and its helpers, each with its definition in the source."""

import ast
import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

import pytest

from ..files import paths
from ..patches.pytest_compat import OutcomeException
from . import code, syntax
from .code import Callee
from .sites import Site

DEFERRED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR  # a call runs none of it


class Definitions(NamedTuple):
    tree: ast.Module
    functions: dict[int, syntax.Definition]  # by their first line, which is that of any decorator


class Body(NamedTuple):
    """A test as it was written, under its decorators."""

    callee: Callee | None  # None if a decorator has thrown the function away
    path: str
    line: int
    name: str
    wrapped: bool

    @property
    def node(self) -> syntax.Definition:
        return definitions(self.path).functions[self.line]


def giving_up() -> contextlib.AbstractContextManager[None]:
    """Odd objects and generated code may cost a finding, and never a run."""
    return contextlib.suppress(Exception, OutcomeException)


@functools.lru_cache(maxsize=16)  # the trees of a whole suite would weigh on every worker
def definitions(path: str) -> Definitions:
    tree = syntax.parse(path)
    functions = (node for node in syntax.statements(tree, nested=True) if isinstance(node, syntax.FUNCTIONS))
    return Definitions(tree, {syntax.span(node)[0]: node for node in functions})


def definition(compiled: CodeType) -> syntax.Definition | None:
    node = definitions(compiled.co_filename).functions.get(compiled.co_firstlineno)
    return node if node and node.name == compiled.co_name else None


def function_named(site: Site, node: ast.AST) -> Callee | None:
    """The Python function that a name stands for, under any decorators that say what they wrap."""
    value = code.resolve(site, node) if isinstance(node, (ast.Name, ast.Attribute)) else None
    if type(value) not in (FunctionType, MethodType) or not (value := code.unwrapped(value)):
        return None
    owner = site.look_up(node.value) if isinstance(node, ast.Attribute) else None
    return _callee(value, owner)


def _callee(function: FunctionType, owner: object) -> Callee:
    takes_one = function.__code__.co_varnames[:1] in (("self",), ("cls",))
    return Callee(function, owner if takes_one and isinstance(owner, type) else None)


def helper_named(site: Site, node: ast.AST) -> Callee | None:
    """The same, if it is part of the tests and its source can be read."""
    callee = function_named(site, node)
    compiled = callee and callee.function.__code__
    return (
        callee
        if compiled and paths.belongs_to_the_tests(compiled.co_filename, site.path) and definition(compiled)
        else None
    )


def body_of(item: pytest.Item) -> Body | None:
    return _body_under(item.function, item) if isinstance(item, pytest.Function) else None


def written_function(item: pytest.Item | None) -> Callee | None:
    """The function that was written as the test. Unlike `body_of`, it looks under a decorator that gives an object."""
    if not isinstance(item, pytest.Function):
        return None
    with giving_up():
        if body := _body_under(inspect.unwrap(item.function, stop=lambda one: type(one) is FunctionType), item):
            return body.callee
    return None


def _body_under(outermost: Any, item: pytest.Function) -> Body | None:
    return _body(outermost, item.originalname, item.cls, str(item.path)) if type(outermost) is FunctionType else None


@functools.cache
def _body(outermost: Any, name: str, owner: type | None, path: str) -> Body | None:
    start = getattr(getattr(outermost, "hypothesis", None), "inner_test", outermost)
    function = _written_as(start, name) or _thrown_away(name, owner, path) or code.unwrapped(start)
    if isinstance(function, Body):
        return function
    if not function or not definition(compiled := function.__code__):
        return None
    callee = _callee(function, owner)
    return Body(callee, compiled.co_filename, compiled.co_firstlineno, compiled.co_name, function is not outermost)


def _written_as(outermost: Any, name: str) -> Any:
    """A decorator that makes several tests of one, such as `parameterized.expand`, adds to its name."""
    if outermost.__code__.co_name == name and "__wrapped__" not in vars(outermost):
        return outermost
    functions = [one for one in code.layers(outermost) if type(one) is FunctionType]
    named = (one for one in reversed(functions) if f"{name}_".startswith(f"{one.__code__.co_name}_"))
    return max(named, key=lambda one: len(one.__code__.co_name), default=None)


def _thrown_away(name: str, owner: type | None, path: str) -> Any:
    """A test that its decorator does not hold on to. It may still be in a registry, and is then given itself."""
    scope: ast.AST = definitions(path).tree
    for part in owner.__qualname__.split(".") if owner else ():
        scope = _last_named(scope, part) or ast.Pass()
    node = _last_named(scope, name)
    if not isinstance(node, syntax.FUNCTIONS) or not node.decorator_list:
        return None
    line = syntax.span(node)[0]
    alive = (
        one for one in code.functions_in(path) if (one.__code__.co_name, one.__code__.co_firstlineno) == (name, line)
    )
    return next(alive, Body(None, path, line, name, wrapped=True))


def _last_named(scope: ast.AST, name: str) -> ast.AST | None:
    return next((node for node in reversed(getattr(scope, "body", ())) if getattr(node, "name", None) == name), None)


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
