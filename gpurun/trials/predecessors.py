"""The search for the earlier cases, or the other files, without which a case ends differently."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from gpurun.attempts.attempt import Attempt, changed, own, own_result
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.base.words import listed
from gpurun.plan.model import PlannedCase
from gpurun.trials.control import UNCHANGED
from gpurun.worker.interventions.run_after import RunAfter
from gpurun.worker.messages.evidence import Leaks
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import FAILURES, PASSES, Result

FOR_EACH_CAUSE = 3
BUDGET_SECONDS = 600  # of the other cases that are run again for the sake of one
_MOST_SUSPECTS = 3
_History = list[tuple[Attempt, PlannedCase]]


def due(seen: Observations, trial: str, cases: Sequence[PlannedCase]) -> list[Task]:
    """At most one run for each."""
    attempts = seen.attempts
    histories: dict[int, _History] = defaultdict(list)
    for case in (case for case in seen.plan.cases if case.item and not case.added_by) if cases else ():
        for attempt in own(attempts.get(case.id, ())):
            histories[attempt.worker].append((attempt, case))
    tasks: list[Task] = []
    searching, known = Counter[object](), dict[str, None]()
    for case in cases:
        first = first_failure(attempts[case.id]) or own(attempts[case.id])[0]
        failure = next(
            (one for one in (first.result, *results_alone(attempts[case.id])) if one and one.outcome in FAILURES), None
        )
        # Cases that fail alike may well have one culprit, so most wait for the first few to find it.
        if searching[cause := cause_of(failure)] < (len(cases) if known else FOR_EACH_CAUSE):
            earlier = [pair for pair in histories[first.worker] if pair[0].position < first.position]
            earlier = sorted((pair for pair in earlier if pair[1] is not case), key=lambda pair: pair[0].position)
            tasks += (
                its := _Search(case, attempts[case.id], earlier, _other_files(case, seen), known).next_task(trial)
            )
            searching[cause] += len(its)
            if not its and (found := needed(attempts[case.id])) and len(found.ids) == 1:
                known[found.ids[0]] = None
    return tasks


def needed(attempts: Sequence[Attempt]) -> RunAfter | None:
    """The fewest cases or files after which it ended as at first every time, if it ends differently alone."""
    tried = [after for after, _ in changed(attempts, RunAfter) if after.ids or after.files]
    times = _confirmations(attempts)
    certain = [one for one in tried if len(same := _as_at_first(attempts, one)) >= times and all(same)]
    if not (certain and _differs_alone(attempts)) or len(results_alone(attempts)) < times - passed_on_a_retry(attempts):
        return None
    return min(certain, key=lambda one: len(one.ids or one.files or ()))


def described(after: RunAfter) -> str:
    if after.files:
        return f"once {listed(after.files, 3)} has been imported"
    together = f"these {len(after.ids):,} cases together: " if after.ids[1:] else ""
    return f"after {together}{listed(after.nodeids, 3)}"


def first_failure(attempts: Sequence[Attempt]) -> Attempt | None:
    """Not counting one that was made good, because gpurun's way of running or a plugin's was to blame."""
    made = own(attempts)
    reasons = [*(one.reason for one in made[1:]), None]
    standing = (one for one, then in zip(made, reasons, strict=True) if then in (None, "retry", "repeat"))
    return next((one for one in standing if one.result and one.result.outcome in FAILURES), None)


def cause_of(result: Result | None) -> object:
    return result and (result.outcome, result.file, result.line, (result.message or "").partition(":")[0])


def passed_on_a_retry(attempts: Sequence[Attempt]) -> bool:
    result = own_result(attempts) if any(one.reason == "retry" for one in attempts) else None
    return result is not None and result.outcome not in FAILURES


def results_alone(attempts: Sequence[Attempt]) -> list[Result]:
    return _results(attempts, _alone(attempts))


def _confirmations(attempts: Sequence[Attempt]) -> int:
    """A flaky case would sometimes end so by chance, and it is likelier to pass by chance than to fail."""
    return 2 if first_failure(attempts) else 3


def _other_files(case: PlannedCase, seen: Observations) -> list[str]:
    """Those that its worker had imported."""
    found = seen.collections[case.variant].found if case.variant.suite.isolate == "none" else ()
    files = dict.fromkeys(one.function.file for one in found)
    return [file for file in files if case.function and file != case.function.file]


def _alone(attempts: Sequence[Attempt]) -> Intervention:
    """Only a failure may be due to the other files' imports, and a retry has shown that it is not."""
    return RunAfter([]) if first_failure(attempts) and not passed_on_a_retry(attempts) else UNCHANGED


def _results(attempts: Sequence[Attempt], change: Intervention) -> list[Result]:
    return [result for tried, result in changed(attempts, type(change)) if tried == change]


def _as_at_first(attempts: Sequence[Attempt], change: Intervention) -> list[bool]:
    """For each such run, whether the case passed as it had at first, or failed as it had."""
    if failure := first_failure(attempts):
        return [cause_of(result) == cause_of(failure.result) for result in _results(attempts, change)]
    return [result.outcome in PASSES for result in _results(attempts, change)]


def _differs_alone(attempts: Sequence[Attempt]) -> bool:
    results = results_alone(attempts)
    if first_failure(attempts):
        return bool(results or passed_on_a_retry(attempts)) and all(result.outcome in PASSES for result in results)
    is_at_fault = all(one.outcome in ("failed", "error", "crashed") and not one.ran_out_of_memory for one in results)
    return is_at_fault and len(set(map(cause_of, results))) == 1


class _Untried(Exception):
    """The search has come to a run that is yet to be made."""


class _Search:
    """It starts from the top in each round, and goes as far as the results so far take it."""

    def __init__(
        self, case: PlannedCase, attempts: Sequence[Attempt], earlier: _History, files: list[str], known: Iterable[str]
    ) -> None:
        self._case, self._attempts, self._files = case, attempts, files
        self._earlier = {case.id: case for _, case in earlier}
        self._seconds = {case.id: attempt.result.duration for attempt, case in earlier if attempt.result}
        leaking = [case.id for attempt, case in earlier if attempt.result and attempt.result.evidence.find(Leaks)]
        self._suspects = [*(id for id in known if id in self._earlier), *reversed(leaking)][:_MOST_SUSPECTS]

    def next_task(self, trial: str) -> list[Task]:
        try:
            self._search()
        except _Untried as untried:
            [change] = untried.args
            return [trial_task(self._case, trial, change, self._case.timeout + 3 * self._cost(change))]
        return []

    def _search(self) -> None:
        alone, retried = _alone(self._attempts), passed_on_a_retry(self._attempts)
        if not retried and (self._earlier or self._files):
            self._ends_as_at_first(alone)
        if not _differs_alone(self._attempts):
            return
        all_files = UNCHANGED if first_failure(self._attempts) else RunAfter(None)
        if not retried and self._files and self._ends_as_at_first(all_files):
            found = self._narrow(self._files, RunAfter)
        elif suspect := next((id for id in self._suspects if self._ends_as_at_first(self._after([id]))), None):
            found = self._after([suspect])
        elif (latest := self._latest()) and self._ends_as_at_first(self._after(latest)):
            found = self._narrow(latest, self._after)
        else:
            return
        if self._ends_as_at_first(found, times=_confirmations(self._attempts)):
            self._ends_as_at_first(alone, times=_confirmations(self._attempts) - retried)

    def _latest(self) -> list[str]:
        """As many of the earlier cases as the budget can run, and then halve again and again."""
        ids, seconds = list(self._earlier), 0.0
        for count, id in enumerate(reversed(ids)):
            if (seconds := seconds + self._seconds.get(id, 0.0)) > BUDGET_SECONDS / 4:
                return ids[len(ids) - max(count, 1) :]
        return ids

    def _narrow(self, suspects: list[str], as_run: Callable[[list[str]], RunAfter]) -> RunAfter:
        """Halves them for as long as one half is enough."""
        while suspects[1:]:
            halves = suspects[len(suspects) // 2 :], suspects[: len(suspects) // 2]
            if not (half := next((half for half in halves if self._ends_as_at_first(as_run(half))), None)):
                break
            suspects = half
        return as_run(suspects)

    def _after(self, ids: list[str]) -> RunAfter:
        cases = [self._earlier[id] for id in ids]
        return RunAfter(None, ids, [case.item.key for case in cases if case.item], [case.nodeid for case in cases])

    def _cost(self, change: Intervention) -> float:
        return sum(self._seconds.get(id, 0.0) for id in change.ids) if isinstance(change, RunAfter) else 0

    def _ends_as_at_first(self, change: Intervention, times: int = 1) -> bool:
        same = _as_at_first(self._attempts, change)
        spent = sum(self._cost(tried) for tried, _ in changed(self._attempts, RunAfter))
        if len(same) < times and (spent < BUDGET_SECONDS or times > 1 or not self._cost(change)):
            raise _Untried(change)
        return len(same) >= times and all(same[:times])
