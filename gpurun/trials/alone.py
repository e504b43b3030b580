"""Shows whether a case passes only because of another, and because of which."""

from collections.abc import Sequence

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.base.words import first_line
from gpurun.plan.model import PlannedCase
from gpurun.trials import control, predecessors, subjects
from gpurun.worker.messages.results import Flaw

NAME = "own process"


def due(seen: Observations) -> list[Task]:
    """The last case of each test has had the most others before it. Only one that fails is searched any further."""
    last: dict[object, tuple[float, PlannedCase]] = {}
    for case in seen.plan.cases if NAME in seen.asked.mode.trials else ():
        if (result := seen.result(case.id)) and case.function and subjects.may_be_rerun(case, result):
            last[case.variant, case.function.nodeid] = result.duration, case
    cases = [
        case for _, case in sorted(last.values(), key=lambda pair: pair[0]) if _had_company(seen.attempts[case.id])
    ]
    passes = {case.id: control.passes(seen.attempts[case.id]) for case in cases}
    tasks = predecessors.due(seen, NAME, [case for case in cases if passes[case.id] is False])
    return tasks + [trial_task(case, NAME, control.UNCHANGED) for case in cases if passes[case.id] is None]


def read(case: PlannedCase, attempts: Sequence[Attempt]) -> Flaw | None:
    if predecessors.first_failure(attempts) or not (after := predecessors.needed(attempts)):
        return None
    name, failure = case.nodeid.partition("::")[2], first_line(predecessors.results_alone(attempts)[0].message or "")
    message = f"{name} passes only {predecessors.described(after)}. In a process of its own, it says: {failure}"
    return Flaw("fails_alone", message, *case.place)


def _had_company(attempts: Sequence[Attempt]) -> bool:
    return attempts[0].position > 0 and not predecessors.first_failure(attempts)
