"""Gives flags to a function's statements: its checks, and wherever it may turn away from them."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..messages.evidence import Detour
from ..review.checks import Outline, fails, position, suppresses
from ..source import check_names, syntax


class Bypass(NamedTuple):
    """A place at which the function has gone round its checks, if one flag is set and the other is not."""

    detour: Detour
    line: int
    first: int  # of the lines that show it
    taken: int
    unless: int | None = None


@dataclass
class Flags:
    """The numbers of one function's."""

    began: int
    checked: int
    doubtful: int  # it has done something that may be a check
    smoke: int  # it took a branch that does some work and, unlike the other, has no check
    delegated: int  # it has called a helper or a function of its own, or handed one to a thread
    inner_began: int  # one of its own functions has
    bypasses: list[Bypass] = field(default_factory=list)

    def __iter__(self) -> Iterator[int]:
        yield from (self.began, self.checked, self.doubtful, self.smoke, self.delegated, self.inner_began)
        yield from (
            number for bypass in self.bypasses for number in (bypass.taken, bypass.unless) if number is not None
        )


class Placer:
    """The tree stays as it is. The three tables say which flags each step through it sets."""

    def __init__(self, outline: Outline, function: syntax.Definition, new_number: Callable[[], int]) -> None:
        self._outline, self._new = outline, new_number
        self.flags = Flags(*(new_number() for _ in range(6)))  # type: ignore[arg-type]
        self.on_entering: dict[ast.AST, list[int]] = defaultdict(list)
        self.on_finishing: dict[ast.AST, list[int]] = defaultdict(list)  # without an error or a jump
        self.on_passing_over: dict[ast.AST, list[int]] = defaultdict(list)  # an `if` that has no `else`
        self.inner: list[syntax.Definition] = []
        self._place(function)

    def _place(self, parent: ast.stmt) -> None:
        outline = self._outline
        for node in (node for block in syntax.blocks(parent) for node in block):
            if isinstance(node, syntax.FUNCTIONS) and position(node) in outline.inner:
                self.inner.append(node)
            elif isinstance(node, (*syntax.FUNCTIONS, ast.ClassDef)):
                self.on_entering[node] += [self.flags.doubtful] if position(node) in outline.doubtful else []
                continue
            self._place_at(node, parent)
            self._place_in_blocks(node)
            self._place(node)

    def _place_at(self, node: ast.stmt, parent: ast.stmt) -> None:
        outline, at = self._outline, position(node)
        if at in outline.delegating:
            self.on_entering[node].append(self.flags.delegated)
        if at in outline.checks and isinstance(node, (ast.If, ast.Try)):
            return
        if at in outline.checks or at in outline.doubtful:
            table = self.on_entering if hasattr(node, "body") or isinstance(node, ast.Return) else self.on_finishing
            table[node].append(self.flags.checked if at in outline.checks else self.flags.doubtful)
        elif isinstance(node, syntax.JUMPS) and node.lineno <= outline.last_line and at not in outline.delegating:
            first = parent.lineno if isinstance(parent, ast.If) else node.lineno
            detour: Detour = "return" if isinstance(node, ast.Return) else "continue"
            self.on_entering[node].append(self._bypass(detour, node.lineno, first))
        elif isinstance(node, (ast.With, ast.AsyncWith)) and suppresses(node) and outline.leads_to_a_check([node]):
            self.on_finishing[node.body[-1]].append(completed := self._new())
            self.on_entering[node].append(self._bypass("except", node.lineno, node.lineno, completed))
        elif isinstance(node, (ast.For, ast.AsyncFor, ast.While)) and outline.leads_to_a_check(node.body):
            self._on_taking(node, node.body, entered := self._new())
            self.on_entering[node].append(self._bypass("loop", node.lineno, node.lineno, entered))

    def _place_in_blocks(self, node: ast.stmt) -> None:
        flags, judges = self.flags, position(node) in self._outline.checks
        if isinstance(node, ast.If):
            # `if supported: assert False` may just as well be a check that was not reached.
            survived = flags.doubtful if isinstance(node.body[-1], ast.Assert) and fails(node.body) else flags.checked
            for block, other in ((node.body, node.orelse), (node.orelse, node.body)):
                if not judges:
                    self._on_taking(node, block, self._of_branch(node, block, other))
                elif not fails(block, by_any_error=True):
                    self._on_taking(node, block, survived)
        elif isinstance(node, ast.Try) and judges:
            for block in [node.orelse, *(handler.body for handler in node.handlers)] if node.handlers else []:
                self._on_taking(node, block, None if fails(block) else flags.checked)
        elif isinstance(node, ast.Try) and self._outline.leads_to_a_check([*node.body, *node.orelse]):
            for handler in node.handlers:
                self._on_taking(node, handler.body, self._bypass("except", handler.lineno, handler.lineno))

    def _on_taking(self, node: ast.stmt, block: list[ast.stmt], flag: int | None) -> None:
        """An empty block is an `else` that was not written."""
        if flag is None:
            return
        for statement in block:  # all of them, since the first may compile to nothing
            self.on_entering[statement].append(flag)
        if not block and isinstance(node, ast.Try):
            self.on_finishing[node.body[-1]].append(flag)
        elif not block:
            self.on_passing_over[node].append(flag)

    def _of_branch(self, node: ast.If, block: list[ast.stmt], other: list[ast.stmt]) -> int | None:
        leads, leaves = self._outline.leads_to_a_check, bool(block) and isinstance(block[-1], ast.Return)
        if leads(block) or not (leads(other) or leaves):
            return None
        if any(_exercises(one) for one in block):
            return self.flags.smoke
        return None if leaves else self._bypass("if", node.lineno, node.lineno)

    def _bypass(self, detour: Detour, line: int, first: int, unless: int | None = None) -> int:
        self.flags.bypasses.append(Bypass(detour, line, first, taken := self._new(), unless))
        return taken


def _exercises(node: ast.stmt) -> bool:
    """Whether it runs something, apart from saying why the test stops and tidying up."""
    call = getattr(node, "value", None)
    is_chore = isinstance(call, ast.Call) and check_names.is_chore(syntax.called_name(call))
    return check_names.does_work(node) and not is_chore and not syntax.is_skip(node)
