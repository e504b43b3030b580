"""The JSON report."""

import msgspec

from gpurun.audit.report import Report

_PLANNED = (
    "id",
    "suite",
    "nodeid",
    "machine",
    "cell",
    "params",
    "expected",
    "duration",
    "skip",
    "challenge",
    "why",
    "selected_by",
)


def render(report: Report) -> bytes:
    if report.mode.cases != "planned":
        return msgspec.json.encode(report) + b"\n"
    cases = [{name: getattr(case, name) for name in _PLANNED} for case in report.cases]
    return msgspec.json.encode(msgspec.structs.asdict(report) | {"cases": cases}) + b"\n"
