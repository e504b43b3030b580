"""What an attempt on a simulated machine says. That a case passes or fails without its device says nothing."""

from gpurun.plan.model import PlannedCase
from gpurun.worker.evidence import Simulated
from gpurun.worker.results import FAILURES, Result


def doubt(case: PlannedCase, result: Result) -> str | None:
    """Why it cannot be told whether the case would skip."""
    seen = result.evidence.find(Simulated)
    if known := (seen and seen.doubt) or case.doubt:
        return known
    if _was_lost(result):
        at = f" at {result.file}:{result.line}" if result.line else ""
        return f"it failed on this host{at}: {result.message}"
    return None


def as_reported(result: Result) -> Result:
    """The case skipped, or else it has not run."""
    seen = result.evidence.find(Simulated)
    shown = Result("not_run", duration=result.duration, output=None if seen else result.detail)
    if result.guard and not _was_lost(result):
        shown.outcome = "xfailed" if result.outcome == "xfailed" else "skipped"
    if seen and seen.stopped_at:
        shown.note = f"Simulated as far as {seen.stopped_at}."
    return shown


def _was_lost(result: Result) -> bool:
    """It failed before its body and its guards, or took its process with it."""
    followed = result.evidence.find(Simulated) and (result.began or result.guard)
    return result.outcome in FAILURES and not followed
