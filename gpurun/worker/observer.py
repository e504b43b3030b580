"""Watches one case go through pytest, and says what happened."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from . import cuda, declared, guards, outcomes
from .link import Link
from .messages import FAILURES, Began, Result


class Witness:
    """Something else that watches cases: for calls, a challenge or a simulation."""

    def start(self, item: pytest.Item) -> None:
        pass

    def calling(self, item: pytest.Item) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def raised(self, item: pytest.Item, when: str, error: BaseException) -> None:
        pass

    def amend(self, item: pytest.Item, result: Result) -> None:
        pass


class Observer:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._reports: list[Any] = []
        self._errors: list[str] = []
        self.witnesses: list[Witness] = []

    def start(self, item: pytest.Item) -> None:
        self._reports, self._errors = [], []
        declared.unittest_skips.clear()
        for witness in self.witnesses:
            witness.start(item)

    def trouble(self) -> Result | None:
        """The result so far, unless the case is passing."""
        return None if all(report.passed for report in self._reports) else outcomes.of_case(self._reports)

    def finish(self, item: pytest.Item) -> Result:
        result = outcomes.of_case(self._reports)
        for witness in self.witnesses:
            witness.amend(item, result)
        if result.guard and item.get_closest_marker("no_challenge"):
            result.guard.unliftable = "it is marked no_challenge"
        if (self._errors or result.outcome in FAILURES) and not self._link.job.profile:
            said = "\n".join(self._errors)
            result.poisoned, result.out_of_memory = cuda.is_poisoned(said), cuda.ran_out_of_memory(said)
        item._report_sections.clear()
        return result

    def abandon(self, item: pytest.Item, error: BaseException) -> Result:
        """For a case that ended pytest's session."""
        message, file, line = outcomes.failure_site(error, item)
        began = any(report.when == "setup" and report.passed for report in self._reports)
        return Result("error", began, message=f"It ended pytest's session: {message}", file=file, line=line)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        self._link.send(Began())
        with contextlib.ExitStack() as stack:
            for witness in self.witnesses:
                stack.enter_context(witness.calling(item))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any]:
        # pytest's unittest support swaps the exception, and the one that it swaps out has the traceback.
        excinfo = (getattr(item, "_excinfo", None) or [call.excinfo])[0]
        outcome = yield
        if outcome.excinfo:
            return
        report, error = outcome.get_result(), excinfo.value if excinfo else None
        if report.skipped and (not hasattr(report, "wasxfail") or _chose_to_xfail(error)):
            report.gpurun_guard = guards.trace(outcomes.skip_message(report), error, item)
            self._note(getattr(guards.original(error), "__context__", None))  # as in `except OutOfMemoryError: skip()`
        elif error:
            report.gpurun_site = outcomes.failure_site(error, item)
            self._note(error)
        if error:
            for witness in self.witnesses:
                witness.raised(item, call.when, error)

    def _note(self, error: BaseException | None) -> None:
        """Keeps the errors' own words, since a traceback also quotes the source."""
        while error and len(self._errors) < 20:
            self._errors += traceback.format_exception_only(type(error), error)
            error = error.__cause__ or error.__context__

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if str(report.outcome) == "rerun":  # pytest-rerunfailures: only the last try counts
            self._reports = []
        else:
            self._reports.append(report)


def _chose_to_xfail(error: BaseException | None) -> bool:
    """`pytest.xfail()` or `xfail(run=False)`, and not a test that ran and failed as expected."""
    if not isinstance(error, pytest.xfail.Exception):
        return False
    raisers = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    return "addExpectedFailure" not in raisers
