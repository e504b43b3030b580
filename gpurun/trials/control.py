"""The control run of all trials. A failure says something of a change only if the case passes without it."""

from collections.abc import Sequence

from gpurun.attempts.attempt import Attempt, changed
from gpurun.worker.interventions.unchanged import Unchanged
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import PASSES

UNCHANGED = Unchanged()


def passes(attempts: Sequence[Attempt], *also_with: type[Intervention]) -> bool | None:
    """In a process of its own. None until that is known. A pass with a change of these kinds shows it as well."""
    if any(result.outcome in PASSES for _, result in changed(attempts, Unchanged, *also_with)):
        return True
    return False if changed(attempts, Unchanged) else None
