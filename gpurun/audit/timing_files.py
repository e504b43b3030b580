"""Reads timings from a report, or from pytest-split's .test_durations."""

from pathlib import Path
from typing import Annotated

import msgspec

from gpurun.audit import report as reports
from gpurun.base import files, limits
from gpurun.base.errors import InputError
from gpurun.plan.timings import Time, Timings

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


def load(path: Path) -> Timings:
    """A file that is missing has no timings, as on a pipeline's first run."""
    timings = Timings(str(path))
    text = files.read_text(path, limits.REPORT_BYTES) if path.exists() else ""
    try:
        fields = msgspec.json.decode(text.strip() or "{}", type=dict[str, msgspec.Raw] | list[msgspec.Raw])
        if "format" in fields:
            return _of_report(timings, reports.load(path))
        # Its older versions wrote a list of pairs.
        seconds = dict(msgspec.json.decode(text.strip() or "{}", type=dict[str, _Seconds] | list[tuple[str, _Seconds]]))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a gpurun report or a .test_durations file of pytest-split's ({error}). Save it again."
        ) from None
    timings.by_nodeid = {nodeid: Time(one) for nodeid, one in seconds.items()}
    return timings


def _of_report(timings: Timings, report: reports.Report) -> Timings:
    has_peaks = any(case.peak_gb for case in report.cases)
    for case in report.cases:
        machine = report.machines[case.machine]
        needs_none = has_peaks and not machine.simulated and case.duration is not None and not case.failed
        if case.peak_gb or needs_none:
            timings.peaks[case.nodeid] = max(case.peak_gb, timings.peaks.get(case.nodeid, 0.0))
        if not machine.simulated and (case.duration is not None or case.verdict == "elsewhere"):
            time = timings.by_id.setdefault(machine.label, {})[case.id] = Time(case.duration or 0.0, case.setup)
            if case.duration is not None:
                timings.by_nodeid[case.nodeid] = max(time, timings.by_nodeid.get(case.nodeid, time))
    return timings
