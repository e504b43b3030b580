"""Which of its arguments a kernel may write, going by its source."""

import ast
import functools
import re
from typing import Any

from ..source import bindings, syntax

_WRITES = re.compile(r"store|atomic_|scatter|descriptor")


@functools.cache
def of(kernel: Any) -> set[str]:
    """All from which a pointer is worked out that it stores to, or hands to another of the project's functions."""
    nodes = list(ast.walk(kernel.parse()))
    found: set[str] = set()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if _WRITES.search(syntax.called_name(call)):
            found |= _pointers([call.func, *call.args[:1], *(one.value for one in call.keywords[:1] if not call.args)])
        elif isinstance(call.func, ast.Name) and _may_write(kernel.fn.__globals__.get(call.func.id)):
            found |= _pointers([*call.args, *call.keywords])
    assignments = [
        node for node in nodes if isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)) and node.value
    ]
    while True:
        feeding = (one.value for one in assignments if found.intersection(bindings.names([one], ast.Store)))
        if not (more := _pointers(list(feeding)) - found):
            return found
        found |= more


def _may_write(function: Any) -> bool:
    return hasattr(function, "parse") and hasattr(function, "fn") and bool(of(function))


def _pointers(roots: list[Any]) -> set[str]:
    """An offset that was loaded says nothing of the tensor from which it came."""
    found = {node.id for node in roots if isinstance(node, ast.Name)}
    inner = (node for node in roots if not (isinstance(node, ast.Call) and syntax.called_name(node) == "load"))
    parts = [part for node in inner for part in ast.iter_child_nodes(node)]
    return found | _pointers(parts) if parts else found
