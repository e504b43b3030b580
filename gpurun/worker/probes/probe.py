"""The points in an attempt at which a probe is called."""

import contextlib
from collections.abc import Sequence

import pytest

from ..messages.evidence import Evidence
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import Facts, Result


class Probe:
    def collected(self, facts: Facts) -> None:
        """Once, when pytest has collected."""

    def begin(self, job: Job, order: RunCases) -> None:
        """Once, before the first case, in the process that runs it."""

    def foresee(self, item: pytest.Item) -> Result | None:
        """The case's result, if it is known without starting the case."""
        return None

    def foreseen(self, item: pytest.Item) -> Evidence | None:
        """In place of all that follows, for such a case."""
        return None

    def start(self, item: pytest.Item) -> None:
        """Before the case's set-up."""

    def calling(self, item: pytest.Item) -> contextlib.AbstractContextManager[object]:
        """Around the case's body."""
        return contextlib.nullcontext()

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        """After each phase and each subtest."""

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Evidence | None:
        """After the teardown. The result has the evidence of the probes that come before this one."""
        return None
