"""Watches one attempt go through pytest, with the probes, and gives its result."""

import contextlib
import copy
import functools
from collections.abc import Callable, Generator
from typing import Any

import pytest

from ..messages.job import Simulate
from ..messages.protocol import Began
from ..messages.results import Result
from ..patches import pytest_compat
from ..probes.guard import GuardProbe, is_skip
from ..probes.probe import Probe
from ..process.link import Link
from ..reporting import failures, outcomes

_TO_BE_RUN_AGAIN = ("rerun", "retried")  # as pytest-rerunfailures and pytest-retry report a failure


class Observer:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._reports: list[pytest.TestReport] = []  # as plugins let them stand
        self._this_try: list[pytest.TestReport] = []  # as pytest made them
        self.earlier_tries: list[Result] = []
        self.saw_a_failure = False
        self._guards = GuardProbe(simulating=bool(link.job.settings.find(Simulate)))
        self.probes: list[Probe] = [self._guards]  # complete before the first case

    @functools.cache  # noqa: B019
    def _calls(self, point: str) -> list[Callable[..., Any]]:
        """Of the probes that do something at this point, since even an empty call shows in a quick case."""
        return [getattr(probe, point) for probe in self.probes if point in vars(type(probe))]

    def foresee(self, item: pytest.Item) -> Result | None:
        self.earlier_tries = []
        if result := next(filter(None, (foresee(item) for foresee in self._calls("foresee"))), None):
            for foreseen in self._calls("foreseen"):
                result.evidence.add(foreseen(item))
        return result

    def start(self, item: pytest.Item) -> None:
        self._reports, self._this_try, self.earlier_tries = [], [], []
        for start in self._calls("start"):
            start(item)

    def trouble(self, item: pytest.Item) -> Result | None:
        """The result so far, unless the case is passing."""
        return None if all(report.passed for report in self._reports) else self._result(item, [self._guards])

    def finish(self, item: pytest.Item) -> Result:
        pytest_compat.forget_output(item)
        return self._result(item, self.probes)

    def abandon(self, item: pytest.Item, error: BaseException) -> Result:
        """For a case that ended pytest's session."""
        failure = failures.of_error(error, item)
        failure["message"] = f"It ended pytest's session: {failure['message']}"
        began = any(report.when == "setup" and report.passed for report in self._reports)
        return Result("error", began, **failure)

    def _result(self, item: pytest.Item, probes: list[Probe]) -> Result:
        result = outcomes.of_case(self._reports)
        for probe in probes:
            if evidence := probe.evidence(item, result, self._reports):
                result.evidence.add(evidence)
        return result

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        self._link.send(Began())
        with contextlib.ExitStack() as stack:
            for calling in self._calls("calling"):
                stack.enter_context(calling(item))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any]:
        error = pytest_compat.raised_by(item, call)
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        if error and not is_skip(report, error):
            report.gpurun_failure = failures.of_error(error, item)
        for reported in self._calls("reported"):
            reported(item, report, error)
        if report.when == "setup" and self._this_try:
            self._end_try()
        self._this_try.append(copy.copy(report) if report.failed else report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.outcome in _TO_BE_RUN_AGAIN:
            self._reports = []
            self._end_try()
        else:
            self._reports.append(report)
            self.saw_a_failure |= report.failed

    def _end_try(self) -> None:
        if any(report.failed for report in self._this_try):
            self.earlier_tries.append(outcomes.of_case(self._this_try))
        self._this_try = []
