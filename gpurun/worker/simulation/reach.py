"""Finds the guards that code could still reach. When in doubt, it finds one."""

from __future__ import annotations

import ast
import dataclasses
import functools
import linecache
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType

from .. import paths, syntax
from ..guards.guard_location import UNKNOWN, Site
from . import code

# getfixturevalue may run any fixture, and so any guard.
_SKIPS = frozenset({"skip", "xfail", "importorskip", "skipTest", "SkipTest", "Skipped", "getfixturevalue"})
_DEPTH = 12
_within: dict[tuple[str, CodeType, object], list[Site]] = {}
_ahead: dict[object, Site | None] = {}


def ahead(stack: Sequence[Site]) -> Site | None:
    """A guard that the rest of a function on the stack could reach."""
    key = tuple((site.path, site.line, _owner(site)) for site in stack)
    if key not in _ahead:
        _ahead[key] = next(_search_stack(stack), None)
    return _ahead[key]


def _search_stack(stack: Sequence[Site]) -> Iterator[Site]:
    for site, called in zip(stack, [*stack[1:], None]):
        if site.module.get("__name__", "").partition(".")[0] not in code.FRAMEWORKS:
            steps = site.steps
            # The call in progress is the next frame's to answer for, unless a loop makes it again.
            yield from _search(site, [step.node for step in steps[:1]], 0, called.code if called else None)
            yield from _search(site, syntax.rest(steps) + _on_the_way_out(steps), 0)


def _on_the_way_out(steps: list[syntax.Step]) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for step in steps:
        if isinstance(step.parent, (ast.For, ast.While)):
            nodes += step.parent.body + step.parent.orelse
        elif isinstance(step.parent, ast.Try):
            nodes += [*(step.parent.handlers if step.block is step.parent.body else ()), *step.parent.finalbody]
    return nodes


def within(site: Site, depth: int = 0) -> list[Site]:
    """The guards that a function could reach, from its top."""
    key = site.path, site.code, _owner(site)
    if key not in _within and depth < _DEPTH:
        _within[key] = []  # for a function that calls itself
        _within[key] = list({(s.path, s.line): s for s in _search(site, code.body(site), depth)}.values())
    return _within.get(key, [])


def _owner(site: Site) -> object:
    """Subclasses share a test's code, and may each override the helper that it calls."""
    owner = site.local.get("self")
    return owner if isinstance(owner, type) else type(owner)


def _search(site: Site, statements: Iterable[ast.AST], depth: int, running: CodeType | None = None) -> Iterator[Site]:
    nodes = list(syntax.walk(statements))
    called = {
        node.func if isinstance(node, ast.Call) else node.exc
        for node in nodes
        if isinstance(node, (ast.Call, ast.Raise))
    }
    for node in nodes:
        if not isinstance(node, (ast.Name, ast.Attribute)) or not isinstance(node.ctx, ast.Load):
            continue
        name, value = getattr(node, "attr", None) or getattr(node, "id", ""), code.resolve(site, node)
        own_name = getattr(value, "__name__", None) if code.package_of(value) in ("_pytest", "unittest") else None
        if own_name in _SKIPS or (node in called and _sounds_like_a_skip(name) and not code.site_of(value)):
            yield dataclasses.replace(site, line=node.lineno)
        elif value is UNKNOWN:
            for namesake in _skipping_namesakes(len(sys.modules)).get(name, ()) if node in called else ():
                yield from within(namesake, depth + 1) if namesake.code is not running else ()
        elif callable(value) and (callee := code.site_of(value)) and callee.code is not running and _may_skip(callee):
            yield from within(callee, depth + 1)


def _sounds_like_a_skip(name: str) -> bool:
    return name in _SKIPS or syntax.SKIP_WORDS.search(name) is not None


def _may_skip(site: Site) -> bool:
    """Libraries are vast, and skip only from their testing helpers."""
    return paths.is_the_projects(site.path) or "test" in paths.shown(site.path).lower()


@functools.lru_cache(maxsize=1)  # until another module is loaded
def _skipping_namesakes(modules_loaded: int) -> dict[str, list[Site]]:
    """For a call on an object that does not exist yet: the project's methods by name, where they may skip."""
    found: dict[str, list[Site]] = {}
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and path.endswith(".py") and paths.is_the_projects(path) and _mentions_skipping(path):
            for owner in (value for value in list(vars(module).values()) if issubclass(type(value), type)):
                for name, method in vars(owner).items():
                    if not name.startswith("test") and (site := code.site_of(method, owner)):
                        found.setdefault(name, []).append(site)
    return found


@functools.cache
def _mentions_skipping(path: str) -> bool:
    text = "".join(linecache.getlines(path))
    return "pytest" in text or "unittest" in text
