"""Shows whether any case would notice if a kernel did nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.kernels.inventory import Inventory, OwnKernel, by_the_driver
from gpurun.plan.model import PlannedCase
from gpurun.trials import control
from gpurun.worker.interventions.drop_kernel import DropKernel
from gpurun.worker.messages.evidence import Launches
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import PASSES, Result

NAME = "dropped"
_SHORTEST_TIMEOUT = 120  # a new process may have to tune and compile what the case's own found ready


@dataclass
class _Launcher:
    case: PlannedCase
    launches: Launches
    seconds: float
    attempts: Sequence[Attempt]

    def task(self, change: Intervention) -> Task:
        timeout = self.case.time_for_a_challenge(self.seconds, least=_SHORTEST_TIMEOUT)
        return trial_task(self.case, NAME, change, timeout)


def due(seen: Observations) -> list[Task]:
    """The quickest case of each kernel, and four times as many each time that none has noticed."""
    launchers: dict[tuple[Inventory, OwnKernel], list[_Launcher]] = defaultdict(list)
    cases = seen.plan.cases if NAME in seen.asked.mode.trials else ()
    for case in (case for case in cases if case.item and "no_challenge" not in case.item.marks):
        result = seen.result(case.id)
        if result and result.outcome in PASSES and (launches := result.evidence.find(Launches)):
            for kernel in (known := seen.inventory(case.variant.suite)).among(launches):
                launchers[known, kernel].append(_Launcher(case, launches, result.duration, seen.attempts[case.id]))
    tasks = (task for (known, kernel), its in launchers.items() for task in _next(kernel, its, known))
    return list({(task.case.id, repr(task.change)): task for task in tasks}.values())


def passed_without(attempts: Sequence[Attempt]) -> list[str]:
    """The kernels that the case tried to launch in vain, and passed all the same."""
    passes = ((kernel, result) for kernel, result in _results(attempts).items() if result.outcome in PASSES)
    return [kernel for kernel, result in passes if (result.evidence.find(Launches) or Launches()).dropped]


def _results(attempts: Sequence[Attempt]) -> dict[str, Result]:
    return {drop.kernel: result for drop, result in changed(attempts, DropKernel)}


def _next(kernel: OwnKernel, launchers: list[_Launcher], inventory: Inventory) -> Iterator[Task]:
    waiting = [one for one in launchers if kernel.id not in _results(one.attempts)]
    objecting = [one for one in launchers if kernel.id in _results(one.attempts).keys() - passed_without(one.attempts)]
    controls = [control.passes(one.attempts, DropKernel) for one in objecting]
    if True in controls:
        return
    if None in controls:
        yield objecting[controls.index(None)].task(control.UNCHANGED)
        return
    for one in _quickest_of_each_test_first(waiting)[: 1 + 3 * (len(launchers) - len(waiting))]:
        files = [launched.file for launched in one.launches.triton if inventory.of_triton(launched) == kernel]
        symbols = [name for name in by_the_driver(one.launches) if kernel in inventory.named(name)]
        yield one.task(DropKernel(kernel.id, kernel.name, files, symbols))


def _quickest_of_each_test_first(launchers: list[_Launcher]) -> list[_Launcher]:
    """The cases of one test share its checks, so another test is the likelier to notice."""
    seen, turns = Counter[object](), []
    for one in sorted(launchers, key=lambda one: one.seconds):
        seen[test := one.case.function and one.case.function.nodeid] += 1
        turns.append((seen[test], one))
    return [one for _, one in sorted(turns, key=lambda pair: pair[0])]
