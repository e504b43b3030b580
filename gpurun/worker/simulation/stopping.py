"""Ends a test's body once it is past its last guard, and notices an early return."""

import contextlib
import sys
from collections.abc import Container, Iterator
from types import CodeType, FrameType
from typing import Any

from ..source.sites import Site


class PastGuards(BaseException):
    """Nothing in the rest of the body can skip."""


class BodyWatch:
    def __init__(self, body: CodeType, last_line: int, returns: Container[int]) -> None:
        self._body, self._last_line, self._returns = body, last_line, returns
        self.has_guards = last_line > 0
        self.returned_at: Site | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(lambda frame, event, argument: self._on_line if frame.f_code is self._body else None)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line" and frame.f_lineno > self._last_line:
            raise PastGuards
        if event == "return" and frame.f_lineno in self._returns:
            self.returned_at = Site.of(frame, frame.f_lineno)
        return self._on_line
