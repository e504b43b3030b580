"""Turns the offsets that a function's own code passes through into the flags that those steps set."""

import ast
import dis
import linecache
from collections.abc import Iterator
from types import CodeType

from ..source import syntax
from .placing import Placer

Statements = tuple[ast.stmt, ...]  # one, and those around it within its function, innermost first


class Route:
    """That of one code object."""

    def __init__(self, code: CodeType, function: syntax.Definition, placer: Placer, began: int) -> None:
        self.code, self.began = code, began
        self._function, self._placer = function, placer
        self._steps: dict[tuple[int | None, int | None], tuple[int, ...]] = {}
        # As in `if done: return`, where a line does not say which statement runs.
        self.needs_columns = any(map(self._shares_its_line, syntax.statements(function)))
        instructions = list(dis.get_instructions(code))
        self._places = dict(_places(code, instructions, columns=self.needs_columns))
        self.returns = {one.offset for one in instructions if one.opname in ("RETURN_VALUE", "RETURN_CONST")}
        # From Python 3.12, what handles an exception is compiled after all the rest.
        self.handlers = next((one.offset for one in instructions if one.opname == "PUSH_EXC_INFO"), len(code.co_code))

    @property
    def can_be_followed(self) -> bool:
        return not self.needs_columns or hasattr(self.code, "co_positions")

    def is_written(self, offset: int) -> bool:
        """As opposed to added by the compiler, with no place in the source."""
        return offset in self._places

    def flags(self, left: int | None, reached: int | None) -> tuple[int, ...]:
        """For a step between two offsets. The first is None at the top and after an error, the second at the end."""
        if (left, reached) not in self._steps:
            self._steps[left, reached] = tuple(self._flags(self._at(left), self._at(reached)))
        return self._steps[left, reached]

    def _flags(self, left: Statements, reached: Statements) -> Iterator[int]:
        placer = self._placer
        yield self.began
        ended = [node for node in left if node not in reached]
        if ended and not isinstance(left[0], syntax.JUMPS):
            yield from placer.on_passing_over[left[0]]
            yield from (flag for node in ended for flag in placer.on_finishing[node])
        yield from (flag for node in reached if node not in left for flag in placer.on_entering[node])

    def _at(self, offset: int | None) -> Statements:
        found: list[ast.stmt] = []
        if offset in self._places:
            parent: ast.stmt | None = self._function
            while parent := _inside(parent, *self._places[offset]):
                found.insert(0, parent)
                parent = None if isinstance(parent, (*syntax.FUNCTIONS, ast.ClassDef)) else parent
        return tuple(found)

    def _shares_its_line(self, node: ast.stmt) -> bool:
        before = linecache.getline(self.code.co_filename, node.lineno).encode()[: node.col_offset]
        return bool(before.strip()) and node is not self._function.body[0]


def _places(
    code: CodeType, instructions: list[dis.Instruction], *, columns: bool
) -> Iterator[tuple[int, tuple[int, int | None]]]:
    starts, line = dict(dis.findlinestarts(code)), None
    for one in instructions:
        at = getattr(one, "positions", None)
        line = at.lineno if at else starts.get(one.offset, line)
        if line:
            yield one.offset, (line, at.col_offset if at and columns else None)


def _inside(parent: ast.stmt | None, line: int, column: int | None) -> ast.stmt | None:
    def holds(node: ast.stmt) -> bool:
        if line not in syntax.span(node) or column is None:
            return line in syntax.span(node)
        is_before = line == node.lineno and column < node.col_offset
        return not is_before and not (line == node.end_lineno and column >= (node.end_col_offset or 0))

    return next((node for block in (syntax.blocks(parent) if parent else ()) for node in block if holds(node)), None)
