"""The check of what would have failed pytest outside its cases."""

from collections import defaultdict
from collections.abc import Iterator

from gpurun.audit.causes import Cause
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Report, WarningLimit

_SLICED = " Each worker is a pytest session of its own, with only its share of the cases."


def failed(index: ReportIndex) -> Iterator[Cause]:
    yield from _ended_badly(index.report)
    yield from _too_many_warnings(index.report)


def _ended_badly(report: Report) -> Iterator[Cause]:
    causes: dict[object, Cause] = {}
    for run in report.runs:
        for one in run.session_failures:
            failure = one.failure
            message = f"{failure.message}\nPlain pytest would be red for this, whatever its cases did."
            message += _SLICED if run.workers > 1 or run.shard else ""
            cause = Cause(message, 1, failure.file, failure.line, one.suite, source=failure.detail)
            causes.setdefault((one.suite, failure.file, failure.line or failure.message), cause)
    yield from causes.values()


def _too_many_warnings(report: Report) -> Iterator[Cause]:
    shards: dict[object, list[WarningLimit]] = defaultdict(list)
    for run in report.runs:
        for limit in run.warning_limits:
            shards[run.machine, limit.variant].append(limit)
    for limits in shards.values():
        first = limits[0]
        total = sum(limit.in_cases for limit in limits) + max(limit.outside_cases for limit in limits)
        if total > first.most:
            message = f"{first.variant} gave {total:,} warnings, and pytest's --max-warnings is {first.most:,}."
            yield Cause(message, suite=first.suite)
