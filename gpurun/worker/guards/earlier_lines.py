"""Finds the earlier lines that set what a guard reads, since the bug is often there."""

import ast
from collections.abc import Iterator

from ..source import bindings, syntax

_ASSIGNS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_MOST = 3  # statements
_LINES_OF_EACH = 3


def lines(path: str, line: int, condition: ast.expr) -> list[int]:
    """Those of the guard's own function, or of its module for a guard outside any function."""
    steps = syntax.trail_at(path, line)
    assignments = bindings.within(steps[-1].parent)
    found: list[ast.stmt] = []
    readers: list[ast.expr | ast.stmt] = [condition]
    for reader in readers:  # which grows, as each statement reads names of its own
        for name in bindings.names([reader], ast.Load):
            earlier = [
                node for node in assignments.get(name, ()) if isinstance(node, _ASSIGNS) and node.lineno < reader.lineno
            ]
            for node in earlier[-2:]:  # there may be one in each branch of an `if`
                if node not in found and len(found) < _MOST:
                    found.append(node)
                    readers.append(node)
    own = {number for node in found for number in syntax.span(node)[:_LINES_OF_EACH]}
    return sorted(own.union(*(_headers(path, node) for node in found)))


def _headers(path: str, node: ast.stmt) -> Iterator[int]:
    """The lines that open the blocks around a statement. Without them, it would seem always to run."""
    for step in syntax.trail_at(path, node.lineno)[:-1]:
        yield syntax.span(step.parent)[0]
        if isinstance(step.parent, ast.If) and step.block is step.parent.orelse:
            yield from range(syntax.span(step.parent.body[-1]).stop, syntax.span(step.block[0]).start)
