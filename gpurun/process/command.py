"""How to make a worker for a suite: its job, its command line and its environment."""

import os
import secrets
from dataclasses import dataclass

import msgspec

from gpurun.base.errors import IncompleteError
from gpurun.hardware import features, figures, vendors
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.expression import Expression
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.suite import Jobs, Suite
from gpurun.plan import jobs
from gpurun.plan.invocation import Invocation
from gpurun.plan.variants import Variant, shortfall, usable
from gpurun.process import host, launchers, sanitizer
from gpurun.schedule import placement
from gpurun.schedule.placement import Need, Taken
from gpurun.worker.messages.job import (
    CollectionSpec,
    Company,
    Control,
    FindSwitches,
    ForAMap,
    Job,
    OneOfMany,
    Preload,
    RecordLaunches,
    Role,
    Sanitize,
    Simulate,
    WatchCalls,
)
from gpurun.worker.messages.tagged import ByType, Tagged

_BLIND_TO_THE_DEVICE = ["numpy", "torch", "triton"]  # slow to import, and they ask nothing of a GPU meanwhile


@dataclass(frozen=True)
class WorkerKind:
    """All that a process is born with, and a fork cannot change."""

    variant: Variant
    devices: tuple[Gpu, ...] | None = None  # None for all that are visible
    isolated: str | None = None  # the one file that it may import

    @property
    def gpus(self) -> int | None:
        return None if self.devices is None else len(self.devices)

    def __str__(self) -> str:
        devices = "all" if self.devices is None else [gpu.index for gpu in self.devices]
        return f"{self.variant}, GPUs {devices}" + (f", only {self.isolated}" if self.isolated else "")


class WorkerCommand:
    def __init__(self, machine: Machine, asked: Invocation, taken: Taken) -> None:
        self.machine, self._asked, self.runs_for_real = machine, asked, asked.mode.cases == "real"
        self.taken, self._automatic_jobs = taken, host.automatic_jobs(machine, taken)
        self.has_exclusive_gpus = not machine.simulated and any(gpu.exclusive for gpu in machine.gpus)
        self._seed, self._run_id = secrets.randbits(31), secrets.token_hex(16)
        self._vendor = vendors.of(machine)
        self._avoid: dict[Variant, list[str]] = {}  # one list for all of a variant's jobs

    def jobs(self, suite: Suite) -> int:
        if self.has_exclusive_gpus and suite.gpus is None and all(axis.name != "gpus" for axis in suite.axes):
            return 1  # each of its workers would see every GPU
        count = self._asked.jobs or self._own_jobs(suite)
        return self._automatic_jobs if count == "auto" else count

    def _own_jobs(self, suite: Suite) -> Jobs:
        """A plan may be made on a host for which an expression was never meant."""
        return jobs.on(self.machine, suite) if self.runs_for_real or not isinstance(suite.jobs, Expression) else 1

    def has_ranks(self, variant: Variant) -> bool:
        return bool(variant.suite.launcher) and self.runs_for_real and not shortfall(self.machine, variant.gpus, None)

    def shares_collection(self, variant: Variant) -> bool:
        """Whether its workers all collect the same cases, and will run them."""
        return variant.suite.isolate == "none" and not self.has_ranks(variant) and self._asked.mode.cases != "planned"

    def first_kind(self, variant: Variant) -> WorkerKind:
        """The one to collect in."""
        gpus = variant.gpus
        if gpus is None and variant.suite.gpus and self.has_ranks(variant):
            gpus = 1  # the sizes of its groups are yet to be learnt from its cases
        roomy = placement.with_room(self.machine, Need(1, gpus, variant.suite.memory_gb), self.taken)
        devices = sorted(usable(self.machine, gpus, variant.suite.memory_gb), key=lambda gpu: gpu not in roomy)
        return WorkerKind(variant, tuple(devices[:gpus]) if gpus is not None and gpus <= len(devices) else None)

    def job(self, kind: WorkerKind, role: Role = "worker", *settings: Tagged | None) -> Job:
        variant, suite, selection = kind.variant, kind.variant.suite, self._asked.selection
        tests = CollectionSpec(
            root=str(suite.root),
            entries=list(suite.tests),
            args=[variant.arguments, list(selection.pytest_args)],
            keyword=selection.keyword,
            markexpr=selection.markexpr,
            seed=self._seed,
            supplied={axis.target: list(axis.values) for axis in suite.parameter_axes},
            avoid=self._avoid.setdefault(variant, []),
            only=kind.isolated,
        )
        job = Job(tests, role, self._company(variant, role), ByType.of(*settings), str(variant))
        job.writes_files = self.runs_for_real and not job.change and role not in ("survey", "coverage")
        job.resumes, job.sticky_errors = self._asked.resume, self._vendor.sticky_errors
        if role == "controller":
            job.settings.add(Control(self.jobs(suite), self._run_id))
        elif job.company == "shared" and self.runs_for_real and role != "coverage":
            job.settings.add(OneOfMany(0, self.jobs(suite), self._run_id))
        calls = (rule for rule in suite.rules if rule.kind is RuleKind.CALLS)
        targets = [name for rule in calls for name in rule.required + rule.forbidden]
        if self.machine.simulated:
            job.settings.add(self._simulation(kind))
        elif targets and not job.change:
            job.settings.add(WatchCalls(targets))
        if (self._asked.saves_map or self._asked.selects_by_change) and role not in ("coverage", "controller"):
            records = self._asked.saves_map and (not job.change or self.machine.simulated)
            job.settings.add(ForAMap(str(suite.checkout), records))
        if "challenge" in self._asked.mode.trials:
            job.settings.add(FindSwitches())
        if suite.records_launches and self.runs_for_real:
            job.settings.add(RecordLaunches(self._vendor.tracer))
        if self.sanitizes(suite) and not self._vendor.sanitizes:
            raise IncompleteError(
                f"{suite.sanitize} needs compute-sanitizer, which cannot see {self.machine.title}."
                " Run this machine with --sanitize off."
            )
        if self.sanitizes(suite) and role == "worker":
            job.settings.add(Sanitize(sanitizer.command(suite.sanitize, self._python(suite), os.environ | variant.env)))
        return job

    def sanitizes(self, suite: Suite) -> bool:
        return suite.sanitize != "off" and self.runs_for_real

    def _python(self, suite: Suite) -> str:
        return host.interpreter(self._asked.python or suite.python)

    def preload(self, suite: Suite) -> Preload:
        """A simulation must not import the project early, since that may ask about the device."""
        return Preload([], _BLIND_TO_THE_DEVICE) if self.machine.simulated else Preload(list(suite.preload))

    def _simulation(self, kind: WorkerKind) -> Simulate:
        machine = msgspec.structs.replace(self.machine, gpus=self._devices(kind))
        without_rules = self._asked.mode.judge == "nobody"  # so it is to find faults that no rule describes
        return Simulate(
            machine=msgspec.to_builtins(machine),
            adapters=list(kind.variant.suite.adapters),
            figures=list(map(figures.of, machine.gpus)),
            lacking=features.withdrawn(machine.architecture.sm, machine.architecture.vendor) if without_rules else {},
            returns_are_guards=without_rules,
            compiles="compile" in self._asked.mode.trials,
        )

    def _company(self, variant: Variant, role: Role) -> Company:
        if self.has_ranks(variant) and role not in ("coverage", "controller"):
            return "ranks"
        return "alone" if self.jobs(variant.suite) == 1 else "shared"

    def line(self, kind: WorkerKind, job: Job) -> tuple[list[str], dict[str, str]]:
        """The interpreter, behind its launcher if it has one, and their environment."""
        suite = kind.variant.suite
        python, env = self._python(suite), host.environment(kind.variant, self.machine, kind.devices, self.jobs(suite))
        if self.sanitizes(suite):
            env = {**sanitizer.environment(suite.sanitize), **env}
        if suite.launcher:
            launchers.arrange_rendezvous(env, alone=job.company != "ranks")
            env = launchers.SIDE_BY_SIDE | env if self.jobs(suite) > 1 else env
        launcher = (
            launchers.command(suite.launcher, len(self._devices(kind)), python, env) if job.company == "ranks" else []
        )
        return [*launcher, python], env

    def _devices(self, kind: WorkerKind) -> tuple[Gpu, ...]:
        return self.machine.gpus if kind.devices is None else kind.devices
