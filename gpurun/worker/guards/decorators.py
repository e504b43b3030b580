"""Finds the use of a shared decorator that put a guard on a test. That line is the test's own, and the one to fix."""

import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import pytest

from ..files import paths
from ..patches.bytecode import nested, place
from ..source import code, functions, sites, syntax
from ..source.code import Callee
from ..source.sites import UNKNOWN, Site

_DEPTH = 3  # of decorators that are made by other decorators
_MESSAGES = ("reason", "msg", "message")


@dataclass(frozen=True, eq=False)
class Use:
    site: Site
    node: ast.expr

    @functools.cached_property
    def makers(self) -> list[Callee]:
        """The decorator, and the functions that it leaves the work to."""
        found = code.callees(code.resolve(self.site, getattr(self.node, "func", self.node)))
        level = found
        for _ in range(_DEPTH):
            level = [
                one
                for one in dict.fromkeys(other for callee in level for other in _used_by(callee))
                if one not in found
            ]
            found = found + level
        return found

    @functools.cached_property
    def places(self) -> set[object]:
        """Of all the code that is written in those."""
        return {place(inner) for maker in self.makers for inner in nested(maker.function.__code__)}

    @functools.cached_property
    def arguments(self) -> dict[str, ast.expr]:
        """By the decorator's names for them."""
        if not isinstance(self.node, ast.Call):
            return {}
        named = {keyword.arg: keyword.value for keyword in self.node.keywords if keyword.arg}
        names: Sequence[str] = ()
        with contextlib.suppress(TypeError, ValueError):
            names = list(inspect.signature(code.resolve(self.site, self.node.func)).parameters)
        return dict(zip(names, self.node.args, strict=False)) | named

    @property
    def decided(self) -> list[ast.expr]:
        """The arguments that were worked out on this line, and so may have asked for something there."""
        given = (node for name, node in self.arguments.items() if name not in _MESSAGES)
        return [node for node in given if not isinstance(node, (ast.Lambda, ast.Constant, ast.JoinedStr))]

    def accounts_for(self, value: object) -> bool:
        """Whether something that a wrapper holds came from here."""
        if type(value) is FunctionType:
            made = value.__code__
            is_written_here = made.co_filename == self.site.path and made.co_firstlineno in syntax.span(self.node)
            if place(made) in self.places or (is_written_here and made.co_name == "<lambda>"):
                return True
        given = [*map(self.site.look_up, self.arguments.values())]
        given += [held for maker in self.makers[:1] for held in maker.site.local.values()]
        return value is not UNKNOWN and any(
            one is value or (type(one) is type(value) in (str, int, tuple) and repr(one) == repr(value))
            for one in given
        )


def of_wrapper(stack: Sequence[Site], item: pytest.Item | None) -> Use | None:
    """A decorator that has its own condition, and is given nothing, is a single guard wherever it is used."""
    found = around(stack, item)
    return found[0] if found and (found[0].arguments or _is_told(found[1])) else None


def around(stack: Sequence[Site], item: pytest.Item | None) -> tuple[Use, Site] | None:
    """For a guard that was met outside the test's body, the use and its wrapper. `stack` is outermost first."""
    wrappers = [site for site in stack if site.code.co_freevars]
    written = functions.written_function(item) if wrappers else None
    if not written or any(place(site.code) == place(written.function.__code__) for site in stack):
        return None
    guard = next(
        (one for one in reversed(stack) if syntax.condition(one.steps) or syntax.handler(one.steps)), stack[-1]
    )
    uses = _uses(written.function, getattr(item, "cls", None))
    for wrapper in reversed(wrappers):
        if possible := [use for use in uses if {place(wrapper.code), place(guard.code)} <= use.places]:
            return _likeliest(possible, wrapper, [site.code for site in wrappers].count(wrapper.code) - 1), wrapper
    return None


def is_in_another(line: int, item: pytest.Item) -> bool:
    """Whether the running wrapper is that of some other use than the one on this line."""
    found = around(list(sites.callers())[::-1], item)
    return not found or found[0].site.line != line


def of_declaration(stack: Sequence[Site]) -> Use | None:
    """For a mark or one of unittest's decorators that a function has made. `stack` is nearest first."""
    if not stack[1:] or not isinstance(next((step.node for step in stack[0].steps), None), ast.Return):
        return None
    use = next(filter(None, map(_use_at, stack[1:])), None)
    return use if use and use.arguments and place(stack[0].code) in use.places else None


def _likeliest(possible: list[Use], wrapper: Site, passed: int) -> Use:
    """Of several on one test, going by what the wrapper holds, and then by how many like it have let the case pass."""
    held = [wrapper.local.get(name, UNKNOWN) for name in wrapper.code.co_freevars]
    held = [one for one in held if type(one) is not FunctionType or "__wrapped__" not in vars(one)]  # not the test
    held += [inner for one in held if type(one) is FunctionType for inner in Callee(one).site.local.values()]
    return max(possible, key=lambda use: (sum(map(use.accounts_for, held)), possible.index(use) == passed))


def _is_told(wrapper: Site) -> bool:
    """Whether it was handed its condition."""
    test = syntax.condition(syntax.around_the_choice(wrapper.steps))
    return test is not None and any(getattr(node, "id", None) in wrapper.code.co_freevars for node in ast.walk(test))


def _use_at(site: Site) -> Use | None:
    written = (one for step in site.steps[:1] for one in getattr(step.node, "decorator_list", ()))
    return next((Use(site, one) for one in written if site.line in syntax.span(one)), None)


@functools.cache
def _uses(test: FunctionType, owner: type | None) -> list[Use]:
    """Outermost first."""
    found = []
    for base in owner.__mro__ if owner else ():
        names = getattr(sys.modules.get(base.__module__), "__dict__", {})
        if (path := names.get("__file__")) and paths.may_hold_guards(path) and not paths.is_machinery(path):
            classes = (
                node for node in syntax.statements(syntax.tree(path), nested=True) if isinstance(node, ast.ClassDef)
            )
            found += [use for node in classes if node.name == base.__name__ for use in _on(node, path, names)]
    path = test.__code__.co_filename
    steps = syntax.trail_at(path, test.__code__.co_firstlineno)
    return found + [use for step in steps[:1] for use in _on(step.node, path, test.__globals__)]


def _on(definition: ast.AST, path: str, names: Any) -> Iterator[Use]:
    module = compile("", path, "exec")
    return (Use(Site(module, one.lineno, names, names), one) for one in getattr(definition, "decorator_list", ()))


@functools.cache
def _used_by(callee: Callee) -> list[Callee]:
    if not paths.may_hold_guards((site := callee.site).path):
        return []
    called = (node for node, is_called in code.references(code.body(site)) if is_called)
    return [one for node in called for one in code.callees(code.resolve(site, node))]
