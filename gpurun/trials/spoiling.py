"""Shows how wrong an output of a kernel or of an operator may be, and still let every case pass."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gpurun.attempts.attempt import changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.kernels.inventory import Inventory, OwnKernel, Writer
from gpurun.trials import control, kernels, subjects
from gpurun.trials.control import Shown
from gpurun.trials.subjects import Subject
from gpurun.worker.interventions.spoil_output import SpoilOutput
from gpurun.worker.messages.evidence import Experimented, Spoiling, Written
from gpurun.worker.messages.results import Result

NAME = "spoiled"
_LARGER: tuple[Spoiling, ...] = ("zero", "double")  # than a tenth
_LEAST_SECONDS, _TIMES_ITS_CASES = 120, 4  # that the runs for one kernel may take between them


@dataclass(eq=False)
class OutputSearch:
    """For a case that notices a change to one output, in the launches that have one value of one flag."""

    writer: Writer
    argument: str
    flag: str  # empty if the kernel has none
    ways: list[Spoiling] = field(default_factory=list)
    is_scratch: bool = True
    cases: dict[Subject, Written] = field(default_factory=dict)  # each with the flags that all those launches have

    def change(self, one: Subject, how: Spoiling) -> SpoilOutput:
        written = self.cases[one]
        return SpoilOutput(
            written.name, written.kernel.file if written.kernel else None, self.argument, written.flags, how
        )

    @cached_property
    def shown(self) -> dict[Spoiling, dict[Subject, Shown | None]]:
        """A case that notices a tenth more would notice the larger changes, so they wait until one has not."""
        found = {how: {one: one.shown(self.change(one, how)) for one in self.cases} for how in self.ways}
        if (tenth := found.get("tenth")) and ("fails" in tenth.values() or "passes" not in tenth.values()):
            return {how: its for how, its in found.items() if how not in _LARGER}
        return found

    @property
    def noticed(self) -> dict[Spoiling, Result]:
        """Each change that some case has noticed, with that failure."""
        found = {how: one for how, its in self.shown.items() for one in its if its[one] == "fails"}
        failures = {how: control.results(one.attempts, self.change(one, how))[-1] for how, one in found.items()}
        return dict.fromkeys(_LARGER, failures["tenth"]) | failures if "tenth" in failures else failures

    @property
    def unnoticed(self) -> list[Spoiling]:
        """By every case, though it changed the values in some."""
        return [
            how for how in self.ways if self._all_pass(how) and any(self._took_effect(one, how) for one in self.cases)
        ]

    @property
    def undecided(self) -> list[Spoiling]:
        return [how for how in self.ways if how not in self.noticed and not self._all_pass(how)]

    def _all_pass(self, how: Spoiling) -> bool:
        return set(self.shown.get(how, {}).values()) == {"passes"}

    def _took_effect(self, one: Subject, how: Spoiling) -> bool:
        result = control.results(one.attempts, self.change(one, how))[-1]
        return (result.evidence.find(Experimented) or Experimented()).took_effect

    def next_runs(self) -> Iterator[tuple[Subject, SpoilOutput]]:
        for how, shown in self.shown.items():
            waiting = [one for one in shown if not shown[one]]
            for one in () if "fails" in shown.values() else subjects.next_few(waiting, len(shown) - len(waiting)):
                yield one, self.change(one, how)


def due(seen: Observations) -> list[Task]:
    tasks = []
    for its in searches(seen).values():
        cases = {one for search in its for one in search.cases}
        runs = {(one, repr(change)): change for search in its for one, change in search.next_runs()}
        made = (pair for one in cases for pair in changed(one.attempts, SpoilOutput))
        names = {written.name for search in its for written in search.cases.values()}
        left = max(_LEAST_SECONDS, _TIMES_ITS_CASES * sum(one.seconds for one in cases))
        left -= sum(result.duration for change, result in made if change.name in names)
        for (one, _), change in sorted(runs.items(), key=lambda run: run[0][0].seconds):
            if (left := left - one.seconds) > 0:
                tasks.append((one.seconds, one.task(NAME, change)))
    return [task for _, task in sorted(tasks, key=lambda pair: pair[0])]


def searches(seen: Observations) -> dict[tuple[Inventory, Writer], list[OutputSearch]]:
    """Of the project's own kernels and operators, but for those that nothing checks at all."""
    of_all = subjects.of(seen, NAME)
    calls: dict[tuple[Inventory, Writer], dict[Subject, list[Written]]] = defaultdict(lambda: defaultdict(list))
    for one in of_all:
        for written in one.seen.written:
            if writer := one.inventory.writer(written):
                calls[one.inventory, writer][one].append(written)
    unchecked, launchers = kernels.unchecked(of_all), defaultdict[OwnKernel, list[Subject]](list)
    for one in of_all:
        for kernel in one.kernels:
            launchers[kernel].append(one)
    return {
        (inventory, writer): _searches(writer, its, _unsurveyed(its, launchers[writer.kernel] if writer.kernel else []))
        for (inventory, writer), its in calls.items()
        if not any((inventory, kernel) in unchecked for kernel in inventory.launched_by(_all(its)))
    }


def _all(calls: dict[Subject, list[Written]]) -> list[Written]:
    return [written for its in calls.values() for written in its]


def _unsurveyed(calls: dict[Subject, list[Written]], launchers: list[Subject]) -> list[Subject]:
    """They may launch it with any flags."""
    return [one for one in dict.fromkeys([*calls, *launchers]) if not one.was_surveyed or one not in calls]


def _searches(writer: Writer, calls: dict[Subject, list[Written]], unsurveyed: list[Subject]) -> list[OutputSearch]:
    found: dict[tuple[str, str], OutputSearch] = {}
    for written in _all(calls):
        for argument, ways in written.outputs.items():
            for flag in written.flags or [""]:
                search = found.setdefault((argument, flag), OutputSearch(writer, argument, flag))
                search.ways = max(search.ways, ways, key=len)
                search.is_scratch &= argument in written.scratch
    some, in_order = _all(calls)[0], subjects.quickest_of_each_test_first(dict.fromkeys([*calls, *unsurveyed]))
    for search in found.values():
        for one in in_order:
            having = [its.flags for its in calls.get(one, ()) if search.flag in its.flags or not search.flag]
            if one in unsurveyed:
                search.cases[one] = Written(some.name, some.kernel, [search.flag] if search.flag else [])
            elif having:
                search.cases[one] = Written(
                    some.name, some.kernel, [f for f in having[0] if all(f in h for h in having)]
                )
    return list(found.values())
