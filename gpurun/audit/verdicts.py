"""The verdict on one case."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from gpurun.audit import simulated
from gpurun.audit.report import SIMULATING, Challenge, Command, Verdict
from gpurun.matrix.rules import Rule, RuleKind
from gpurun.plan.model import PlannedCase
from gpurun.worker.evidence import Calls, Inconclusive
from gpurun.worker.results import FAILURES, PASSES, Result


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    rules: Sequence[Rule] = ()
    why: str | None = None


_RAN, _NOT_RUN = Decision("ran"), Decision("not_run")


def decide(
    case: PlannedCase, result: Result | None, challenge: Challenge | None, command: Command, today: datetime.date
) -> Decision:
    if command == "where" and case.expected == "missing" and case.item:
        return Decision("undetermined", why="its parameter set is empty on this host")
    if case.expected in ("elsewhere", "missing"):
        return Decision("elsewhere" if case.expected == "elsewhere" else "missing", why=case.why)
    if result is None:
        return _NOT_RUN
    if command in SIMULATING and (doubt := simulated.doubt(case, result)):
        return Decision("undetermined", why=doubt)
    if result.guard and command == "where":
        return Decision("skipped")
    if result.guard and command == "audit":
        return Decision("skipped_wrongly" if challenge == "passed" else "undetermined")
    if result.guard:
        return _on_skip(case, result.guard.message, today)
    if not result.began:
        return _NOT_RUN
    if case.expected == "skip":
        return Decision("ran_wrongly", [rule for rule in case.rules if rule.kind is RuleKind.SKIP])
    if case.rules and result.outcome in PASSES and command not in SIMULATING:
        return _on_pass(case, (result.evidence.find(Calls) or Calls([])).names)
    return _RAN


def _on_skip(case: PlannedCase, message: str, today: datetime.date) -> Decision:
    applying = [rule for rule in case.rules if rule.kind in (RuleKind.SKIP, RuleKind.ALLOW)]
    fitting = [rule for rule in applying if rule.fits(message) and not rule.expired(today)]
    if fitting:
        return Decision("skipped_correctly", [rule for rule in fitting if rule.kind is RuleKind.SKIP] or fitting)
    if not applying:
        return Decision("skipped_wrongly")
    rule = next((rule for rule in applying if rule.fits(message)), applying[0])
    fault = f"lapsed on {rule.until}" if rule.fits(message) else "expects a skip with another message"
    return Decision("skipped_wrongly", why=f"the rule at {rule.place} {fault}")


def _on_pass(case: PlannedCase, called: list[str]) -> Decision:
    for rule in (rule for rule in case.rules if rule.kind is RuleKind.CALLS):
        faults = [f"never called {name}" for name in rule.required if name not in called]
        faults += [f"called {name}, which is forbidden" for name in rule.forbidden if name in called]
        if faults:
            return Decision("wrong_path", [rule], " and ".join(faults))
    return _RAN


def challenged(result: Result, reruns: Sequence[Result | None]) -> tuple[Challenge | None, str | None]:
    """What became of a skipped case without its guard, and why."""
    rerun = _telling(list(filter(None, reruns))) if reruns and all(reruns) else None
    inconclusive = rerun.evidence.find(Inconclusive) if rerun else None
    if result.guard and (objection := result.guard.unliftable or (inconclusive and inconclusive.why)):
        return "unliftable", f"Its guard cannot be lifted: {objection}."
    if rerun is None or rerun.outcome == "not_run":
        return None, None
    if rerun.outcome in PASSES:
        return "passed", None
    if rerun.guard:
        return "skipped", f"Without its guard it skips at {rerun.guard.file}:{rerun.guard.line}."
    return "failed", f"Without its guard: {rerun.message or 'it fails, as it is marked to'}"


def _telling(reruns: Sequence[Result]) -> Result:
    """A file's guard was needless only if some of its cases pass and none fails."""
    failed = [result for result in reruns if result.outcome in FAILURES]
    passed = [result for result in reruns if result.outcome in PASSES and not result.evidence.find(Inconclusive)]
    return (failed or passed or reruns)[0]
