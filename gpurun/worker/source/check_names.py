"""What looks like a check, going by names alone."""

import ast
import functools
import re
from collections.abc import Iterable

from . import syntax

_WORD = re.compile(r"[A-Z]?[a-z]+")
_ASSERTING = re.compile(r"asserts?|raises|warns|deprecated")
_CHECKING = re.compile(r"(grad|gradgrad|op)?check|verify|compare|expect|validate")
_CHECKERS = ("check", "pytest_check", "expect", "should", "assert_that", "assertThat", "soft_assert")
_CHORE = re.compile(
    r"print|log|debug|info|warn(ing)?|collect|empty_cache|synchronize|close|cleanup|sleep|destroy_process_group|barrier"
)


@functools.cache
def asserts(name: str) -> bool:
    return any(_ASSERTING.fullmatch(word.lower()) for word in _WORD.findall(name))


@functools.cache
def checks(name: str) -> bool:
    """By whole words, so that `load_checkpoint` and `expected_shape` are none."""
    return asserts(name) or any(_CHECKING.fullmatch(word.lower()) for word in _WORD.findall(name))


def is_fluent(function: ast.AST) -> bool:
    """Whether what it is called on makes it a check, as in `check.equal` and `expect(x).to.equal`."""
    if not isinstance(function, ast.Attribute) or function.attr.startswith("set_"):
        return False
    owner = function.value.func if isinstance(function.value, ast.Call) else function.value
    name = syntax.last_name(owner)
    return name in _CHECKERS or (name, function.attr) == ("pytest", "assume") or is_fluent(owner)


def has_checks(nodes: Iterable[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Assert)
        or (isinstance(node, ast.Call) and (checks(syntax.called_name(node)) or is_fluent(node.func)))
        for node in syntax.walk(nodes)
    )


def is_chore(name: str) -> bool:
    return bool(_CHORE.fullmatch(name))


def does_work(statement: ast.AST) -> bool:
    return any(
        isinstance(node, (ast.Assert, ast.Raise, ast.Import, ast.ImportFrom))
        or (isinstance(node, ast.Call) and not is_chore(syntax.called_name(node)))
        for node in ast.walk(statement)
    )
