"""What looks like a check, going by names alone."""

import ast
import functools
import re
from collections.abc import Iterable

from . import syntax

_WORD = re.compile(r"[A-Z]?[a-z]+")
_ASSERTING = re.compile(r"asserts?|raises|warns|deprecated")
_CHECKING = re.compile(r"(grad|gradgrad|op)?check|verify|compare|expect|validate")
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


def has_checks(nodes: Iterable[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Assert) or (isinstance(node, ast.Call) and checks(syntax.called_name(node)))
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
