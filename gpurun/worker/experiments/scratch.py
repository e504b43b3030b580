"""Whether anything can read a tensor once the current launch has written it, going by the source of its callers."""

import ast
import re
import sys
from types import FrameType
from typing import Any

from ..files import paths
from ..source import bindings, functions, syntax
from . import tensors

_SAYS_SO = re.compile(r"workspace|(^|_)(locks?|semaphores?)(_|$)", re.IGNORECASE)


def is_unread(argument: str, tensor: Any) -> bool:
    """Only if the function that made it has no further use for it. When in doubt, it is read."""
    if _SAYS_SO.search(argument):
        return True
    with functions.giving_up():
        frame = _caller(sys._getframe())
        while node := functions.definition(frame.f_code):
            held = {name for name, one in frame.f_locals.items() if _holds(one, tensors.address(tensor))}
            if not held or _is_used_elsewhere(held, node, frame):
                return False
            if held.isdisjoint(one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)):
                return _are_made_here(held, node)
            frame = _caller(frame.f_back or frame)
    return False


def _caller(frame: FrameType) -> FrameType:
    while (frame := paths.caller(frame)).f_back and paths.top_folder(frame.f_code.co_filename) in ("torch", "triton"):
        frame = frame.f_back
    return frame


def _holds(value: Any, address: int) -> bool:
    return any(tensors.address(one) == address for _, one in tensors.among("", value))


def _is_used_elsewhere(names: set[str], function: syntax.Definition, frame: FrameType) -> bool:
    """Before the launch too, since that may have handed it on. The launch itself may be part of what is returned."""
    launch = syntax.trail(function, frame.f_lineno)[0]
    if not isinstance(launch.node, ast.Expr) or any(
        isinstance(one, (ast.For, ast.While)) for one in ast.walk(function)
    ):
        return True
    within = set(ast.walk(launch.node))
    uses = (one for one in ast.walk(function) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load))
    return any(one.id in names and one not in within for one in uses)


def _are_made_here(names: set[str], function: syntax.Definition) -> bool:
    made = [getattr(one, "value", None) for name in names for one in bindings.within(function).get(name, [None])]
    return all(isinstance(one, ast.Call) and re.search("empty|zeros|full", syntax.called_name(one)) for one in made)
