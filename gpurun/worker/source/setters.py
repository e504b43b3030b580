"""Finds in the source the line that changed one of torch's or JAX's settings, which tell nobody as they change."""

import ast
import functools
import re
from collections.abc import Iterator

from ..files import paths
from ..process import global_settings
from . import code, functions, syntax
from .code import Callee

_MOST_FUNCTIONS = 200


@functools.cache
def sole(name: str, callers: tuple[Callee, ...]) -> tuple[str, int] | None:
    """Among these functions and all of the project's that they call. None unless just one of them sets it."""
    found, reached = [], list(callers)
    for callee in reached:  # which grows
        if len(reached) > _MOST_FUNCTIONS:
            return None
        if node := functions.definition((site := callee.site).code):
            found += [(site.path, line) for line in _lasting(name, node)][-1:]
            called = (code.resolve(site, call.func) for call in functions.calls_in(node))
            inner = (one for value in called for one in code.callees(value, callee.owner))
            own = (one for one in inner if paths.is_the_projects(one.function.__code__.co_filename))
            reached += [one for one in dict.fromkeys(own) if one not in reached]
    return found[0] if len(set(found)) == 1 else None


def _lasting(name: str, function: syntax.Definition) -> Iterator[int]:
    """The lines that set it. A function that also sets it on its way out only borrows it."""
    statements = list(syntax.statements(function))
    setting = [node for node in statements if _sets(name, node)]
    on_the_way_out = [one for node in statements for one in getattr(node, "finalbody", ())]
    yields = [node.lineno for node in ast.walk(function) if isinstance(node, ast.Yield)]
    if not any(node in setting for node in syntax.walk(on_the_way_out)):
        yield from () if yields and any(node.lineno > yields[-1] for node in setting) else (n.lineno for n in setting)


def _sets(name: str, node: ast.stmt) -> bool:
    words: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        words = [
            one for one in node.targets if isinstance(one, ast.Attribute) and syntax.last_name(one.value) != "self"
        ]
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        words = call.args[:1] if syntax.called_name(call) == "update" else [call.func]
    return any(re.search(global_settings.setter_pattern(name), ast.unparse(one)) for one in words)
