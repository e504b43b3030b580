"""The one way through that run, audit, init, plan and simulate share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from gpurun.audit import levels
from gpurun.audit.provenance import Occasion
from gpurun.audit.record import record
from gpurun.audit.report import Command, Report
from gpurun.hardware.machine import Machine
from gpurun.matrix.suite import Matrix
from gpurun.plan import build, cover, variants
from gpurun.plan.model import Plan
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant
from gpurun.run.journal import restore
from gpurun.run.keeper import Onlooker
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
    collections: Mapping[Variant, Collected] = field(default_factory=dict)
    seen: Observations = field(default_factory=Observations)

    def __post_init__(self) -> None:
        self.suites = [suite for matrix in self.matrices for suite in matrix.suites]
        self.variants = {suite: variants.expand(suite) for suite in self.suites}
        self.selection.check(self.suites)
        levels.check_matrix(self.suites)

    def run(self, here: Machine, planned_for: Sequence[Machine] = ()) -> list[Report]:
        """Collects and runs on `here`. A plan may be for other machines, and has a report for each."""
        machines = planned_for or [here]
        wanted = [
            variant
            for suite in filter(self.selection.includes, self.suites)
            for variant in self.variants[suite]
            if self.selection.admits(variant.cell) and any(map(variant.is_collected_on, machines))
        ]
        with self.progress() as progress:
            supervisor = Supervisor(here, wanted, self.selection, self.options, progress, self.state)
            first = supervisor.run(lambda collections: self._plan(collections, machines[0]))
        self.collections, self.seen = supervisor.kept.collections, supervisor.seen
        others = [] if supervisor.seen.interrupted else [self._plan(self.collections, m) for m in machines[1:]]
        return [self.record(plan, supervisor.seen) for plan in (first, *others)]

    def judge_again(self, matrix: Matrix, machine: Machine) -> Report:
        """What a matrix of one suite, for the same tests, makes of the run that has just ended. Nothing is run."""
        [ours], [collected] = self.suites, self.collections.values()
        suite = replace(matrix.suites[0], name=ours.name)  # case ids hold the name
        other = replace(self, matrices=[replace(matrix, suites=(suite,))], selection=Selection())
        [variant] = other.variants[suite]
        other.collections = {variant: replace(collected, facts=replace(collected.facts, entries=list(suite.tests)))}
        return other.record(
            build.build(other.variants, other.collections, machine, other.selection), Observations(self.seen.attempts)
        )

    def salvage(self, state: State) -> Report | None:
        """The report on a run that was killed, from what it left in its state folder."""
        if not (snapshot := state.snapshot()):
            return None
        every = (variant for its_variants in self.variants.values() for variant in its_variants)
        self.collections = {v: snapshot.collections[str(v)] for v in every if str(v) in snapshot.collections}
        plan, seen = self._plan(self.collections, snapshot.machine), Observations()
        restore(seen, plan, state.journal.replay())
        return self.record(plan, replace(seen, resumed=0))

    def outline(self, machine: Machine) -> Plan:
        """A plan with one record for each suite, for when nothing could be collected."""
        return build.outline(filter(self.selection.includes, self.suites), machine, self.selection.shard)

    def _plan(self, collections: Mapping[Variant, Collected], machine: Machine) -> Plan:
        return build.build(self.variants, collections, machine, self.selection)

    def record(self, plan: Plan, seen: Observations) -> Report:
        occasion = Occasion(self.command, self.suites, self.selection, self.options.challenge, self.options.allow_empty)
        unlisted = {
            path: matrix.suites[0]
            for matrix in self.matrices
            for path in cover.unlisted_files(matrix, self.collections)
            if not cover.is_ignored(path, matrix.suites[0], plan.machine)
        }
        recorded = record(occasion, plan, seen, unlisted)
        levels.override(recorded, self.options.severity)
        return recorded
