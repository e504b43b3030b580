"""Shows whether any case would notice if a kernel did nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.kernels.inventory import Inventory, OwnKernel, by_the_driver
from gpurun.trials import control, subjects
from gpurun.trials.subjects import Subject
from gpurun.worker.interventions.drop_kernel import DropKernel

NAME = "dropped"


def due(seen: Observations) -> list[Task]:
    tasks = []
    for (_, kernel), launchers in _launchers(subjects.of(seen, NAME)).items():
        shown = {one: one.shown(_drop(kernel, one)) for one in launchers}
        waiting = [one for one in launchers if not shown[one]]
        if "fails" not in shown.values():
            # A pass in a reused process is confirmed in a new one only once no other case is left to notice.
            untried = [one for one in waiting if not control.results(one.attempts, _drop(kernel, one))]
            chosen = subjects.next_few(untried, len(launchers) - len(untried))
            chosen = chosen or subjects.next_few(waiting, len(launchers) - len(waiting))
            tasks += [one.task(NAME, _drop(kernel, one)) for one in chosen]
    return list({(task.case.id, repr(task.change)): task for task in tasks}.values())


def passed_without(attempts: Sequence[Attempt]) -> list[str]:
    """The kernels that the case tried to launch in vain, and passed all the same."""
    drops = (replace(drop, fresh=False) for drop, _ in changed(attempts, DropKernel))
    return list({drop.kernel: None for drop in drops if control.shown(attempts, drop) == "passes"})


def unchecked(of_all: list[Subject]) -> set[tuple[Inventory, OwnKernel]]:
    """Those that no case has missed, though each has been tried."""
    found = set()
    for (inventory, kernel), launchers in _launchers(of_all).items():
        drops = [(one, _drop(kernel, one)) for one in launchers]
        is_tried = all(control.results(one.attempts, drop) or one.shown(drop) for one, drop in drops)
        if is_tried and "fails" not in (shown := {one.shown(drop) for one, drop in drops}) and shown != {"nothing"}:
            found.add((inventory, kernel))
    return found


def _launchers(of_all: list[Subject]) -> dict[tuple[Inventory, OwnKernel], list[Subject]]:
    found: dict[tuple[Inventory, OwnKernel], list[Subject]] = defaultdict(list)
    for one in of_all:
        for kernel in one.kernels:
            found[one.inventory, kernel].append(one)
    return {key: subjects.quickest_of_each_test_first(its) for key, its in found.items()}


def _drop(kernel: OwnKernel, one: Subject) -> DropKernel:
    files = [launched.file for launched in one.launches.triton if one.inventory.of_triton(launched) == kernel]
    symbols = [name for name in by_the_driver(one.launches) if kernel in one.inventory.named(name)]
    return DropKernel(kernel.id, kernel.name, files, symbols)
