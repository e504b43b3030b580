"""The verdict on one case."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpurun.audit import obstacles, simulated
from gpurun.audit.report import Challenge, Verdict
from gpurun.base.words import listed
from gpurun.kernels import names
from gpurun.matrix.rules import Rule, RuleKind
from gpurun.plan.invocation import Mode
from gpurun.plan.model import PlannedCase
from gpurun.worker.messages.evidence import HARMS, WAITS, Calls, GuardTrace, Inconclusive, Launches
from gpurun.worker.messages.results import FAILURES, PASSES, Result


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    rules: Sequence[Rule] = ()
    why: str | None = None


@dataclass(frozen=True)
class Challenged:
    """What became of a skipped case without its guard."""

    outcome: Challenge | None = None
    note: str | None = None
    decision: Decision = Decision("undetermined")  # where no rule judges the skip


_RAN, _NOT_RUN = Decision("ran"), Decision("not_run")


def decide(
    case: PlannedCase, result: Result | None, challenge: Challenged, mode: Mode, today: datetime.date
) -> Decision:
    if mode.judge == "nobody" and case.expected == "missing" and case.item:
        return Decision("undetermined", why="its parameter set is empty on this host")
    if case.expected in ("elsewhere", "missing"):
        return Decision("elsewhere" if case.expected == "elsewhere" else "missing", why=case.why)
    if result is None:
        return _NOT_RUN
    if case.is_waived:
        return Decision("skipped" if mode.judge == "nobody" else "skipped_correctly")
    if mode.cases == "simulated" and (doubt := simulated.doubt(case, result)):
        return Decision("undetermined", why=doubt)
    if result.guard and mode.judge == "nobody":
        return Decision("skipped")
    if result.guard and mode.judge == "challenge":
        return challenge.decision
    if result.guard:
        on_skip = _on_skip(case, result.guard.message, today)
        took_a_path = result.guard.in_part and on_skip.verdict == "skipped_correctly" and mode.cases == "real"
        return on_pass if took_a_path and (on_pass := _on_pass(case, result)) is not _RAN else on_skip
    if not result.began:
        return _NOT_RUN
    if case.expected == "skip":
        return Decision("ran_wrongly", [rule for rule in case.rules if rule.kind is RuleKind.SKIP])
    if case.rules and result.outcome in PASSES and mode.cases == "real":
        return _on_pass(case, result)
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


def _on_pass(case: PlannedCase, result: Result) -> Decision:
    called, launches = (result.evidence.find(Calls) or Calls([])).names, result.evidence.find(Launches)
    for rule in case.rules:
        if rule.kind is RuleKind.CALLS and (fault := _wrong_calls(rule, called)):
            return Decision("wrong_path", [rule], fault)
        if rule.kind is RuleKind.LAUNCHES and launches and (fault := _wrong_launches(rule, launches)):
            return Decision("wrong_path", [rule], fault)
    return _RAN


def _wrong_calls(rule: Rule, called: list[str]) -> str:
    faults = [f"never called {name}" for name in rule.required if name not in called]
    faults += [f"called {name}, which is forbidden" for name in rule.forbidden if name in called]
    return " and ".join(faults)


def _wrong_launches(rule: Rule, launches: Launches) -> str:
    def brief(launched: Iterable[str]) -> str:
        """Those of frameworks, which have a namespace, come last."""
        return listed(sorted({names.qualified(name) for name in launched}, key=lambda name: ("::" in name, name)), 8)

    faults = []
    absent = [glob for glob in rule.required if not names.matching(glob, launches.names)]
    if absent and not launches.unseen:
        faults.append(f"never launched {listed(absent)} (it launched {brief(launches.names) or 'nothing'})")
    if forbidden := [name for glob in rule.forbidden for name in names.matching(glob, launches.names)]:
        faults.append(f"launched {brief(forbidden)}, which is forbidden")
    return " and ".join(faults)


def challenged(guard: GuardTrace, reruns: Sequence[Result | None]) -> Challenged:
    rerun = _telling(list(filter(None, reruns))) if reruns and all(reruns) else None
    inconclusive = rerun.evidence.find(Inconclusive) if rerun else None
    if objection := guard.unliftable or (inconclusive and inconclusive.why):
        why = f"their guard was left alone, because {objection}" if objection.startswith((WAITS, HARMS)) else None
        return Challenged("unliftable", f"Its guard cannot be lifted: {objection}.", Decision("undetermined", why=why))
    if rerun is None or rerun.outcome == "not_run":
        return Challenged()
    if rerun.guard:
        return Challenged("skipped", f"Without its guard it skips at {rerun.guard.file}:{rerun.guard.line}.")
    if rerun.outcome in PASSES:
        claims_nothing = guard.by_parameters and not guard.message
        return Challenged("passed", None, Decision("undetermined" if claims_nothing else "skipped_wrongly"))
    note = f"Without its guard: {rerun.message or 'it fails, as it is marked to'}"
    causes = [obstacles.cause(guard, one) for one in reruns if one and one.outcome in FAILURES]
    if causes and all(causes):
        return Challenged("failed", note, Decision("skipped_correctly", why=causes[0]))
    return Challenged("failed", note)


def spared(guard: GuardTrace, sample: Sequence[Result | None]) -> Challenged:
    """For a case that was not tried, because these others of its guard all ended alike."""
    theirs, said = challenged(guard, sample), f"{len(sample)} other cases of their guard ended alike without it"
    untried = Decision("undetermined", why=f"they were not tried, because {said}")
    decision = theirs.decision if theirs.decision.verdict == "skipped_correctly" else untried
    return Challenged(None, f"It was not tried, because {said.replace('their', 'its')}. {theirs.note}", decision)


def _telling(reruns: Sequence[Result]) -> Result:
    """A file's guard was needless only if some of its cases pass and none fails or does harm."""
    failed = [result for result in reruns if result.outcome in FAILURES]
    passed = [
        result
        for result in reruns
        if result.outcome in PASSES and not (result.guard or result.evidence.find(Inconclusive))
    ]
    harmful = [one for one in reruns if (one.evidence.find(Inconclusive) or Inconclusive("")).why.startswith(HARMS)]
    return (harmful or failed or passed or reruns)[0]
