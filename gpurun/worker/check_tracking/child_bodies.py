"""Whether a test's body began in a new Python that its wrapper started."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ..process import child_startup


class ChildBodies:
    def __init__(self, log: str) -> None:
        self._log = Path(log)
        self._name = ""
        self._is_waiting: Callable[[], bool] = lambda: False
        self._watched = 0
        child_startup.add(self._orders)

    @contextlib.contextmanager
    def watching(self, name: str, is_waiting: Callable[[], bool]) -> Iterator[None]:
        """Children are watched only as long as the body `is_waiting` to begin, so its own are left alone."""
        self._name, self._is_waiting, self._watched = name, is_waiting, 0
        try:
            yield
        finally:
            self._is_waiting = lambda: False

    def never_began(self, started: int) -> bool:
        """Whether all of the children that were started have been watched, and none has begun the body."""
        if not self._watched or not self._log.exists():
            return False
        words = self._log.read_text().split()
        return "began" not in words and min(self._watched, len(words)) >= started

    def _orders(self) -> dict[str, str]:
        if not self._is_waiting():
            return {}
        if not self._watched:
            self._log.unlink(missing_ok=True)
        self._watched += 1
        return {"GPURUN_BODY": f"{self._name} {self._log}"}
