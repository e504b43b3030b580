"""What the runs of a failed case, alone and after others, have shown."""

from collections.abc import Sequence

from gpurun.plan.attempts import Attempt, own_result
from gpurun.worker.job import RunAfter
from gpurun.worker.results import FAILURES, PASSES, Result

CONFIRMATIONS = 2  # failures after the same cases, since a flaky case would sometimes give one by chance


def cause_of(result: Result) -> object:
    return result.outcome, result.file, result.line, (result.message or "").partition(":")[0]


def first_failure(attempts: Sequence[Attempt]) -> Attempt | None:
    """Not counting one for which gpurun's own way of running is to blame."""
    own = [one for one in attempts if one.is_own]
    excused = ("alone", "unforked", "untraced", "plugin")
    standing = (
        one
        for one, following in zip(own, [*own[1:], None], strict=True)
        if not following or following.reason not in excused
    )
    return next((one for one in standing if one.result and one.result.outcome in FAILURES), None)


def is_a_trial(attempt: Attempt) -> bool:
    return bool(attempt.trial and attempt.trial.find(RunAfter))


def passed_on_a_retry(attempts: Sequence[Attempt]) -> bool:
    result = own_result(attempts) if any(one.reason == "retry" for one in attempts) else None
    return result is not None and result.outcome not in FAILURES


def alone_for(attempts: Sequence[Attempt]) -> RunAfter:
    """A retry has already shown that the other files' imports do no harm."""
    return RunAfter(None) if passed_on_a_retry(attempts) else RunAfter([])


def trials(attempts: Sequence[Attempt]) -> list[tuple[RunAfter, Result]]:
    tried = ((one.trial.find(RunAfter), one.result) for one in attempts if one.trial)
    return [(after, result) for after, result in tried if after and result]


def outcomes_after(attempts: Sequence[Attempt], after: RunAfter) -> list[bool]:
    """For each such run, whether the case failed as it had at first."""
    failure = first_failure(attempts)
    wanted = cause_of(failure.result) if failure and failure.result else None
    return [cause_of(result) == wanted for tried, result in trials(attempts) if tried == after]


def passes_alone(attempts: Sequence[Attempt]) -> bool:
    alone = alone_for(attempts)
    results = [result for after, result in trials(attempts) if after == alone]
    return bool(results or passed_on_a_retry(attempts)) and all(result.outcome in PASSES for result in results)


def culprits(attempts: Sequence[Attempt]) -> RunAfter | None:
    """The fewest cases or files after which it failed every time, if it passes alone."""
    if not passes_alone(attempts):
        return None
    tried = (after for after, _ in trials(attempts) if after.ids or after.files)
    certain = (one for one in tried if len(failed := outcomes_after(attempts, one)) >= CONFIRMATIONS and all(failed))
    return min(certain, key=lambda after: len(after.ids or after.files or ()), default=None)
