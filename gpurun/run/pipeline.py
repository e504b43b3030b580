"""The one way through that run, audit, init, plan, simulate and where share."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from gpurun.attempts.observations import Observations
from gpurun.audit import levels
from gpurun.audit.record import record
from gpurun.audit.report import Report
from gpurun.changes import recording
from gpurun.changes.maps import Map
from gpurun.changes.selecting import Selector
from gpurun.hardware.machine import Machine, Survey
from gpurun.matrix.suite import Matrix
from gpurun.plan import build, variants
from gpurun.plan.invocation import MODES, Invocation
from gpurun.plan.model import Plan
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant
from gpurun.process import host
from gpurun.run import event_loop
from gpurun.run.journal import restore
from gpurun.run.keeper import Onlooker, Onlookers
from gpurun.run.state import State
from gpurun.run.supervisor import Supervisor


@dataclass
class Pipeline:
    asked: Invocation
    progress: Callable[[], AbstractContextManager[Onlookers]]
    state: State | None = None
    selector: Selector | None = None
    _ended: list[Observations] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.variants = {suite: variants.expand(suite) for suite in self.asked.suites}
        self.asked.selection.check(self.asked.suites)
        levels.check_matrix(self.asked.suites)

    @property
    def selected_variants(self) -> list[Variant]:
        return [variant for suite in self.asked.selected_suites for variant in self.variants[suite]]

    def run(self, here: Survey, planned_for: Sequence[Machine] = ()) -> list[Report]:
        """Collects and runs on `here`. A plan may be for other machines, and has a report for each."""
        machines = planned_for or [here.machine]
        with self.progress() as progress:
            event_loop.supervise([supervisor := self._supervisor(here, machines, self.asked, progress.of(""))])
        self._ended = [seen := supervisor.seen]
        others = [] if seen.interrupted else [self._plan(seen.collections, machine) for machine in machines[1:]]
        return [record(replace(seen, plan=plan)) for plan in (seen.plan, *others)]

    def simulate(self, machines: Sequence[Machine]) -> list[Report]:
        """The machines share this host's cores, and no GPU limits them."""
        jobs = self.asked.jobs if isinstance(self.asked.jobs, int) else host.automatic_jobs(machines[0])
        asked = replace(self.asked, jobs=max(1, jobs // len(machines)))
        with self.progress() as progress:
            supervisors = [
                self._supervisor(Survey(one), [one], asked, progress.of(one.product if machines[1:] else ""))
                for one in machines
            ]
            event_loop.supervise(supervisors, at_once=jobs)
        self._ended = [supervisor.seen for supervisor in supervisors]
        return list(map(record, self._ended))

    def _supervisor(
        self, here: Survey, machines: Sequence[Machine], asked: Invocation, progress: Onlooker
    ) -> Supervisor:
        admitted = (variant for variant in self.selected_variants if asked.selection.admits(variant.cell))
        wanted = [variant for variant in admitted if any(map(variant.is_collected_on, machines))]
        return Supervisor(here, asked, wanted, progress, functools.partial(self._plan, machine=machines[0]), self.state)

    def map(self, outputs: Collection[str]) -> Map:
        """Of the runs that have just ended."""
        return recording.map_of(self._ended, self.selector.left_out if self.selector else {}, outputs)

    def judge_again(self, matrix: Matrix) -> list[Report]:
        """What a matrix of one suite, for the same tests, makes of the runs that have just ended. Nothing is run."""
        suite = replace(matrix.suites[0], name=self.asked.suites[0].name)  # case ids hold the name
        asked = replace(self.asked, matrices=[replace(matrix, suites=(suite,))], selection=Selection())
        [variant], reports = variants.expand(suite), []
        for seen in self._ended:
            [collected] = seen.collections.values()
            collections = {variant: replace(collected, facts=replace(collected.facts, entries=list(suite.tests)))}
            plan = build.build({suite: [variant]}, collections, seen.plan.machine, asked.selection)
            reports.append(record(Observations(asked, plan, collections, seen.attempts)))
        return reports

    def salvage(self, state: State) -> Report | None:
        """The report on a run that was killed, from what it left in its state folder."""
        if not (snapshot := state.snapshot()):
            return None
        saved = snapshot.collections
        collections = {variant: saved[str(variant)] for variant in self.selected_variants if str(variant) in saved}
        seen = Observations(self.asked, self._plan(collections, snapshot.machine), collections)
        restore(seen, state.journal.read()[1])
        return record(replace(seen, resumed=0))

    def unstarted(self, here: Survey | None, machine: Machine) -> Report:
        """The report on a run that never began. Without a host that can collect, each suite is one record."""
        if not here:
            plan = build.outline(self.asked.selected_suites, machine, self.asked.selection.shard)
            return record(Observations(self.asked, plan))
        with self.progress() as progress:
            supervisor = self._supervisor(here, [machine], replace(self.asked, mode=MODES["plan"]), progress.of(""))
            event_loop.supervise([supervisor])
        return record(replace(supervisor.seen, asked=self.asked))

    def _plan(self, collections: Mapping[Variant, Collected], machine: Machine) -> Plan:
        narrow = self.selector.narrow if self.selector else None
        return build.build(self.variants, collections, machine, self.asked.selection, narrow)
