"""A place in the suite's code, with the values that were in scope there."""

import ast
import functools
import inspect
import linecache
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any

from ..files import paths
from ..messages.serialize import serialize
from ..patches.pytest_compat import OutcomeException
from . import syntax

UNKNOWN: Any = object()
_READS = (ast.Name, ast.Attribute, ast.Subscript)
_HANDING_OVER = re.compile(r"\byield\b|\.runtest\(|\.get_result\(")


@dataclass(frozen=True)
class Site:
    code: CodeType
    line: int
    local: Mapping[str, Any]
    module: Mapping[str, Any]

    @classmethod
    def of(cls, frame: FrameType, line: int | None) -> "Site":
        local = frame.f_locals
        return cls(frame.f_code, line or 0, local if local is frame.f_globals else dict(local), frame.f_globals)

    @property
    def path(self) -> str:
        return self.code.co_filename

    @property
    def steps(self) -> list[syntax.Step]:
        return syntax.trail_at(self.path, self.line)

    @property
    def handed(self) -> tuple[CodeType, ...]:
        """Of the functions that its closure holds. They tell apart the uses of a decorator, which share its lines."""
        held = map(self.local.get, self.code.co_freevars)
        return tuple(one.__code__ for one in held if type(one) is FunctionType)

    def __str__(self) -> str:
        return f"{paths.shown(self.path)}:{self.line}"

    def look_up(self, node: ast.AST) -> Any:
        """The value of a name, an attribute or an index, where that runs none of the suite's code."""
        try:
            if isinstance(node, ast.Name):
                return self.local[node.id] if node.id in self.local else self.module[node.id]
            if isinstance(node, ast.Attribute) and (owner := self.look_up(node.value)) is not UNKNOWN:
                found = inspect.getattr_static(owner, node.attr)
                computed = isinstance(found, (property, functools.cached_property))
                return UNKNOWN if computed else getattr(owner, node.attr)
            if isinstance(node, ast.Subscript) and isinstance(owner := self.look_up(node.value), (tuple, list, dict)):
                index = self.look_up(node.slice)
                return owner[index] if not isinstance(owner, dict) or index in owner else UNKNOWN
            return ast.literal_eval(node)
        except (Exception, OutcomeException):
            return UNKNOWN

    def values(self, condition: ast.AST) -> dict[str, Any]:
        """What the condition read. Calls are not made again."""
        found = {}
        if isinstance(condition, _READS) and (value := self.look_up(condition)) is not UNKNOWN:
            if not isinstance(condition, ast.Subscript):
                return {} if _is_landmark(condition, value, self.code) else {_text(condition): serialize(value, 40)}
            found[_text(condition)] = serialize(value, 40)
        for operand in _operands(condition):
            found.update(self.values(operand))
        return found


_text = functools.lru_cache(4096)(ast.unparse)  # this and the next are asked again for each case that a guard skips


@functools.lru_cache(4096)
def _operands(node: ast.AST) -> list[ast.AST]:
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        children[:1] = [node.func.value] if isinstance(node.func, ast.Attribute) else []
    return [child for child in children if isinstance(child, _READS) or _operands(child)]


def _is_landmark(node: ast.AST, value: object, code: CodeType) -> bool:
    """`torch`, `self`, `*args`, `os.environ` and `Format.SBHD` tell a reader nothing, or too much."""
    if inspect.ismodule(value) or inspect.isroutine(value) or type(value).__name__ == "_Environ":
        return True
    name = getattr(node, "attr", None) or getattr(node, "id", None)
    passed_on = inspect.getargs(code)[1:]
    return name in ("self", "cls", "request", *passed_on) or serialize(value, 1) == name


def raised_at(error: BaseException) -> list[Site]:
    """The suite's frames that an exception passed through, outermost first."""
    return [Site.of(step.tb_frame, step.tb_lineno) for step in steps_of(error) if is_the_suites(step)]


def steps_of(error: BaseException) -> list[TracebackType]:
    """Outermost first. It touches no frame, since each such access is an event for the audit hook."""
    steps, step = [], error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    return steps


def is_the_suites(step: TracebackType) -> bool:
    code = step.tb_frame.f_code
    return not paths.is_machinery(code.co_filename) and not _passes_it_on(code, step.tb_lineno)


def _passes_it_on(code: CodeType, line: int) -> bool:
    """Whether it is a hook that only wraps the place where the exception came from."""
    return code.co_name.startswith("pytest_") and bool(_HANDING_OVER.search(linecache.getline(code.co_filename, line)))


def callers() -> Iterator[Site]:
    """The suite's frames, nearest first, as far as the hook or the module that is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame and "/pluggy/" not in frame.f_code.co_filename:
        if not paths.is_machinery(frame.f_code.co_filename):
            yield Site.of(frame, frame.f_lineno)
            if frame.f_code.co_name == "<module>":
                return
        frame = frame.f_back
