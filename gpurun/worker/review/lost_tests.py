"""Tests that pytest does not see."""

import ast
import collections
import functools
import inspect
import re
import unittest
from collections.abc import Iterator

import pytest

from ..files import paths
from ..messages.results import Flaw
from ..source import check_names, functions, syntax

_FOR_OTHERS_TO_USE = re.compile(r"^_|Base|Mixin|MixIn|Abstract|Common|Template|Interface|Shared|Generic|Suite")


class LostTests:
    """Those of one file. It goes by pytest's rules, since a hook or `-k` may have removed a test on purpose."""

    def __init__(self, module: pytest.Module, collected_classes: set[object]) -> None:
        self._collector, self._collected = module, collected_classes
        self._path, self._tree = str(module.path), functions.definitions(str(module.path)).tree

    def __iter__(self) -> Iterator[Flaw]:
        return self._in_scope(self._tree, self._collector.obj, paths.shown(self._path))

    @functools.cached_property
    def _uses(self) -> dict[str, list[int]]:
        """The lines on which each name is read."""
        uses = collections.defaultdict(list)
        for node in ast.walk(self._tree):
            if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load):
                uses[syntax.last_name(node)].append(node.lineno)
        return uses

    def _is_test(self, node: ast.AST) -> bool:
        if isinstance(node, ast.ClassDef):
            return any(map(self._is_test, node.body))
        if not isinstance(node, syntax.FUNCTIONS) or not self._collector.funcnamefilter(node.name):
            return False
        return not any(
            re.search("fixture|property|setter|expand|overload", ast.unparse(one)) for one in node.decorator_list
        )

    def _flaw(self, node: syntax.Definition | ast.ClassDef, within: str, why: str) -> Flaw:
        message = f"`{node.name}` never runs, because {why}"
        return Flaw("never_collected", message, paths.shown(self._path), node.lineno, test=f"{within}::{node.name}")

    def _in_scope(self, scope: ast.Module | ast.ClassDef, live: object, within: str) -> Iterator[Flaw]:
        defined = [node for node in scope.body if isinstance(node, (*syntax.FUNCTIONS, ast.ClassDef))]
        last = {node.name: node for node in defined}
        for node in filter(self._is_test, defined):
            value = getattr(live, "__dict__", {}).get(node.name, ...)
            if (winner := last[node.name]) is not node:
                if not any(node.lineno < line <= winner.lineno for line in self._uses[node.name]):
                    yield self._flaw(node, within, f"line {winner.lineno} defines the same name. Rename one of them.")
            elif isinstance(node, ast.ClassDef):
                if inspect.isclass(value) and (why := self._why_passed_over(node, value)):
                    yield self._flaw(node, within, why)
                elif value in self._collected:
                    yield from self._in_scope(node, value, f"{within}::{node.name}")
            elif value is None and node.decorator_list and not any(n.startswith(f"{node.name}_") for n in vars(live)):
                yield self._flaw(node, within, "its decorator returns nothing.")
            else:
                yield from self._nested_in(node, f"{within}::{node.name}")

    def _nested_in(self, test: syntax.Definition, within: str) -> Iterator[Flaw]:
        for node in syntax.statements(test):
            if isinstance(node, syntax.FUNCTIONS) and self._is_test(node) and not self._is_used(node, test):
                yield self._flaw(
                    node, within, f"it is inside `{test.name}`, which never calls it. Move it out, or call it."
                )

    def _is_used(self, node: syntax.Definition, test: syntax.Definition) -> bool:
        if any("mark" not in ast.unparse(getattr(one, "func", one)) for one in node.decorator_list):
            return True  # the decorator may run or register it
        return any(line in syntax.span(test) for name in (node.name, "locals") for line in self._uses[name])

    def _why_passed_over(self, node: ast.ClassDef, live: type) -> str | None:
        if live in self._collected or hasattr(live, "__test__") or issubclass(live, unittest.TestCase):
            return None
        if type.__subclasses__(live) or inspect.isabstract(live) or node.decorator_list or self._uses[node.name]:
            return None
        if _FOR_OTHERS_TO_USE.search(node.name) or not check_names.has_checks(filter(self._is_test, node.body)):
            return None
        if not self._collector.classnamefilter(node.name):
            patterns = " or ".join(self._collector.config.getini("python_classes"))
            return f"pytest collects only classes named like {patterns}. Rename it."
        constructor = next(
            (name for name in ("__init__", "__new__") if getattr(live, name) is not getattr(object, name)), None
        )
        return constructor and f"pytest passes over a class that has `{constructor}`. Use `setup_method` or a fixture."
