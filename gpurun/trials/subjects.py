"""The passing cases on which memory is filled and kernels are changed, and the order in which they are tried."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.kernels.inventory import Inventory, OwnKernel
from gpurun.plan.model import PlannedCase
from gpurun.trials import control
from gpurun.worker.interventions.experiment import Experiment
from gpurun.worker.interventions.fill_memory import FillMemory
from gpurun.worker.messages.evidence import Experimented, Launches
from gpurun.worker.messages.results import PASSES, Result

SURVEY = FillMemory()


@dataclass(eq=False)
class Subject:
    case: PlannedCase
    attempts: Sequence[Attempt]
    result: Result
    launches: Launches
    inventory: Inventory

    @cached_property
    def kernels(self) -> list[OwnKernel]:
        return self.inventory.among(self.launches)

    @cached_property
    def survey(self) -> Result | None:
        """Its run with all memory filled, which also shows what it allocates and writes."""
        return next(reversed(control.results(self.attempts, SURVEY)), None)

    @cached_property
    def seen(self) -> Experimented:
        return (self.survey and self.survey.evidence.find(Experimented)) or Experimented()

    @property
    def was_surveyed(self) -> bool:
        return bool(self.survey and self.survey.outcome in PASSES)

    @property
    def seconds(self) -> float:
        """Its first run may have had to compile."""
        return (self.survey if self.survey and self.was_surveyed else self.result).duration

    @property
    def test(self) -> object:
        return self.case.variant, self.case.function and self.case.function.nodeid

    def shown(self, change: Experiment, *, times: int = 1) -> control.Shown | None:
        return control.shown(self.attempts, change, times=times)

    def task(self, trial: str, change: Experiment, *, times: int = 1) -> Task:
        return control.task(self.case, self.attempts, trial, change, times=times)


def may_be_rerun(case: PlannedCase, result: Result | None) -> bool:
    is_allowed = case.item and "no_challenge" not in case.item.marks and not case.added_by
    return bool(is_allowed and result and result.outcome in PASSES)


def of(seen: Observations, trial: str) -> list[Subject]:
    found = []
    for case in seen.plan.cases if trial in seen.asked.mode.trials else ():
        result = seen.result(case.id)
        if result and may_be_rerun(case, result) and (launches := result.evidence.find(Launches)):
            found.append(Subject(case, seen.attempts[case.id], result, launches, seen.inventory(case.variant.suite)))
    return quickest_of_each_test_first(found)


def quickest_of_each_test_first(subjects: Iterable[Subject]) -> list[Subject]:
    """The cases of one test share its checks, so another test is the likelier to notice."""
    seen, turns = Counter[object](), []
    for one in sorted(subjects, key=lambda one: one.seconds):
        seen[one.test] += 1
        turns.append((seen[one.test], one))
    return [one for _, one in sorted(turns, key=lambda pair: pair[0])]


def next_few(waiting: list[Subject], tried: int) -> list[Subject]:
    """One at first, and four times as many each time that none has noticed."""
    return waiting[: 1 + 3 * tried]
