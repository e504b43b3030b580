"""Sums up what a test does, whatever it is called and wherever it stands, so that a baseline can follow a rename."""

import ast
import functools
import hashlib
import re
from collections.abc import Iterator

import pytest

from ..source import bindings, functions, syntax
from ..source.functions import Body

# These say whether and with what a test runs, which a report shows case by case.
_SHOWN_BY_CASES = re.compile(r"\bmark\.|skip|xfail|^(static|class)method$", re.IGNORECASE)


def of(body: Body, item: pytest.Item) -> str:
    test = body.node
    own: list[ast.AST] = [node for node in test.body if not syntax.is_constant_alone(node)]
    own += (one for one in test.decorator_list if not _SHOWN_BY_CASES.search(ast.unparse(getattr(one, "func", one))))
    words = list(_words(own))
    words += _words(list(_settings(body, item, set(words))))
    return hashlib.blake2b(repr(words).encode(), digest_size=6).hexdigest()


def _words(nodes: list[ast.AST]) -> Iterator[str]:
    """`ast.dump` would take longer, and differs between versions of Python."""
    for node in syntax.walk(nodes):
        yield repr(node.value) if isinstance(node, ast.Constant) else syntax.last_name(node) or type(node).__name__


def _settings(body: Body, item: pytest.Item, words: set[str]) -> Iterator[ast.AST]:
    """One body makes different tests under different constants, or in different classes that inherit it."""
    scopes: list[ast.AST] = [functions.definitions(body.path).tree]
    if (owner := getattr(item, "cls", None)) and (written := _classes(str(item.path)).get(owner.__name__)):
        if body.node in written.body:
            scopes.append(written)
        else:
            yield from (node for node in written.body if not _is_test_or_docstring(node))
    for constants in map(_constants, scopes):
        yield from (constants[name] for name in sorted(words & constants.keys()))


@functools.lru_cache(maxsize=4)  # as few as will do, since each holds on to a tree
def _constants(scope: ast.AST) -> dict[str, ast.expr]:
    assignments = (node for node in syntax.statements(scope) if isinstance(node, (ast.Assign, ast.AnnAssign)))
    return {name: node.value for node in assignments if node.value for name in bindings.names([node], ast.Store)}


@functools.lru_cache(maxsize=1)
def _classes(path: str) -> dict[str, ast.ClassDef]:
    statements = syntax.statements(functions.definitions(path).tree, nested=True)
    return {node.name: node for node in statements if isinstance(node, ast.ClassDef)}


def _is_test_or_docstring(node: ast.stmt) -> bool:
    return getattr(node, "name", "").startswith("test") or syntax.is_constant_alone(node)
