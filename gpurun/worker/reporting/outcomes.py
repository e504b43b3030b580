"""Folds pytest's reports on a case into one result."""

import traceback
import unittest
from collections.abc import Sequence
from typing import Any

import pytest

from ..files import paths
from ..guards import trace
from ..messages.results import Result, bounded
from ..messages.tagged import ByType
from . import failures

_QUIET_OUTPUT = 2000  # of a case that did not fail


def of_case(reports: Sequence[Any]) -> Result:
    """Each report may carry the `gpurun_failure` that was found as it was made."""
    subtests, phases = _sort(reports)
    result = Result("not_run", began="call" in phases)
    result.duration = round(sum(report.duration for report in phases.values()), 6)
    result.setup = round(phases["setup"].duration, 6) if "setup" in phases else 0.0

    main = _deciding(subtests, phases)
    if main and main.skipped:
        result.outcome = "xfailed" if hasattr(main, "wasxfail") else "skipped"
    elif main and main.passed and result.began:
        result.outcome = "xpassed" if hasattr(main, "wasxfail") else "passed"
    if (teardown := phases.get("teardown")) and teardown.skipped:
        result.note = f"Its teardown skipped: {skip_message(teardown)}"

    if failed := [report for report in reports if report.failed]:
        result.outcome = "failed" if any(report.when == "call" for report in failed) else "error"
        _describe_failure(result, failed)
    sections = [pair for report in (*subtests, *reports[-1:]) for pair in report.sections]
    result.output = _output(sections, failed=bool(failed)) if sections else None
    return result


def deciding_report(reports: Sequence[Any]) -> Any:
    """The one that says whether the case passed or skipped.

    If all its subtests skipped, so did the case. If one failed under an xfail mark, the mark was right.
    """
    return _deciding(*_sort(reports))


def _deciding(subtests: list[Any], phases: dict[str, Any]) -> Any:
    main = phases.get("call") or phases.get("setup")
    if subtests and all(report.skipped for report in subtests) and not (main and main.failed):
        return subtests[0]
    return next(filter(_failed_as_marked, subtests), main) if main and main.passed else main


def _failed_as_marked(report: Any) -> bool:
    return report.skipped and hasattr(report, "wasxfail") and not hasattr(report, "gpurun_guard")


def _sort(reports: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Those on subtests, and those on the case's own phases."""
    subtests = [report for report in reports if is_subtest(report)]
    return subtests, {report.when: report for report in reports if not (subtests and is_subtest(report))}


def is_subtest(report: object) -> bool:
    """By its class, which is pytest's own or pytest-subtests'. Any plugin may set attributes on a report."""
    return type(report).__name__.lower() == "subtestreport"


def skip_message(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail).removeprefix("reason: ").removeprefix("[NOTRUN] ")
    text = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return "" if text == "Skipped" else str(text).removeprefix("Skipped: ")


def of_collection(report: Any, error: BaseException | None) -> Result:
    if report.skipped:
        return Result("skipped", evidence=ByType.of(trace.trace(skip_message(report), error, None)))
    result = Result("error", output=_output(report.sections, failed=True))
    if error:
        error = error.__cause__ or error if isinstance(error, pytest.Collector.CollectError) else error
        report.gpurun_failure = failures.of_error(error, None)
    _describe_failure(result, [report])
    return result


def of_import(error: BaseException) -> Result:
    """For what pytest makes no report of: a conftest that fails or skips, and an exit at import."""
    if isinstance(error, (pytest.skip.Exception, unittest.SkipTest)):
        return Result("skipped", evidence=ByType.of(trace.trace(str(error), error, None)))
    return of_error(error)


def of_error(error: BaseException) -> Result:
    frames = [one for one in traceback.extract_tb(error.__traceback__) if not paths.is_machinery(one.filename)]
    text = "".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error))
    return Result("error", detail=bounded(text), **failures.of_error(error, None))


def _describe_failure(result: Result, failed: list[Any]) -> None:
    result.detail = bounded("\n\n".join(report.longreprtext for report in failed[:20]))
    vars(result).update(getattr(failed[0], "gpurun_failure", None) or failures.of_text(result.detail))
    if hasattr(failed[0].longrepr, "errorstring"):  # a fixture that does not exist
        result.message = failed[0].longrepr.errorstring.partition("\n")[0]


def _output(sections: list[tuple[str, str]], failed: bool) -> str | None:
    text = "\n".join(f"--- {title} ---\n{bounded(content).rstrip()}" for title, content in sections)
    return (bounded(text) if failed else bounded(text, _QUIET_OUTPUT)) or None
