"""Shows whether a case fails because of another, and because of which."""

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
from gpurun.worker.messages.results import FAILURES, PASSES, Flaw, Result

NAME = "order"
FOR_EACH_CAUSE = 3
BUDGET_SECONDS = 600  # of the other cases that are run again for the sake of one
_CONFIRMATIONS = 2  # failures after the same cases, since a flaky case would sometimes give one by chance
_MOST_SUSPECTS = 3
_History = list[tuple[Attempt, PlannedCase]]


def due(seen: Observations) -> list[Task]:
    """At most one run for each case that failed."""
    attempts, failed = seen.attempts, _failed(seen)
    histories: dict[int, _History] = defaultdict(list)
    for case in (case for case in seen.plan.cases if case.item and not case.added_by) if failed else ():
        for attempt in own(attempts.get(case.id, ())):
            histories[attempt.worker].append((attempt, case))
    tasks: list[Task] = []
    searching, known = Counter[object](), dict[str, None]()
    for case in failed:
        failure = first_failure(attempts[case.id])
        # Cases that fail alike may well have one culprit, so most wait for the first few to find it.
        if failure and searching[cause := _cause(failure.result)] < (len(failed) if known else FOR_EACH_CAUSE):
            earlier = [pair for pair in histories[failure.worker] if pair[0].position < failure.position]
            earlier = sorted((pair for pair in earlier if pair[1] is not case), key=lambda pair: pair[0].position)
            tasks += (its := _Search(case, attempts[case.id], earlier, _other_files(case, seen), known).next_task())
            searching[cause] += len(its)
            if not its and (found := culprits(attempts[case.id])) and len(found.ids) == 1:
                known[found.ids[0]] = None
    return tasks


def read(case: PlannedCase, attempts: Sequence[Attempt]) -> Flaw | None:
    if not (after := culprits(attempts)):
        return None
    if after.files:
        when = f"once {listed(after.files, 3)} has been imported"
    else:
        together = f"these {len(after.ids):,} cases together: " if after.ids[1:] else ""
        when = f"after {together}{listed(after.nodeids, 3)}"
    return Flaw("order_dependent", f"It passes alone, and fails {when}.", *case.place)


def culprits(attempts: Sequence[Attempt]) -> RunAfter | None:
    """The fewest cases or files after which it failed every time, if it passes alone."""
    tried = [after for after, _ in changed(attempts, RunAfter) if after.ids or after.files]
    certain = [one for one in tried if len(failed := _failed_with(attempts, one)) >= _CONFIRMATIONS and all(failed)]
    return (
        min(certain, key=lambda one: len(one.ids or one.files or ())) if certain and _passes_alone(attempts) else None
    )


def first_failure(attempts: Sequence[Attempt]) -> Attempt | None:
    """Not counting one that was made good, because gpurun's way of running or a plugin's was to blame."""
    made = own(attempts)
    reasons = [*(one.reason for one in made[1:]), None]
    standing = (one for one, then in zip(made, reasons, strict=True) if then in (None, "retry", "repeat"))
    return next((one for one in standing if one.result and one.result.outcome in FAILURES), None)


def _failed(seen: Observations) -> list[PlannedCase]:
    """A few failures of each cause, and all that passed on a retry, since one that another breaks must stay failed."""
    counts, chosen, cases = Counter[object](), [], seen.plan.cases
    for case in cases if NAME in seen.asked.mode.trials else ():
        result = case.item and not case.added_by and case.variant.suite.isolate != "case" and seen.result(case.id)
        if result and result.outcome in ("failed", "error", "crashed"):  # one that timed out would take too long
            counts[cause := (case.variant.suite, _cause(result))] += 1
            chosen += [case] if counts[cause] <= FOR_EACH_CAUSE else []
    retrying = (case for case in cases if case.variant.suite.retries)
    return chosen + [case for case in retrying if _passed_on_a_retry(seen.attempts.get(case.id, ()))]


def _other_files(case: PlannedCase, seen: Observations) -> list[str]:
    """Those that its worker had imported."""
    found = seen.collections[case.variant].found if case.variant.suite.isolate == "none" else ()
    return [
        file
        for file in dict.fromkeys(one.function.file for one in found)
        if case.function and file != case.function.file
    ]


def _cause(result: Result | None) -> object:
    return result and (result.outcome, result.file, result.line, (result.message or "").partition(":")[0])


def _passed_on_a_retry(attempts: Sequence[Attempt]) -> bool:
    result = own_result(attempts) if any(one.reason == "retry" for one in attempts) else None
    return result is not None and result.outcome not in FAILURES


def _alone(attempts: Sequence[Attempt]) -> Intervention:
    """A retry has already shown that the other files' imports do no harm."""
    return UNCHANGED if _passed_on_a_retry(attempts) else RunAfter([])


def _results(attempts: Sequence[Attempt], change: Intervention) -> list[Result]:
    return [result for tried, result in changed(attempts, type(change)) if tried == change]


def _failed_with(attempts: Sequence[Attempt], change: Intervention) -> list[bool]:
    """For each such run, whether the case failed as it had at first."""
    failure = first_failure(attempts)
    return [_cause(result) == _cause(failure.result if failure else None) for result in _results(attempts, change)]


def _passes_alone(attempts: Sequence[Attempt]) -> bool:
    results = _results(attempts, _alone(attempts))
    return bool(results or _passed_on_a_retry(attempts)) and all(result.outcome in PASSES for result in results)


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

    def next_task(self) -> list[Task]:
        try:
            self._search()
        except _Untried as untried:
            [change] = untried.args
            return [trial_task(self._case, NAME, change, self._case.timeout + 3 * self._cost(change))]
        return []

    def _search(self) -> None:
        alone, retried = _alone(self._attempts), _passed_on_a_retry(self._attempts)
        if not retried and (self._earlier or self._files):
            self._fails(alone)
        if not _passes_alone(self._attempts):
            return
        if not retried and self._files and self._fails(UNCHANGED):
            found = self._narrow(self._files, RunAfter)
        elif suspect := next((id for id in self._suspects if self._fails(self._after([id]))), None):
            found = self._after([suspect])
        elif (latest := self._latest()) and self._fails(self._after(latest)):
            found = self._narrow(latest, self._after)
        else:
            return
        if self._fails(found, times=_CONFIRMATIONS):
            self._fails(alone, times=_CONFIRMATIONS - retried)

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
            if not (half := next((half for half in halves if self._fails(as_run(half))), None)):
                break
            suspects = half
        return as_run(suspects)

    def _after(self, ids: list[str]) -> RunAfter:
        cases = [self._earlier[id] for id in ids]
        return RunAfter(None, ids, [case.item.key for case in cases if case.item], [case.nodeid for case in cases])

    def _cost(self, change: Intervention) -> float:
        return sum(self._seconds.get(id, 0.0) for id in change.ids) if isinstance(change, RunAfter) else 0

    def _fails(self, change: Intervention, times: int = 1) -> bool:
        failed = _failed_with(self._attempts, change)
        spent = sum(self._cost(tried) for tried, _ in changed(self._attempts, RunAfter))
        if len(failed) < times and (spent < BUDGET_SECONDS or times > 1 or not self._cost(change)):
            raise _Untried(change)
        return len(failed) >= times and all(failed[:times])
