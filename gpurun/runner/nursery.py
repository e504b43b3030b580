"""Gives out workers that have collected, by the quickest way that is safe.

That is a fork of a process that has collected; or else a fork of one that has
imported the suite's `preload` modules; or else a fresh process.
"""

import asyncio
import contextlib
import secrets
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from gpurun.base.errors import GpurunError, IncompleteError, InputError
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.suite import Jobs, Suite
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Variant, shortfall
from gpurun.runner import host, postmortem
from gpurun.runner.crew import Crew, Ended, Overdue
from gpurun.runner.hub import Hub
from gpurun.runner.tasks import cancel, together
from gpurun.worker.messages import Guard, Job, Ready, Refused, Stop

COLLECTION_SECONDS = 600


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


class StartFailure(Exception):
    def __init__(self, crew: Crew, rank: int, event: Ended | Overdue) -> None:
        self.crew, self.rank, self.event = crew, max(rank, 0), event
        how = "hung" if isinstance(event, Overdue) else postmortem.describe_status(event.status)
        super().__init__(f"{how} before it could run a case.\n{postmortem.last_words(crew)}".strip())


@dataclass
class _Lineage:
    """The processes that one setting's workers descend from."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    collected: Crew | None = None
    preloaded: Crew | None = None
    spares: list[asyncio.Future[Crew]] = field(default_factory=list)  # collecting for themselves
    workers: int = 0


class Nursery:
    def __init__(self, hub: Hub, machine: Machine, selection: Selection, options: Options) -> None:
        self.hub, self.machine, self._selection, self._options = hub, machine, selection, options
        self.avoid: dict[Variant, list[str]] = {}
        self.obstacles: dict[Variant, str] = {}  # why a variant's workers are not forked after collection
        self.unclean: list[tuple[Suite, str]] = []
        self._lineages: dict[Setting, _Lineage] = {}
        self._retiring: list[asyncio.Task[None]] = []
        self._preloading = asyncio.Lock()
        self._seed = secrets.randbits(31)
        self._automatic = host.automatic_jobs(machine)

    def jobs(self, suite: Suite) -> int:
        jobs = self._options.jobs or suite.jobs
        return self._automatic if jobs == "auto" else jobs

    def has_ranks(self, variant: Variant) -> bool:
        hypothetical = self.machine.simulated or self._options.collect_only
        return (
            bool(variant.suite.launcher)
            and not hypothetical
            and not shortfall(self.machine, variant.gpus, None)
        )

    def may_fork(self, variant: Variant) -> bool:
        suite = variant.suite
        eligible = suite.fork and suite.isolate == "none" and not self.has_ranks(variant)
        return eligible and variant not in self.obstacles and not self._options.collect_only

    def job(self, setting: Setting, lift: Guard | None = None) -> Job:
        variant, suite, selection = setting.variant, setting.variant.suite, self._selection
        reads = [expression.reads for expression, _ in suite.expressions]
        real = not self.machine.simulated
        profile = None
        if not real:
            given = self.machine.gpus if setting.devices is None else setting.devices
            profile = msgspec.to_builtins(msgspec.structs.replace(self.machine, gpus=given))
        return Job(
            name="",
            folder="",
            root=str(suite.root),
            entries=list(suite.tests),
            args=[*variant.arguments, *selection.pytest_args],
            keyword=selection.keyword,
            markexpr=selection.markexpr,
            seed=self._seed,
            supplied={axis.target: list(axis.values) for axis in suite.parameter_axes},
            constants=[name for read in reads for name in read.constants],
            packages=[name for read in reads for name in read.packages],
            variables=[name for read in reads for name in read.variables],
            calls=[name for rule in suite.rules for name in rule.required + rule.forbidden if real],
            avoid=self.avoid.setdefault(variant, []),
            only=setting.only,
            alone=self.jobs(suite) == 1 and not self.has_ranks(variant),
            ranked=self.has_ranks(variant),
            repeat=suite.repeat if real and not lift else 1,
            lift=lift,
            profile=profile,
            adapters=list(suite.adapters),
        )

    async def worker(self, setting: Setting, lift: Guard | None = None, only: str | None = None) -> Crew:
        """A crew that waits for its first cases. `only` is all that a fresh one need collect."""
        variant, job = setting.variant, self.job(setting, lift)
        fresh = replace(job, only=job.only or only)
        if lift and lift.form == "class":  # it must be gone before the class is collected
            return await self.start(setting, fresh)
        lineage = self._lineages.setdefault(setting, _Lineage())
        lineage.workers += 1
        async with lineage.lock:
            if lineage.collected and lineage.collected.ended.done():
                lineage.collected = None
            # One job's first worker is the process that collected, exactly as under pytest.
            shared = (
                self.may_fork(variant) and not setting.only and (lineage.workers > 1 or not job.alone or lift)
            )
            if shared and not (lineage.collected and lineage.collected.job.template):
                self._retire(setting, lineage.collected)
                self.keep(setting, await self.start(setting, replace(self.job(setting), template=True)))
            if lineage.collected and not (lineage.collected.job.template and self.may_fork(variant)):
                spare, lineage.collected = lineage.collected, None
                if not lift:
                    return spare
                self._retire(setting, spare)
        if lineage.spares and not lift:
            with contextlib.suppress(StartFailure):
                return await lineage.spares.pop()
        if lineage.collected:
            return await self._await_ready(self.hub.fork(lineage.collected, job), variant)
        return await self.start(setting, fresh)

    async def start(self, setting: Setting, job: Job, listen: Callable[[object], None] | None = None) -> Crew:
        """A new process, once it has collected. `listen` hears what its first rank says meanwhile."""
        parent = await self._preloaded(setting) if setting.variant.suite.preload and not job.ranked else None
        crew = self.hub.fork(parent, job) if parent else self._spawn(setting, job)
        return await self._await_ready(crew, setting.variant, listen)

    def start_spares(self, setting: Setting) -> None:
        """Has the other workers collect now, beside the first, since they cannot be forked from it."""
        suite, lineage = setting.variant.suite, self._lineages.setdefault(setting, _Lineage())
        unconstrained = suite.gpus is None and not (setting.devices or suite.memory_gb or suite.exclusive)
        if unconstrained and not (suite.launcher or self._options.collect_only or lineage.spares):
            starts = (self.start(setting, self.job(setting)) for _ in range(self.jobs(suite) - 1))
            lineage.spares = list(map(asyncio.ensure_future, starts))

    def release_spares(self) -> None:
        """Idle, they may still hold GPU memory."""
        for setting, lineage in self._lineages.items():
            self._retire(setting, spares=lineage.spares)
            lineage.spares = []

    def keep(self, setting: Setting, crew: Crew) -> None:
        self._lineages.setdefault(setting, _Lineage()).collected = crew
        if crew.obstacle:
            self.obstacles[setting.variant] = crew.obstacle

    def release(self, keep: Callable[[Setting], bool]) -> None:
        """Lets go of the idle processes of other settings."""
        for setting in [setting for setting in self._lineages if not keep(setting)]:
            lineage = self._lineages.pop(setting)
            self._retire(setting, lineage.collected, lineage.preloaded, spares=lineage.spares)

    async def close(self) -> None:
        self.release(keep=lambda _: False)
        await asyncio.gather(*self._retiring, return_exceptions=True)

    async def dismiss(self, crew: Crew, suite: Suite) -> None:
        """Lets a worker end its session, as conftests and plugins expect."""
        crew.send(Stop())
        if crew.job.lift:
            await crew.wait(
                0 if crew.parent and not crew.parent.job.preload else 5
            )  # a fork's session is its parent's
        else:
            deadline = time.monotonic() + max(suite.timeout, 30)
            while not crew.ended.done() and time.monotonic() < deadline:
                await crew.next(deadline)
            if status := crew.ended.result() if crew.ended.done() else "hung":
                how = status if isinstance(status, str) else postmortem.describe_status(status)
                self.unclean.append(
                    (suite, f"After its last case, a worker {how}.\n{postmortem.last_words(crew)}")
                )
        if not crew.ended.done() or crew.job.lift:
            await crew.kill()
        crew.discard_files()

    def _retire(
        self, setting: Setting, *crews: Crew | None, spares: Sequence[asyncio.Future[Crew]] = ()
    ) -> None:
        async def in_turn() -> None:
            await cancel(spares)
            ready = [spare.result() for spare in spares if not spare.cancelled() and not spare.exception()]
            await together(self.dismiss(crew, setting.variant.suite) for crew in ready)
            for crew in crews:
                if crew and not crew.ended.done():
                    await self.dismiss(crew, setting.variant.suite)

        self._retiring.append(asyncio.ensure_future(in_turn()))

    async def _preloaded(self, setting: Setting) -> Crew | None:
        setting = replace(setting, only=None)
        async with self._preloading:
            lineage = self._lineages.setdefault(setting, _Lineage())
            if not lineage.preloaded or lineage.preloaded.ended.done():
                job = replace(self.job(setting), preload=list(setting.variant.suite.preload), template=True)
                lineage.preloaded = await self._await_ready(self._spawn(setting, job), setting.variant)
        return None if lineage.preloaded.obstacle else lineage.preloaded

    def _spawn(self, setting: Setting, job: Job) -> Crew:
        suite = setting.variant.suite
        python = host.interpreter(self._options.python or suite.python)
        env = host.environment(setting.variant, self.machine, setting.devices, self.jobs(suite))
        gpus = len(self.machine.gpus if setting.devices is None else setting.devices)
        if suite.launcher:
            host.arrange_rendezvous(env, alone=not job.ranked)
        launcher = host.launch(suite.launcher, gpus, python, env) if job.ranked else []
        return self.hub.start(job, [*launcher, python], env)

    async def _await_ready(
        self, crew: Crew, variant: Variant, listen: Callable[[object], None] | None = None
    ) -> Crew:
        deadline = time.monotonic() + max(variant.suite.timeout, COLLECTION_SECONDS)
        ready = 0
        try:
            while ready < crew.size:
                rank, event = await crew.next(deadline)
                if isinstance(event, Refused):
                    error = InputError if event.usage else IncompleteError
                    raise error(f"{variant.suite.place}: {event.message}" if event.usage else event.message)
                if isinstance(event, (Ended, Overdue)):
                    if isinstance(event, Overdue):
                        await crew.dump_stacks()
                    raise StartFailure(crew, rank, event)
                if isinstance(event, Ready):
                    crew.obstacle, ready = event.obstacle, ready + 1
                if listen and rank == 0:
                    listen(event)
        except (StartFailure, GpurunError):
            await crew.kill()
            raise
        except asyncio.CancelledError:
            crew.signal(signal.SIGINT)  # so that it still ends its session
            await crew.wait(1)
            await crew.kill()
            raise
        return crew
