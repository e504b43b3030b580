"""Which guards lie in a case's way, known before it starts. With none, it need not start at all."""

import ast
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from ..patches import pytest_compat
from ..source import bindings, check_names, code, constants, functions, syntax
from ..source.sites import Site
from . import reach

_HOOKS = ("pytest_runtest_protocol", "pytest_runtest_setup", "pytest_runtest_call", "pytest_pyfunc_call")
_CLASS_SET_UP = ("setUp", "setUpClass", "asyncSetUp", "setup", "setup_method", "setup_class", "run", "__call__")
_MODULE_SET_UP = ("setUpModule", "setup_module", "setup_function")


@dataclass(frozen=True)
class _SkipSource:
    """A place in the test's own body from which a skip may come."""

    guards: tuple[Site, ...]
    statement: ast.AST  # of the body's own, at its top level
    conditions: tuple[ast.expr, ...] = ()  # that must all hold on the way there


class Outlook:
    """That of one test function. Its cases differ only in their parameters."""

    def __init__(self, item: pytest.Item, *, returns_are_guards: bool) -> None:
        owner = getattr(item, "cls", None)
        layers = code.callees(getattr(item, "function", None), owner)
        self.body = functions.written_function(item) or (layers[-1] if layers else None)
        self.site = self.body.site if self.body else None
        self.fixtures = [
            one for fixture in pytest_compat.fixtures_of(item).values() for one in code.callees(fixture.func, owner)
        ]
        set_up = [getattr(owner, name, None) for name in _CLASS_SET_UP if owner]
        set_up += [getattr(getattr(item, "module", None), name, None) for name in _MODULE_SET_UP]
        around = [*layers, *self.fixtures, *(one for function in set_up for one in code.callees(function, owner))]
        self.before_the_body = [*_in_hooks(item), *reach.within(around, self.site.code if self.site else None)]
        self.returns = {node.lineno for node in self._early_returns()} if returns_are_guards else set()
        self._stops = list(self._find_stops()) if self.site else []

    @functools.cached_property
    def guards(self) -> list[Site]:
        return [*self.before_the_body, *(guard for stop in self._stops for guard in stop.guards)]

    def last_statement(self, arguments: Mapping[str, Any], certain: Mapping[str, Any]) -> ast.AST | None:
        """The last of the body from which a skip may come. `certain` has the arguments that are given directly."""
        if not self.site:
            return None
        stops = self._stops + self._through(arguments)
        known = constants.never_reassigned(self.site, certain) if stops else {}
        open_stops = (
            stop
            for stop in stops
            if all(constants.truth(self.site, test, known) is not False for test in stop.conditions)
        )
        return max((stop.statement for stop in open_stops), key=lambda node: syntax.span(node).stop, default=None)

    def _find_stops(self) -> Iterator[_SkipSource]:
        assert self.site
        site, carriers = self.site, dict[str, tuple[Site, ...]]()
        for top in code.body(site):
            for node, conditions in _simple_parts(top, ()):
                own, callees = reach.links(site, [node])
                guards = (*own, *reach.within(callees, site.code))
                if isinstance(node, ast.Return) and node.lineno in self.returns:
                    guards += (dataclasses.replace(site, line=node.lineno),)
                carried = tuple(
                    guard for name in set(bindings.names([node], ast.Load)) for guard in carriers.get(name, ())
                )
                if guards or carried:
                    yield _SkipSource(guards + carried, top, conditions)
                    if carried or not _only_calls(node):  # what it binds may be the guard itself, to be called later
                        carriers.update(dict.fromkeys(_bound(node), guards + carried))

    def _through(self, arguments: Mapping[str, Any]) -> list[_SkipSource]:
        """A parameter or a fixture may hand the test a function that skips. From there it can go anywhere."""
        assert self.site
        given = (
            one for value in arguments.values() if not constants.is_immutable(value) for one in code.callees(value)
        )
        guards, statements = tuple(reach.within(given, self.site.code)), code.body(self.site)
        return [_SkipSource(guards, statements[-1])] if guards and statements else []

    def _early_returns(self) -> Iterator[ast.Return]:
        """Those that leave the test before it has checked anything, with work still to come."""
        statements = code.body(self.site) if self.site else []
        for node, conditions in (part for top in statements for part in _simple_parts(top, ())):
            if isinstance(node, ast.stmt) and check_names.has_checks([node]):
                return
            if (
                isinstance(node, ast.Return)
                and conditions
                and (node.value is None or ast.unparse(node.value) == "None")
            ):
                assert self.site
                steps = syntax.trail_at(self.site.path, node.lineno)
                if not any(map(check_names.does_work, steps[0].earlier)):
                    yield node


def _in_hooks(item: pytest.Item) -> list[Site]:
    """A hook that turns the test's own error into a skip has let the test run."""
    implementations = (one for hook in _HOOKS for one in getattr(item.ihook, hook).get_hookimpls())
    guards = reach.within(callee for one in implementations for callee in code.callees(one.function))
    return [guard for guard in guards if not syntax.handler(guard.steps)]


def _simple_parts(node: ast.AST, conditions: tuple[ast.expr, ...]) -> Iterator[tuple[ast.AST, tuple[ast.expr, ...]]]:
    """A statement's pieces in order, each with the conditions of the `if`s around it."""
    if isinstance(node, ast.If):
        yield node.test, conditions
        for block, test in ((node.body, node.test), (node.orelse, syntax.negated(node.test))):
            yield from (part for inner in block for part in _simple_parts(inner, (*conditions, test)))
    else:
        yield node, conditions


def _bound(node: ast.AST) -> list[str]:
    defined = (one.name for one in ast.walk(node) if isinstance(one, (*syntax.FUNCTIONS, ast.ClassDef)))
    return [*bindings.names([node], ast.Store), *defined]


def _only_calls(node: ast.AST) -> bool:
    """As in `library = importorskip("library")`, where the guard has acted by the time that the name is bound."""
    call = getattr(node, "value", None)
    if not isinstance(call, ast.Call) or isinstance(call.func, ast.Subscript):
        return False
    return syntax.called_name(call) not in ("partial", "get", "getattr", "pop")
