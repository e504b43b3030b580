"""What an attempt on a simulated machine says. That a case passes or fails without its device says nothing."""

from dataclasses import replace

from gpurun.audit.report import Case
from gpurun.plan.model import PlannedCase
from gpurun.worker.messages.evidence import Simulated
from gpurun.worker.messages.results import FAILURES, Result
from gpurun.worker.messages.tagged import ByType


def settled(result: Result, *, same_packages: bool) -> Result:
    """With an early return as its guard, and without a doubt that the user has answered."""
    if not (seen := result.evidence.find(Simulated)):
        return result
    if same_packages and seen.cause in ("package", "version"):
        seen = replace(seen, doubt=None, cause=None)
    return replace(result, evidence=ByType.of(result.guard or seen.early_return, seen))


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
    shown = Result("not_run", duration=result.duration, output=result.detail if _was_lost(result) else None)
    if result.guard and not _was_lost(result):
        shown.outcome = "xfailed" if result.outcome == "xfailed" else "skipped"
    if seen and seen.stopped_at:
        shown.note = f"Simulated as far as {seen.stopped_at}."
    return shown


def add_evidence(case: Case, result: Result) -> None:
    seen = result.evidence.find(Simulated) or Simulated()
    if case.verdict == "undetermined":
        case.doubt, case.needs = seen.cause or "broken", seen.needs
    if case.skip:
        case.skip.asks_device, case.skip.variables = seen.asks_device, seen.variables
        case.skip.after_checks = seen.after_checks or case.skip.in_part
    case.instructions = seen.instructions


def _was_lost(result: Result) -> bool:
    """It failed before its body and its guards, or took its process with it."""
    followed = result.evidence.find(Simulated) and (result.began or result.guard)
    return result.outcome in FAILURES and not followed
