"""How to make a worker for a suite: its job, its command line and its environment."""

import secrets
from dataclasses import dataclass

import msgspec

from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.suite import Jobs, Suite
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Variant, shortfall, usable
from gpurun.runner import host
from gpurun.worker.job import CollectionSpec, Company, Job, Lift, Repeat, Role, Simulate, WatchCalls
from gpurun.worker.tagged import ByType, Tagged


@dataclass(frozen=True)
class Options:
    """What the command line says about running."""

    jobs: Jobs | None = None
    python: str | None = None
    maxfail: int = 0
    collect_only: bool = False
    resume: bool = False
    salvageable: bool = False  # a report can be made from the state folder alone
    challenge: bool = False
    challenge_limit: int | None = None  # for each guard


@dataclass(frozen=True)
class Setting:
    """All that a process is born with, and a fork cannot change."""

    variant: Variant
    devices: tuple[Gpu, ...] | None = None  # None for all that are visible
    only: str | None = None

    @property
    def gpus(self) -> int | None:
        return None if self.devices is None else len(self.devices)


class Recipes:
    def __init__(self, machine: Machine, selection: Selection, options: Options) -> None:
        self.machine, self._selection, self._options = machine, selection, options
        self._automatic_jobs = host.automatic_jobs(machine)
        self._seed = secrets.randbits(31)
        self._avoid: dict[Variant, list[str]] = {}  # one list for all of a variant's jobs

    def jobs(self, suite: Suite) -> int:
        jobs = self._options.jobs or suite.jobs
        return self._automatic_jobs if jobs == "auto" else jobs

    def has_ranks(self, variant: Variant) -> bool:
        hypothetical = self.machine.simulated or self._options.collect_only
        return bool(variant.suite.launcher) and not hypothetical and not shortfall(self.machine, variant.gpus, None)

    def shares_collection(self, variant: Variant) -> bool:
        """Whether its workers all collect the same cases, and will run them."""
        return variant.suite.isolate == "none" and not self.has_ranks(variant) and not self._options.collect_only

    def first_setting(self, variant: Variant) -> Setting:
        """The one to collect in."""
        gpus = variant.gpus
        if gpus is None and variant.suite.gpus and self.has_ranks(variant):
            gpus = 1  # the sizes of its groups are yet to be learnt from its cases
        devices = usable(self.machine, gpus, variant.suite.memory_gb)
        return Setting(variant, tuple(devices[:gpus]) if gpus is not None and gpus <= len(devices) else None)

    def job(self, setting: Setting, role: Role = "worker", *settings: Tagged | None) -> Job:
        variant, suite, selection = setting.variant, setting.variant.suite, self._selection
        tests = CollectionSpec(
            root=str(suite.root),
            entries=list(suite.tests),
            args=[*variant.arguments, *selection.pytest_args],
            keyword=selection.keyword,
            markexpr=selection.markexpr,
            seed=self._seed,
            supplied={axis.target: list(axis.values) for axis in suite.parameter_axes},
            avoid=self._avoid.setdefault(variant, []),
            only=setting.only,
        )
        job = Job(tests, role, self._company(variant, role), ByType.of(*settings))
        targets = [name for rule in suite.rules for name in rule.required + rule.forbidden]
        if self.machine.simulated:
            machine = msgspec.structs.replace(self.machine, gpus=self._devices(setting))
            job.settings.add(Simulate(msgspec.to_builtins(machine), list(suite.adapters)))
        elif not job.settings.find(Lift):
            job.settings.add(WatchCalls(targets) if targets else None)
            job.settings.add(Repeat(suite.repeat))
        return job

    def _company(self, variant: Variant, role: Role) -> Company:
        if self.has_ranks(variant) and role != "coverage":
            return "ranks"
        return "alone" if self.jobs(variant.suite) == 1 else "shared"

    def command(self, setting: Setting, job: Job) -> tuple[list[str], dict[str, str]]:
        """The interpreter, behind its launcher if it has one, and their environment."""
        suite = setting.variant.suite
        python = host.interpreter(self._options.python or suite.python)
        env = host.environment(setting.variant, self.machine, setting.devices, self.jobs(suite))
        if suite.launcher:
            host.arrange_rendezvous(env, alone=job.company != "ranks")
        launcher = (
            host.launch(suite.launcher, len(self._devices(setting)), python, env) if job.company == "ranks" else []
        )
        return [*launcher, python], env

    def _devices(self, setting: Setting) -> tuple[Gpu, ...]:
        return self.machine.gpus if setting.devices is None else setting.devices
