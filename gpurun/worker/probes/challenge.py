"""Whether a case that passed without its guard checked anything."""

from __future__ import annotations

import ast
import contextlib
import dis
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import pytest

from .. import syntax
from ..evidence import Inconclusive
from ..guards import liftable
from ..guards.lifting import LiftedGuard
from ..results import PASSES, Result
from .probe import Probe

_BRANCHES = (ast.If, ast.For, ast.While)


class ChallengeProbe(Probe):
    def __init__(self, guard: LiftedGuard) -> None:
        self._guard = guard
        self._lines: list[int | None] = []  # of the test's body as they ran, with None where the guard was reached
        guard.on_reached(lambda: self._lines.append(None))

    def start(self, item: pytest.Item) -> None:
        self._lines = [None] if self._guard.precedes_the_case else []

    @contextlib.contextmanager
    def calling(self, item: pytest.Item) -> Iterator[None]:
        body = liftable.test_code(item)

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if frame.f_code is not body:
                return None
            self._lines.append(frame.f_lineno)
            return trace

        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(None)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Inconclusive | None:
        if result.outcome not in PASSES:
            return None
        if None not in self._lines:
            return Inconclusive("run alone, it does not reach the guard")
        if (body := liftable.test_code(item)) and not _checked_something(body, self._lines):
            return Inconclusive("without the guard, it reaches none of its checks")
        return None


def _checked_something(body: CodeType, lines: list[int | None]) -> bool:
    """Whether the body went on past the guard, and reached one of the checks that it has there."""
    at = lines.index(None)
    guard_line = next(filter(None, reversed(lines[:at])), 0)  # 0 if it came before the body
    run = {line for line in (guard_line, *lines[at:]) if line}
    entered = bool(run)
    steps = syntax.trail_at(body.co_filename, body.co_firstlineno)
    statements = getattr(steps[0].node, "body", []) if steps else []
    checks = {getattr(node, "lineno", 0) for node in syntax.walk(statements) if liftable.is_check(node)}
    checks &= {line for _, line in dis.findlinestarts(body)}  # not those of nested functions
    # That the line of `if ok: assert x` ran does not show that its check did.
    run -= {node.lineno for node in syntax.walk(statements) if isinstance(node, _BRANCHES) and _is_one_line(node)}
    return bool(run & checks) or (entered and all(line <= guard_line for line in checks))


def _is_one_line(branch: ast.If | ast.For | ast.While) -> bool:
    return branch.body[0].lineno == branch.lineno
