"""What a case has read that no earlier case of its process had."""

from collections.abc import Sequence

import pytest

from ..messages.evidence import Inputs
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import Facts, Result
from ..process import children, reads
from .probe import Probe


class InputProbe(Probe):
    def __init__(self) -> None:
        self._children = 0
        children.watch()

    def collected(self, facts: Facts) -> None:
        facts.inputs = reads.take()

    def begin(self, job: Job, order: RunCases) -> None:
        self._children = children.started

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Inputs | None:
        read = reads.take()
        read.is_partial, self._children = children.started > self._children or children.any_alive(), children.started
        return read if read.files or read.libraries or read.variables or read.is_partial else None
