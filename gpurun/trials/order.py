"""Shows whether a case fails because of another, and because of which."""

from collections import Counter
from collections.abc import Sequence

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.plan.model import PlannedCase
from gpurun.trials import predecessors
from gpurun.worker.interventions.run_after import RunAfter
from gpurun.worker.messages.results import Flaw

NAME = "order"


def due(seen: Observations) -> list[Task]:
    """A few failures of each cause, and all that passed on a retry, since one that another breaks must stay failed."""
    counts, chosen, cases = Counter[object](), [], seen.plan.cases
    for case in cases if NAME in seen.asked.mode.trials else ():
        result = case.item and not case.added_by and case.variant.suite.isolate != "case" and seen.result(case.id)
        if result and result.outcome in ("failed", "error", "crashed"):  # one that timed out would take too long
            counts[cause := (case.variant.suite, predecessors.cause_of(result))] += 1
            chosen += [case] if counts[cause] <= predecessors.FOR_EACH_CAUSE else []
    retrying = (case for case in cases if case.variant.suite.retries)
    chosen += [case for case in retrying if predecessors.passed_on_a_retry(seen.attempts.get(case.id, ()))]
    return predecessors.due(seen, NAME, [case for case in chosen if predecessors.first_failure(seen.attempts[case.id])])


def read(case: PlannedCase, attempts: Sequence[Attempt]) -> Flaw | None:
    if not (after := culprits(attempts)):
        return None
    return Flaw("order_dependent", f"It passes alone, and fails {predecessors.described(after)}.", *case.place)


def culprits(attempts: Sequence[Attempt]) -> RunAfter | None:
    return predecessors.needed(attempts) if predecessors.first_failure(attempts) else None
