"""Finds the guards that code could still reach. When in doubt, it finds one."""

import ast
import dataclasses
import functools
import inspect
import linecache
import re
import sys
import unittest
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

import pytest

from ..files import paths
from ..process import loaded_modules
from ..source import code, syntax
from ..source.code import Callee
from ..source.sites import UNKNOWN, Site

_SKIPS = (pytest.skip, pytest.xfail, pytest.importorskip, pytest.skip.Exception, unittest.SkipTest)
_SKIPS += (unittest.TestCase.skipTest,)  # type: ignore[assignment]
_MAY_BE_ANY = ("getfixturevalue",)  # it may run any fixture, and so any guard
_MENTIONS_SKIPPING = re.compile(
    r"pytest\.(?:mark\.)?(?:skip|xfail|importorskip)|[sS]kipTest|getfixturevalue|from _?(?:pytest|unittest)\S* import"
    r"|TEST_SKIPS|import pytest as|^\s+(?:from|import) .*test",
    re.MULTILINE,
)


class Links(NamedTuple):
    guards: list[Site]
    callees: list[Callee]  # that may lead to more


_links: dict[Callee, Links] = {}
_within: dict[tuple[Callee, object], list[Site]] = {}
_ahead: dict[object, Site | None] = {}
_leads_to_a_skip: dict[str, bool] = {}


def within(callees: Iterable[Callee], besides: CodeType | None = None) -> list[Site]:
    """The guards that these functions could reach from their tops, other than through `besides`."""
    return [guard for callee in callees if _may_skip(callee) for guard in _within_one(callee, besides)]


def _within_one(first: Callee, besides: CodeType | None) -> list[Site]:
    if (first, besides) not in _within:
        found, seen, waiting = {}, {first}, [first]
        while waiting:
            if (callee := waiting.pop()).function.__code__ is besides:
                continue
            if callee not in _links:
                _links[callee] = links(site := callee.site, code.body(site))
            found.update({(guard.path, guard.line): guard for guard in _links[callee].guards})
            waiting += [one for one in _links[callee].callees if one not in seen]
            seen.update(_links[callee].callees)
        _within[first, besides] = list(found.values())
    return _within[first, besides]


def links(site: Site, statements: list[ast.AST]) -> Links:
    """The guards in these statements themselves, and the functions that they use."""
    found, parts_of_others = Links([], []), set[ast.AST]()
    for node, is_called in code.references(statements):
        name, value = (
            getattr(node, "attr", None) or getattr(node, "id", ""),
            code.resolve(site, node, _is_worth_importing),
        )
        if isinstance(node, ast.Attribute) and (value is not UNKNOWN or node in parts_of_others):
            parts_of_others.update([node.value] if not is_called or inspect.isfunction(value) else [])
        if node in parts_of_others or name in ("self", "cls"):
            continue
        inside = code.callees(value, _owner(site) if isinstance(node, ast.Attribute) else None)
        if _is_a_skip(value) or (is_called and not inside and _sounds_like_a_skip(name)):
            if not _follows_running_out_of_memory(guard := dataclasses.replace(site, line=node.lineno)):
                found.guards.append(guard)
        elif value is UNKNOWN and is_called:
            found.callees.extend(_skipping_namesakes(len(sys.modules)).get(name, ()))
        else:
            found.callees.extend(filter(_may_skip, inside))
    found.guards.extend(dataclasses.replace(site, line=call.lineno) for call in _exits_that_skip(statements))
    found.callees.extend(filter(_may_skip, _chosen_by_name(site, statements)))
    return found


def _exits_that_skip(statements: list[ast.AST]) -> Iterator[ast.Call]:
    """A child process tells its parent to skip by its exit code: `sys.exit(TEST_SKIPS["no_cuda"].exit_code)`."""
    calls = (node for node in syntax.walk(statements) if isinstance(node, ast.Call))
    exits = (call for call in calls if syntax.called_name(call) == "exit")
    return (call for call in exits if syntax.SKIP_WORDS.search(ast.unparse(call)))


def _chosen_by_name(site: Site, statements: list[ast.AST]) -> Iterator[Callee]:
    """As in `getattr(self, f"need_{backend}")` or `globals()[name]`."""
    for call in (node for node in syntax.walk(statements) if isinstance(node, ast.Call)):
        name = syntax.called_name(call)
        if name == "getattr" and call.args[1:] and not isinstance(call.args[1], ast.Constant):
            holder = code.resolve(site, call.args[0])
            owner = holder if inspect.isclass(holder) else None if inspect.ismodule(holder) else type(holder)
            scopes = [vars(base) for base in owner.__mro__] if owner else [vars(holder)]
        else:
            owner, scopes = None, [site.module] if name in ("globals", "eval") and not call.args[1:] else []
        for scope in (scope for scope in scopes if owner or _module_may_skip(scope)):
            members = (member for name, member in list(scope.items()) if not name.lower().startswith("test"))
            yield from (one for member in members if inspect.isfunction(member) for one in code.callees(member, owner))


def ahead(stack: Sequence[Site], outermost: int | None = None) -> Site | None:
    """A guard that the rest of a function on the stack could reach, or of one of the outermost few."""
    key = outermost, *((site.path, site.line, _owner(site), *map(_identity, site.local.values())) for site in stack)
    if key not in _ahead:
        _ahead[key] = next(_search_stack(stack, outermost), None)
    return _ahead[key]


def _identity(value: object) -> object:
    return value.__code__ if inspect.isfunction(value) else None


def _search_stack(stack: Sequence[Site], outermost: int | None) -> Iterator[Site]:
    for site, called in zip(stack[:outermost], [*stack[1:], None], strict=False):
        if site.module.get("__name__", "").partition(".")[0] not in code.FRAMEWORKS and _module_may_skip(site.module):
            steps = site.steps
            # The call in progress is the next frame's to answer for, unless a loop makes it again.
            now = links(site, [step.node for step in steps[:1]])
            later = links(site, syntax.rest(steps) + _on_the_way_out(steps))
            yield from now.guards + later.guards
            yield from within(now.callees, called.code if called else None) + within(later.callees)


def _on_the_way_out(steps: list[syntax.Step]) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for step in steps:
        if isinstance(step.parent, (ast.For, ast.While)):
            nodes += step.parent.body + step.parent.orelse
        elif isinstance(step.parent, ast.Try):
            nodes += [*(step.parent.handlers if step.block is step.parent.body else ()), *step.parent.finalbody]
    return nodes


def _owner(site: Site) -> type | None:
    """Subclasses share a test's code, and may each override the helper that it calls."""
    owner = site.local.get("self")
    return owner if owner is None or isinstance(owner, type) else type(owner)


def _is_a_skip(value: object) -> bool:
    function = value.__func__ if inspect.ismethod(value) else value
    return any(function is skip for skip in _SKIPS)


def _sounds_like_a_skip(name: str) -> bool:
    return name in _MAY_BE_ANY or syntax.SKIP_WORDS.search(name) is not None


def _follows_running_out_of_memory(guard: Site) -> bool:
    """Such a case has got past its guards, and has run as far as the GPU let it."""
    handler = syntax.handler(guard.steps)
    return bool(handler and handler.type and ast.unparse(handler.type).endswith("OutOfMemoryError"))


def _may_skip(callee: Callee) -> bool:
    return _module_may_skip(callee.function.__globals__)


def _module_may_skip(names: Mapping[str, Any]) -> bool:
    """Whether it mentions skipping, or uses a module that does. Most of a library does neither, and is never parsed."""
    first = names.get("__file__") or ""
    if first not in _leads_to_a_skip:
        seen, waiting, found = {first}, [names], False
        while waiting and not found:
            path = (module := waiting.pop()).get("__file__") or ""
            if _leads_to_a_skip.get(path) is not False and _is_searched(path):
                found = _leads_to_a_skip.get(path) or _mentions_skipping(path)
                used = {other.get("__file__") or "": other for other in _modules_used(module)}
                waiting += [other for its_path, other in used.items() if its_path not in seen]
                seen.update(used)
        _leads_to_a_skip.update({first: True} if found else dict.fromkeys(seen, False))
    return _leads_to_a_skip[first]


def _modules_used(names: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for value in list(names.values()):
        if inspect.isfunction(value):
            yield value.__globals__
        elif (
            module := value if inspect.ismodule(value) else inspect.isclass(value) and sys.modules.get(value.__module__)
        ):
            yield vars(module)


def _is_searched(path: object) -> bool:
    return isinstance(path, str) and path.endswith(".py") and "/pytest/" not in path and paths.may_hold_guards(path)


def _is_worth_importing(module: str) -> bool:
    path = code.source_of(module)
    return path is not None and _is_searched(path) and _mentions_skipping(path)


@functools.cache
def _mentions_skipping(path: str) -> bool:
    return _MENTIONS_SKIPPING.search("".join(linecache.getlines(path))) is not None


@functools.lru_cache(maxsize=1)  # until another module is loaded
def _skipping_namesakes(modules_loaded: int) -> dict[str, list[Callee]]:
    """For a call on an object that does not exist yet: the project's methods by name, where they may skip."""
    found: dict[str, list[Callee]] = {}
    for names in map(loaded_modules.namespace, list(sys.modules.values())):
        path = names.get("__file__")
        if isinstance(path, str) and path.endswith(".py") and paths.is_the_projects(path) and _mentions_skipping(path):
            classes = (value for value in list(names.values()) if issubclass(type(value), type))
            for owner in (owner for owner in classes if owner.__module__ == names["__name__"]):
                for name, method in vars(owner).items():
                    if not name.startswith("test") and inspect.isroutine(method):
                        found.setdefault(name, []).extend(code.callees(method, owner))
    return found
