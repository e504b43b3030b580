"""Reruns skipped cases in throwaway processes, each with its one guard lifted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from gpurun.plan.model import PlannedCase
from gpurun.runner import collect
from gpurun.runner.dispatch import Dispatcher
from gpurun.runner.lanes import Task
from gpurun.runner.nursery import Nursery
from gpurun.worker.evidence import GuardTrace, Inconclusive
from gpurun.worker.job import Lift
from gpurun.worker.results import FAILURES, Result
from gpurun.worker.tagged import ByType

_SHORTEST_TIMEOUT = 30
_FIRST_FEW = 3


def liftable(
    cases: Iterable[PlannedCase], results: Mapping[str, Result], most: int | None
) -> list[tuple[PlannedCase, GuardTrace]]:
    """The cases to challenge: a few of every guard first, so that an interrupt leaves a fair sample."""
    by_guard: dict[object, list[tuple[PlannedCase, GuardTrace]]] = defaultdict(list)
    for case in cases:
        guard = results[case.id].guard if case.id in results else None
        if guard and not guard.unliftable and case.expected not in ("elsewhere", "missing"):
            by_guard[guard.path, guard.line].append((case, guard))
    first, rest = [], []
    for group in by_guard.values():
        few = min(most or _FIRST_FEW, len(group))
        spread = {position * len(group) // few for position in range(few)}
        first += [group[position] for position in sorted(spread)]
        rest += [pair for position, pair in enumerate(group) if position not in spread and not most]
    return first + rest


async def challenge(
    nursery: Nursery,
    skipped: list[tuple[PlannedCase, GuardTrace]],
    slowest: Mapping[str, float],
    record: Callable[[PlannedCase, Result], None],
) -> list[str]:
    """`slowest` gives the longest that each test function took when it ran. Returns any problems."""
    tasks: list[Task] = []
    for case, guard in skipped:
        suite = case.variant.suite
        usual = slowest.get(case.function.nodeid, 0) if case.function else 0
        timeout = suite.challenge_timeout or min(suite.timeout, max(_SHORTEST_TIMEOUT, 3 * usual))
        lift = Lift(guard.form, guard.path or "", guard.line or 0)
        if case.item:
            tasks.append(Task(case, case.item, timeout, lift))
            continue
        # A file skipped as a whole: its cases appear only once its guard is gone.
        setting = replace(nursery.recipes.first_setting(case.variant), only=case.path)
        job = nursery.recipes.job(setting, "worker", lift, collect.describe(suite))
        lifted = await collect.collect_and_dismiss(nursery, setting, job)
        items = [item for found in lifted.found for item in found.items if item.selected]
        obstacles = [one.result for one in lifted.uncollected if one.path.startswith(case.path)]
        if obstacles or not items:
            record(case, _fold(obstacles))
        else:
            tasks += [Task(case, item, timeout, lift) for item in items]

    awaited = Counter(task.case.id for task in tasks)
    arrived: dict[str, list[Result]] = defaultdict(list)

    def gather(task: Task, result: Result) -> None:
        arrived[task.case.id].append(result)
        if len(arrived[task.case.id]) == awaited[task.case.id]:
            record(task.case, _fold(arrived.pop(task.case.id)))

    dispatcher = Dispatcher(nursery, gather, {})
    await dispatcher.run(tasks)
    return dispatcher.problems


def _fold(results: list[Result]) -> Result:
    """A file's guard was needless only if some of its cases pass and none fails."""
    failed = [result for result in results if result.outcome in FAILURES]
    passed = [
        result
        for result in results
        if result.outcome in ("passed", "xpassed") and not result.evidence.find(Inconclusive)
    ]
    return (
        failed
        or passed
        or results
        or [Result("not_run", evidence=ByType.of(Inconclusive("without the guard, it has no cases")))]
    )[0]
