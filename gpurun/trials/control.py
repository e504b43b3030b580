"""The control runs of all trials. A failure says something of a change only if the case passes without it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.tasks import Task, trial_task
from gpurun.plan.model import PlannedCase
from gpurun.worker.interventions.experiment import ChangeNothing, Experiment
from gpurun.worker.interventions.unchanged import Unchanged
from gpurun.worker.messages.evidence import Experimented, Inconclusive
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import PASSES, Result

UNCHANGED = Unchanged()
Shown = Literal["passes", "fails", "nothing"]
_SHORTEST_TIMEOUT = 60  # a new process may have to compile what the case's own found ready


def passes(attempts: Sequence[Attempt], *also_with: type[Intervention]) -> bool | None:
    """In a process of its own. None until that is known. A pass with a change of these kinds shows it as well."""
    if any(result.outcome in PASSES for _, result in changed(attempts, Unchanged, *also_with)):
        return True
    return False if changed(attempts, Unchanged) else None


def is_repeatable(attempts: Sequence[Attempt]) -> bool:
    """As far as is known. One that would have done harm is not."""
    if any(result.evidence.find(Inconclusive) for _, result in changed(attempts, Experiment)):
        return False
    controls = [result.outcome in PASSES for change, result in changed(attempts, ChangeNothing) if change.fresh]
    return passes(attempts) is not False and (any(controls) or not controls)


def results(attempts: Sequence[Attempt], change: Experiment) -> list[Result]:
    """In processes of its own, once it has needed those."""
    made = [
        (one.fresh, result) for one, result in changed(attempts, type(change)) if replace(one, fresh=False) == change
    ]
    return [result for fresh, result in made if fresh] or [result for _, result in made]


def shown(attempts: Sequence[Attempt], change: Experiment, *, times: int = 1) -> Shown | None:
    """What the case does under the change, or None if a run is due. It has to fail so many times."""
    in_a_reused_process = _shown(attempts, change, times)
    if in_a_reused_process not in (None, "nothing"):
        return in_a_reused_process
    return _shown(attempts, replace(change, fresh=True), times) if is_repeatable(attempts) else "nothing"


def task(case: PlannedCase, attempts: Sequence[Attempt], trial: str, change: Experiment, *, times: int = 1) -> Task:
    """It gets a process of its own once a reused one has left some doubt."""
    suite, usual = case.variant.suite, attempts[0].result.duration if attempts[0].result else 0
    fresh = bool(suite.launcher) or suite.isolate == "case" or _shown(attempts, change, times) == "nothing"
    fresh |= any(result.outcome not in PASSES for _, result in changed(attempts, ChangeNothing))
    return trial_task(
        case, trial, replace(change, fresh=fresh), case.time_for_a_challenge(usual, least=_SHORTEST_TIMEOUT)
    )


def _shown(attempts: Sequence[Attempt], change: Experiment, times: int) -> Shown | None:
    made = [result for one, result in changed(attempts, type(change)) if one == change]
    if passed := [result for result in made if result.outcome in PASSES]:
        return "passes" if change.is_borne_out(passed[-1].evidence.find(Experimented) or Experimented()) else "nothing"
    if not made:
        return None
    after = [result for control, result in changed(attempts, ChangeNothing) if control.after == repr(change)]
    good = sum(result.outcome in PASSES for result in after)
    if not good or after[-1].outcome not in PASSES or not _is_a_failure(made[-1]):
        return "nothing"
    return "fails" if good >= times else None if len(made) <= good else "nothing"


def _is_a_failure(result: Result) -> bool:
    return not (result.guard or result.ran_out_of_memory or result.outcome == "not_run")
