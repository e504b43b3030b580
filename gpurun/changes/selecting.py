"""--changed-since: leaves a plan with the cases that a change can affect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurun.changes import checkout, differences, maps
from gpurun.changes.checkout import Checkout
from gpurun.changes.differences import ChangesSince
from gpurun.changes.maps import Map, MappedVariant, Recording
from gpurun.hardware.machine import Machine
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.selection import Selection
from gpurun.plan.timings import Time, Timings
from gpurun.plan.variants import Collected, Variant


class LeftOut(NamedTuple):
    case: PlannedCase
    recording: Recording
    position: int  # of its set
    seconds: float
    is_exact: bool  # the recording is of this machine


class _Candidate(NamedTuple):
    """Where a variant's cases may be on record."""

    recording: Recording
    variant: MappedVariant
    objection: str | None


@dataclass
class Selector:
    map: Map
    absent: Sequence[str]  # the maps that were named and do not exist
    left_out: dict[tuple[str, str], LeftOut] = field(default_factory=dict)  # by machine and id

    def narrow(self, plan: Plan, collections: Mapping[Variant, Collected], selection: Selection) -> Timings:
        """Returns the times that the map has for the cases."""
        timings, changed_files = Timings("the map"), set[str]()
        for here in checkout.by_suite(collections):
            compared: dict[int, ChangesSince] = {}
            sources = {one: list(self._sources(here, one, plan.machine, selection)) for one in here.collections}
            for case in plan.cases:
                if case.variant in sources and case.expected != "elsewhere" and not case.is_waived:
                    self._decide(plan, case, sources[case.variant], here, compared, timings)
            changed_files.update(file for one in compared.values() for file in one.changed_files)
        plan.unselected += list(plan.unaffected)
        plan.cases = [case for case in plan.cases if case.id not in plan.unaffected]
        touched = changed_files | {case.function.file for case in plan.cases if case.function}
        plan.flaws = [(suite, flaw) for suite, flaw in plan.flaws if flaw.file in touched or not plan.unaffected]
        plan.leaks = [(suite, leak) for suite, leak in plan.leaks if leak.file in touched or not plan.unaffected]
        plan.notices = {key: one for key, one in plan.notices.items() if key[0] != "unused_rule" or not plan.unaffected}
        return timings

    def _sources(
        self, here: Checkout, variant: Variant, machine: Machine, selection: Selection
    ) -> Iterator[_Candidate]:
        """A simulation that has no map of its own takes those of other machines, for it promises no outcome."""
        recordings, settings = self.map.recordings, here.settings(variant, selection)
        takes_any = machine.simulated and all(differences.of_the_machine(one, machine) for one in recordings)
        if takes_any:
            recordings = [one for one in recordings if one.machine.architecture == machine.architecture] or recordings
        for recording in recordings:
            for mapped in recording.variants:
                objection = None if takes_any else differences.of_the_machine(recording, machine)
                if here.suite.digest and mapped.matrix != here.suite.tables_digest and (mapped.matrix or not takes_any):
                    objection = objection or f"the matrix has changed, in {here.suite.path_of(here.suite.place.file)}"
                if mapped.settings != settings and not takes_any:
                    objection = objection or "its variables, its options or the arguments for pytest have changed"
                yield _Candidate(recording, mapped, objection)

    def _decide(
        self,
        plan: Plan,
        case: PlannedCase,
        sources: Sequence[_Candidate],
        here: Checkout,
        compared: dict[int, ChangesSince],
        timings: Timings,
    ) -> None:
        key = checkout.key_of(case)
        known = [source for source in sources if key in source.variant.cases]
        fitting = [source for source in known if not source.objection]
        if not fitting:
            absent = f"{self.absent[0]} does not exist" if self.absent else None
            case.selected_by = absent or next((source.objection for source in known), "it is not in the map")
        for recording, variant, _ in fitting:
            position, seconds = variant.cases[key]
            if id(recording) not in compared:
                compared[id(recording)] = ChangesSince(recording, self.map.outlines, here, plan.machine)
            found = compared[id(recording)]
            if position == maps.UNSETTLED:
                case.selected_by = "it neither passed nor skipped when the map was saved"
            elif case.function and variant.fixtures.get(case.function.nodeid) != case.function.fixtures:
                case.selected_by = found.cause(position) or "its fixtures have changed"
            case.selected_by = case.selected_by or found.cause(position)
            if case.selected_by:
                break
        else:
            if fitting:
                plan.unaffected[case.id] = seconds
                self.left_out[plan.machine.title, case.id] = LeftOut(case, recording, position, seconds, found.is_exact)
        if case.selected_by and known:
            time = Time((fitting or known)[0].variant.cases[key][1])
            timings.by_nodeid[case.nodeid] = timings.by_id.setdefault(plan.machine.label, {})[case.id] = time
