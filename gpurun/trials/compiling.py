"""Runs each simulated case that would run to its end, without data, so that its kernels are compiled."""

from collections.abc import Sequence

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.plan.model import PlannedCase
from gpurun.worker.interventions.dry_run import DryRun
from gpurun.worker.messages.evidence import Simulated
from gpurun.worker.messages.results import Flaw, Followed, Result

NAME = "compile"
_LONGEST_SECONDS = 900


def due(seen: Observations) -> list[Task]:
    cases = seen.plan.cases if NAME in seen.asked.mode.trials and seen.plan.machine.gpus else ()
    return [
        trial_task(case, NAME, DryRun(all_configs=case.autotune == "all"), min(case.timeout, _LONGEST_SECONDS))
        for case in cases
        if case.item and len(seen.attempts.get(case.id, ())) == 1 and _would_run(seen.result(case.id))
    ]


def result(attempts: Sequence[Attempt]) -> Result | None:
    return next((result for _, result in reversed(changed(attempts, DryRun))), None)  # a plugin may rerun it


def read(case: PlannedCase, attempts: Sequence[Attempt]) -> Flaw | None:
    followed = (dry := result(attempts)) and dry.evidence.find(Followed)
    return followed.flaw if followed else None


def _would_run(result: Result | None) -> bool:
    seen = result and result.evidence.find(Simulated)
    is_skipped = result and result.guard and not result.guard.in_part
    return bool(result and result.began and seen and not (is_skipped or seen.doubt or seen.early_return))
