"""Whether a case that went wrong ran out of GPU memory, or left the CUDA context unusable."""

import re
import traceback
from collections.abc import Sequence

import pytest

from ..guards import trace
from ..messages.evidence import CudaTrouble
from ..messages.results import FAILURES, Result
from ..process import cuda
from .guard import is_skip
from .probe import Probe

_MOST_LINES = 20


class CudaProbe(Probe):
    def __init__(self, sticky_errors: str) -> None:
        self._sticky = re.compile(sticky_errors, re.IGNORECASE)
        self._errors: list[str] = []  # their own words, since a traceback also quotes the source
        self._out_of_memory = False

    def start(self, item: pytest.Item) -> None:
        self._errors, self._out_of_memory = [], False

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        if error and is_skip(report, error):  # as in `except OutOfMemoryError: skip()`
            error = getattr(trace.original(error), "__context__", None)
        while error and len(self._errors) < _MOST_LINES:
            said = traceback.format_exception_only(type(error), error)
            self._errors += [""] if isinstance(error, AssertionError) else said  # the test's words are not CUDA's
            self._out_of_memory |= cuda.ran_out_of_memory(error)
            error = error.__cause__ or error.__context__

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> CudaTrouble | None:
        if not self._errors and result.outcome not in FAILURES:
            return None
        is_poisoned = bool(self._sticky.search("\n".join(self._errors))) or cuda.is_poisoned()
        trouble = CudaTrouble(is_poisoned, self._out_of_memory and result.outcome != "passed")
        return trouble if trouble != CudaTrouble() else None
