"""The guard that skipped a case."""

import traceback
from collections.abc import Sequence

import pytest

from ..guards import declared, trace
from ..messages.evidence import NO_CHALLENGE, GuardTrace
from ..messages.results import PASSES, Result
from ..reporting import outcomes
from .probe import Probe


class GuardProbe(Probe):
    def __init__(self, *, simulating: bool) -> None:
        self._simulating = simulating  # then a subtest fails for want of the device

    def start(self, item: pytest.Item) -> None:
        declared.unittest_skips.clear()

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        if is_skip(report, error):
            # On the report itself, because pytest copies a subtest's before anyone else sees it.
            # As plain data, because pytest-forked marshals the report.
            vars(report)["gpurun_guard"] = vars(trace.trace(outcomes.skip_message(report), error, item))

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> GuardTrace | None:
        report = outcomes.deciding_report(reports) if result.outcome != "passed" else None
        in_part = not (report and report.skipped)
        if in_part and (result.outcome in PASSES or self._simulating):
            report = next((one for one in reports if hasattr(one, "gpurun_guard") and outcomes.is_subtest(one)), None)
        if report is None or not report.skipped:
            return None
        guard = GuardTrace(**traced) if (traced := getattr(report, "gpurun_guard", None)) else None
        if guard is None and not hasattr(report, "wasxfail"):
            guard = GuardTrace(outcomes.skip_message(report))
        if guard:
            guard.in_part = in_part
        if guard and item.get_closest_marker("no_challenge"):
            guard.unliftable = NO_CHALLENGE
        return guard


def is_skip(report: pytest.TestReport, error: BaseException | None) -> bool:
    """`pytest.xfail()` and `xfail(run=False)` are skips too, but not a test that ran and failed as expected."""
    if not report.skipped or not hasattr(report, "wasxfail"):
        return report.skipped
    if not isinstance(error, pytest.xfail.Exception):
        return False
    return all(frame.f_code.co_name != "addExpectedFailure" for frame, _ in traceback.walk_tb(error.__traceback__))
