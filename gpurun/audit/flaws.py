"""Puts into words what the probes saw of passes that prove less than they seem to."""

import functools
import hashlib
from collections.abc import Iterator

from gpurun.attempts.observations import Observations
from gpurun.audit.report import Case, CaselessFlaw
from gpurun.base.secret_values import could_be_one
from gpurun.plan.model import Plan, PlannedCase
from gpurun.trials.table import TRIALS
from gpurun.worker.messages.evidence import ChildError, Detour, Leak, Leaks, Unchecked
from gpurun.worker.messages.results import Flaw, Result

_DETOURS: dict[Detour, str] = {
    "except": "This swallows an error before any check has completed. Let the error through, or skip with a reason.",
    "return": "It returns here, before any check. If that is meant, call pytest.skip(), so that it counts as a skip.",
    "continue": "Every turn of the loop leaves here, before any check. Skip the case, or give it a turn that checks.",
    "loop": "This loop never runs, and it holds the checks. Assert first that there is something to go through.",
    "if": "The checks are all in the branch that was not taken. Skip the case, or add a check to this branch.",
    "decorator": "The test's body began in no process. See that this decorator calls it, and is itself called.",
    "deferred": "It is a generator or a coroutine that nothing ran, so its body never began.",
}


def add(table: dict[str, Flaw], case: Case, planned: PlannedCase, result: Result | None, seen: Observations) -> None:
    """Enters a case's flaws in the report's table, where each stands once for all the cases that have it."""
    if not planned.function or not planned.item:
        return
    flaws = planned.function.flaws or []
    if result and result.evidence:
        flaws = [*flaws, *_seen(case, planned.place, result, isolated=planned.variant.suite.isolate == "case")]
    if (attempts := seen.attempts.get(case.id, ()))[1:]:
        flaws = [*flaws, *filter(None, (trial.read(planned, attempts) for trial in TRIALS))]
    if flaws:
        case.flaws, case.is_copy = tuple(map(_id, flaws)), planned.item.copy
        table.update(zip(case.flaws, flaws, strict=True))


def caseless(plan: Plan) -> list[CaselessFlaw]:
    imports = [(suite, _of_leak(leak, "", None, leak.file)) for suite, leak in plan.leaks if suite.isolate == "none"]
    return [CaselessFlaw(suite.name, flaw) for suite, flaw in dict.fromkeys([*plan.flaws, *imports])]


@functools.cache
def _id(flaw: Flaw) -> str:
    return hashlib.sha256(repr(flaw).encode()).hexdigest()[:12]


def _seen(case: Case, test: tuple[str, int | None], result: Result, *, isolated: bool) -> Iterator[Flaw]:
    if (unchecked := result.evidence.find(Unchecked)) and not case.failed:
        yield Flaw("checked_nothing", _DETOURS[unchecked.detour], unchecked.file, unchecked.line, unchecked.source)
    if (child := result.evidence.find(ChildError)) and not case.failed:
        yield Flaw("child_failed", f"A process that it started died of {child.error}", *test, child.traceback)
    if (leaks := result.evidence.find(Leaks)) and not isolated:
        yield from (_of_leak(leak, *test) for leak in leaks.leaks)


def _of_leak(leak: Leak, file: str, line: int | None, imported: str | None = None) -> Flaw:
    file, line = (leak.file, leak.line) if leak.file else (file, line)
    what = "this file's import" if imported else "this fixture" if leak.file else "the test"
    if leak.helper:
        what = f"the import of {imported}" if imported else f"the fixture at {file}:{line}" if leak.file else what
        file, line = leak.helper
    setter = f", set at {leak.set_at}" if leak.set_at and leak.set_at != f"{file}:{line}" else ""
    # The line that sets it may spell it out, which makes it no secret to the masking. It is one all the same.
    is_secret = leak.name.isidentifier() and leak.after != "unset" and could_be_one(leak.name, leak.after.strip("'\""))
    after = leak.after if not is_secret else "set" if leak.before == "unset" else "changed"
    message = f"{leak.name} was {leak.before} before {what}, and {after} after it{setter}."
    return Flaw("leaked_state", message, file, line, test=imported)
