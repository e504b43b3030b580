"""What compute-sanitizer wrote during each case."""

import os
import time
from collections.abc import Sequence

import pytest

from ..messages.evidence import SanitizerLog
from ..messages.results import Result
from ..process import cuda
from .probe import Probe

_MOST_BYTES = 200_000  # one bad kernel gives an error for each of its threads
# The tool writes from a process of its own, a little after the kernel has ended.
_QUIET_SECONDS, _QUIET_SECONDS_AFTER_AN_ERROR = 0.02, 0.25


class SanitizerProbe(Probe):
    def __init__(self, log: str) -> None:
        self._log, self._read = log, 0
        self._before: str | None = None

    def start(self, item: pytest.Item) -> None:
        if self._before is None:  # collection may have launched kernels
            self._settle()
        self._before = self._take()

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> SanitizerLog | None:
        self._settle()
        text = self._take()
        return SanitizerLog(text, self._before or "") if text or self._before else None

    def _settle(self) -> None:
        cuda.synchronize()
        size = self._read
        time.sleep(_QUIET_SECONDS)
        while size != (size := self._size()):
            time.sleep(_QUIET_SECONDS_AFTER_AN_ERROR)

    def _size(self) -> int:
        return os.path.getsize(self._log) if os.path.exists(self._log) else 0

    def _take(self) -> str:
        start, self._read = self._read, self._size()
        if start == self._read:
            return ""
        with open(self._log, "rb") as log:
            log.seek(start)
            text = log.read(min(self._read - start, _MOST_BYTES)).decode(errors="replace")
        return text[: text.rfind("\n") + 1]
