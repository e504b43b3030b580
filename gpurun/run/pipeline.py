"""The one way through that run, audit, init, plan, simulate and where share."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from gpurun.audit import levels
from gpurun.audit.provenance import Occasion
from gpurun.audit.record import record
from gpurun.audit.report import Command, Report, masked
from gpurun.hardware.machine import Machine, Survey
from gpurun.matrix.suite import Matrix
from gpurun.plan import build, cover, variants
from gpurun.plan.model import Plan
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant
from gpurun.process import host
from gpurun.run import event_loop
from gpurun.run.journal import restore
from gpurun.run.keeper import Onlooker, RunKeeper
from gpurun.run.options import Options
from gpurun.run.state import State
from gpurun.run.supervisor import Supervisor


@dataclass
class Pipeline:
    command: Command
    matrices: Sequence[Matrix]
    selection: Selection
    options: Options
    progress: Callable[[], AbstractContextManager[Onlooker]]
    state: State | None = None
    _ended: list[RunKeeper] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.suites = [suite for matrix in self.matrices for suite in matrix.suites]
        self.variants = {suite: variants.expand(suite) for suite in self.suites}
        self.selection.check(self.suites)
        levels.check_matrix(self.suites)

    def run(self, here: Survey, planned_for: Sequence[Machine] = ()) -> list[Report]:
        """Collects and runs on `here`. A plan may be for other machines, and has a report for each."""
        machines = planned_for or [here.machine]
        with self.progress() as progress:
            supervisor = self._supervisor(here.machine, machines, replace(self.options, taken=here.taken), progress)
            event_loop.supervise([supervisor])
        self._ended = [kept := supervisor.kept]
        others = [] if kept.seen.interrupted else [self._plan(kept.collections, machine) for machine in machines[1:]]
        return [self.record(plan, kept.seen, kept.collections) for plan in (kept.plan, *others)]

    def simulate(self, machines: Sequence[Machine]) -> list[Report]:
        """The machines share this host's cores, and no GPU limits them."""
        jobs = self.options.jobs if isinstance(self.options.jobs, int) else host.automatic_jobs(machines[0])
        options = replace(self.options, jobs=max(1, jobs // len(machines)))
        with self.progress() as progress:
            supervisors = [self._supervisor(machine, [machine], options, progress) for machine in machines]
            event_loop.supervise(supervisors, at_once=jobs)
        self._ended = [supervisor.kept for supervisor in supervisors]
        return [self.record(kept.plan, kept.seen, kept.collections) for kept in self._ended]

    def _supervisor(
        self, here: Machine, machines: Sequence[Machine], options: Options, progress: Onlooker
    ) -> Supervisor:
        wanted = [
            variant
            for suite in filter(self.selection.includes, self.suites)
            for variant in self.variants[suite]
            if self.selection.admits(variant.cell) and any(map(variant.is_collected_on, machines))
        ]
        make_plan = functools.partial(self._plan, machine=machines[0])
        return Supervisor(here, wanted, self.selection, options, progress, make_plan, self.state)

    def judge_again(self, matrix: Matrix) -> list[Report]:
        """What a matrix of one suite, for the same tests, makes of the runs that have just ended. Nothing is run."""
        suite = replace(matrix.suites[0], name=self.suites[0].name)  # case ids hold the name
        other = replace(self, matrices=[replace(matrix, suites=(suite,))], selection=Selection())
        [variant], reports = other.variants[suite], []
        for kept in self._ended:
            [collected] = kept.collections.values()
            collections = {variant: replace(collected, facts=replace(collected.facts, entries=list(suite.tests)))}
            plan = build.build(other.variants, collections, kept.plan.machine, other.selection)
            reports.append(other.record(plan, Observations(kept.seen.attempts), collections))
        return reports

    def salvage(self, state: State) -> Report | None:
        """The report on a run that was killed, from what it left in its state folder."""
        if not (snapshot := state.snapshot()):
            return None
        every = (variant for its_variants in self.variants.values() for variant in its_variants)
        collections = {v: snapshot.collections[str(v)] for v in every if str(v) in snapshot.collections}
        plan, seen = self._plan(collections, snapshot.machine), Observations()
        restore(seen, plan, state.journal.read()[1])
        return self.record(plan, replace(seen, resumed=0), collections)

    def outline(self, machine: Machine) -> Plan:
        """A plan with one record for each suite, for when nothing could be collected."""
        return build.outline(filter(self.selection.includes, self.suites), machine, self.selection.shard)

    def _plan(self, collections: Mapping[Variant, Collected], machine: Machine) -> Plan:
        return build.build(self.variants, collections, machine, self.selection)

    def record(self, plan: Plan, seen: Observations, collections: Mapping[Variant, Collected]) -> Report:
        options = self.options
        occasion = Occasion(
            self.command,
            self.suites,
            self.selection,
            options.challenge,
            options.allow_empty,
            options.same_packages,
            options.required,
        )
        unlisted = {
            path: matrix.suites[0]
            for matrix in (self.matrices if self.command != "where" else ())
            for path in cover.unlisted_files(matrix, collections)
            if not cover.is_ignored(path, matrix.suites[0], plan.machine)
        }
        recorded = masked(record(occasion, plan, seen, unlisted))
        levels.override(recorded, self.options.severity)
        return recorded
