"""Runs skipped cases without their guards."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.plan.model import PlannedCase
from gpurun.worker.interventions.lift import Lift
from gpurun.worker.messages.evidence import GuardTrace, Revealed
from gpurun.worker.messages.results import PASSES, Result

NAME = "challenge"
_SHORTEST_TIMEOUT = 30
_FIRST_FEW, _SAMPLE = 3, 12
_Skip = tuple[PlannedCase, GuardTrace]


def due(seen: Observations) -> list[Task]:
    """A sample of every guard comes first. Its other cases follow, unless the sample kept failing alike."""
    slowest: dict[object, float] = defaultdict(float)  # by test function
    for case in seen.plan.cases if NAME in seen.asked.mode.trials else ():
        result = seen.result(case.id)
        if result and case.function:
            slowest[case.function.nodeid] = max(slowest[case.function.nodeid], result.duration)
    by_guard = _by_guard(seen)
    tasks, limit = [], seen.asked.challenge_limit
    chosen = _fair_order(by_guard.values(), limit or _SAMPLE)
    if not limit and all(all(results(seen.attempts[case.id]).values()) for case, _ in chosen):
        chosen = [skip for group in by_guard.values() if not _end_alike(group, seen) for skip in group]
    for case, guard in chosen:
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


def spared(seen: Observations) -> dict[str, Sequence[Result | None]]:
    """The cases that were not tried because their guard's sample ended alike, each with what came of the sample."""
    groups = () if seen.asked.challenge_limit else _by_guard(seen).values()
    alike = ((group, _end_alike(group, seen)) for group in groups if group[_SAMPLE:])
    untried = ((case, ends) for group, ends in alike for case, _ in group if ends)
    return {case.id: ends for case, ends in untried if not results(seen.attempts[case.id]).get("")}


def _by_guard(seen: Observations) -> dict[object, list[_Skip]]:
    found: dict[object, list[_Skip]] = defaultdict(list)
    for case in seen.plan.cases if NAME in seen.asked.mode.trials else ():
        guard = result.guard if (result := seen.result(case.id)) else None
        if guard and not guard.unliftable and case.expected not in ("elsewhere", "missing"):
            found[guard.file, guard.line].append((case, guard))
    return found


def _end_alike(group: list[_Skip], seen: Observations) -> list[Result]:
    """The results of its sample, if none passed and no cause came up only once, so that more would show nothing new."""
    ends = [result for case, _ in _sample(group, _SAMPLE) for result in results(seen.attempts[case.id]).values()]
    made = [result for result in ends if result and (result.outcome not in PASSES or result.guard)]
    is_telling = len(made) == len(ends) and all(case.item for case, _ in group)
    return made if is_telling and 1 not in Counter(map(_cause, made)).values() else []


def _cause(result: Result) -> object:
    """Without the figures of its message. Comparisons keep theirs, since each may fail for a cause of its own."""
    if guard := result.guard:
        return guard.file, guard.line
    message = result.message or ""
    return message if message.startswith(("Assert", "assert", "Failed")) else re.split(r"\d", message)[0]


def _sample(group: list[_Skip], size: int) -> list[_Skip]:
    """Half of it at most is for the different values that the guard read. The rest is spread evenly."""
    differing = list({repr(guard.values): position for position, (_, guard) in enumerate(group)}.values())
    positions = range(len(group))
    spread = [*_spread(positions, min(size, _FIRST_FEW)), *_spread(differing, size // 2), *_spread(positions, size)]
    return [group[position] for position in list(dict.fromkeys(spread))[:size]]


def _spread(positions: Sequence[int], count: int) -> list[int]:
    return [positions[number * len(positions) // count] for number in range(count)]


def _fair_order(groups: Iterable[list[_Skip]], most: int) -> list[_Skip]:
    """A few of every guard come first, so that an interrupt leaves something of each."""
    samples = [_sample(group, min(most, len(group))) for group in groups]
    return [skip for part in (slice(_FIRST_FEW), slice(_FIRST_FEW, None)) for one in samples for skip in one[part]]
