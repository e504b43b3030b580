"""Keeps the worker's own functions away from torch.compile."""

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from . import bytecode, imports

# These run none of the suite's code, so all that they call is hidden too.
_HOOKS = ("_on_event", "_note_variable", "on_event", "on_call", "_on_start", "_on_step", "_on_return", "_profile")


def hide_the_worker() -> None:
    """Python calls our hooks in the midst of compiled code, and torch would compile and count them as the test's."""
    imports.when_imported("torch._dynamo.eval_frame", _hide)


def _hide(eval_frame: Any) -> None:
    for code in _own_code() if hasattr(eval_frame, "skip_code") else ():
        if code.co_name in _HOOKS and hasattr(eval_frame, "FrameExecStrategy"):
            skip = eval_frame.FrameAction.SKIP
            eval_frame.set_code_exec_strategy(code, eval_frame.FrameExecStrategy(skip, skip))
        else:
            eval_frame.skip_code(code)


def _own_code() -> Iterator[CodeType]:
    modules = (
        module for name, module in list(sys.modules.items()) if name.partition(".")[0] == __name__.partition(".")[0]
    )
    for module in modules:
        own = [value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__]
        members = (member for value in own for member in (vars(value).values() if type(value) is type else [value]))
        for function in (getattr(member, "__wrapped__", member) for member in members):
            yield from bytecode.nested(function.__code__) if type(function) is FunctionType else ()
