"""Where names are given their values, and where they are read."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterable

from . import syntax


def names(nodes: Iterable[ast.AST], *uses: type[ast.expr_context]) -> list[str]:
    """The plain names that are used in any of these ways."""
    return [one.id for one in syntax.walk(nodes) if isinstance(one, ast.Name) and isinstance(one.ctx, uses)]


def of_import(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


@functools.cache
def within(scope: ast.AST, *, nested: bool = False) -> dict[str, list[ast.stmt]]:
    """The statements that assign or import each name. With `nested`, attributes and inner functions count too."""
    found: dict[str, list[ast.stmt]] = defaultdict(list)
    kinds = (ast.Name, ast.Attribute) if nested else ast.Name
    for statement in syntax.statements(scope, nested=nested):
        parts = (one for one in syntax.walk(syntax.own_expressions(statement)) if isinstance(one, kinds))
        stored = [syntax.last_name(one) for one in parts if isinstance(getattr(one, "ctx", None), ast.Store)]
        for name in map(of_import, statement.names) if isinstance(statement, ast.ImportFrom) else stored:
            found[name].append(statement)
    return dict(found)
