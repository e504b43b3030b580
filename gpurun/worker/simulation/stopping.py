"""Ends a test's body once it is past its last guard, and notices an early return."""

import contextlib
import sys
from collections.abc import Container, Iterator
from types import CodeType, FrameType
from typing import Any

from ..source import sites
from ..source.sites import Site
from . import reach

_PATIENCE = 5000  # calls, after which it is worth asking whether any guard is left


class PastGuards(BaseException):
    """Nothing in the rest of the body can skip."""


class BodyWatch:
    def __init__(self, body: CodeType, last_line: int, returns: Container[int]) -> None:
        self._body, self._last_line, self._returns = body, last_line, returns
        self.has_guards = last_line > 0
        self.returned_at: Site | None = None
        self._calls, self._next_look = 0, _PATIENCE

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        """The guards may all be in a helper that goes on to do the work."""
        self._calls += 1
        if self._calls == self._next_look:
            self._next_look *= 2
            stack = list(sites.callers())[::-1]  # in the midst of an import, it does not reach the body
            if not self._returns and any(site.code is self._body for site in stack) and not reach.ahead(stack):
                raise PastGuards
        return self._on_line if frame.f_code is self._body else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line" and frame.f_lineno > self._last_line:
            raise PastGuards
        if event == "return" and frame.f_lineno in self._returns:
            self.returned_at = Site.of(frame, frame.f_lineno)
        return self._on_line
