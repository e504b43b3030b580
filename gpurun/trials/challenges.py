"""Runs skipped cases without their guards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.plan.model import PlannedCase
from gpurun.worker.interventions.lift import Lift
from gpurun.worker.messages.evidence import GuardTrace, Revealed
from gpurun.worker.messages.results import Result

NAME = "challenge"
_SHORTEST_TIMEOUT = 30
_FIRST_FEW = 3
_Skip = tuple[PlannedCase, GuardTrace]


def due(seen: Observations) -> list[Task]:
    """A few of every guard come first, so that an interrupt leaves a fair sample."""
    slowest: dict[object, float] = defaultdict(float)  # by test function
    by_guard: dict[object, list[_Skip]] = defaultdict(list)
    for case in seen.plan.cases if NAME in seen.asked.mode.trials else ():
        result = seen.result(case.id)
        if result and case.function:
            slowest[case.function.nodeid] = max(slowest[case.function.nodeid], result.duration)
        if (
            result
            and (guard := result.guard)
            and not guard.unliftable
            and case.expected not in ("elsewhere", "missing")
        ):
            by_guard[guard.file, guard.line].append((case, guard))
    tasks = []
    for case, guard in _fair_order(by_guard.values(), seen.asked.challenge_limit):
        use = guard.line if guard.shared_line else None
        lift = Lift(guard.form, guard.path or "", guard.shared_line or guard.line or 0, not case.item, use)
        usual = slowest[case.function and case.function.nodeid]
        timeout = case.time_for_a_challenge(usual, least=_SHORTEST_TIMEOUT)
        waiting = (key for key, result in results(seen.attempts[case.id]).items() if not result)
        tasks += [trial_task(case, NAME, lift, timeout, key) for key in waiting]
    return tasks


def results(attempts: Sequence[Attempt]) -> dict[str, Result | None]:
    """By key. A file that skips as a whole is first collected without its guard, and then has one for each case."""
    made = {one.key: one.result for one in attempts if isinstance(one.change, Lift)}
    if (first := made.get("")) and (revealed := first.evidence.find(Revealed)):
        return {key: made.get(key) for key in revealed.keys}
    return {"": first}


def _fair_order(groups: Iterable[list[_Skip]], most: int | None) -> Iterator[_Skip]:
    rest = []
    for group in groups:
        few = min(most or _FIRST_FEW, len(group))
        spread = {position * len(group) // few for position in range(few)}
        yield from (group[position] for position in sorted(spread))
        rest += [pair for position, pair in enumerate(group) if position not in spread and not most]
    yield from rest
