"""What came of a case's change. It also takes the change back, so that the process can make another."""

from collections.abc import Sequence

import pytest

from ..messages.evidence import Experimented
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import Result
from ..patches import dynamo, pytest_compat
from ..probes.launches import LaunchProbe
from ..probes.probe import Probe
from .allocations import Allocations
from .calls import CallWatch
from .outputs import OutputWatch


class ExperimentProbe(Probe):
    def __init__(self, launches: LaunchProbe) -> None:
        self._launches, self.allocations, self.outputs = launches, Allocations(), OutputWatch(launches.driver)
        CallWatch(self.outputs.around, self.allocations.in_native_code)
        dynamo.hide_the_worker()

    def begin(self, job: Job, order: RunCases) -> None:
        self._launches.begin(job, order)

    def start(self, item: pytest.Item) -> None:
        pytest_compat.shorten_failures(item)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Experimented:
        seen = self.outputs.take()
        seen.allocations, dropped = self.allocations.take(), False
        for launches in (self._launches.triton, self._launches.driver):
            dropped, launches.dropped, launches.to_drop = dropped or launches.dropped, False, set()
        seen.was_reached, seen.took_effect = seen.was_reached or dropped, seen.took_effect or dropped
        result.output = None
        return seen
