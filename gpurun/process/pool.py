"""Gives out workers that have collected, by the quickest way that is safe.

That is a fork of a template, which has collected; or else a fork of a process that has
imported the suite's `preload` modules; or else a fresh process.
"""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Variant
from gpurun.process import lifecycle
from gpurun.process.command import WorkerCommand, WorkerKind
from gpurun.process.concurrency import cancel, together
from gpurun.process.controllers import Controllers
from gpurun.process.lifecycle import Listener, StartFailure, await_ready
from gpurun.process.transport import Transport
from gpurun.process.worker_process import WorkerProcess
from gpurun.worker.messages.job import Intervention, Job, Sanitize
from gpurun.worker.messages.protocol import SessionEnded
from gpurun.worker.messages.results import Result

_log = logging.getLogger(__name__)


@dataclass
class _IdleProcesses:
    """The idle processes of one kind."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    template: WorkerProcess | None = None
    preloaded: WorkerProcess | None = None
    spares: list[asyncio.Future[WorkerProcess]] = field(default_factory=list)  # each to be a worker itself
    reusable: list[WorkerProcess] = field(default_factory=list)  # that have run trials, and can run more
    given_out: int = 0


class WorkerPool:
    def __init__(self, transport: Transport, command: WorkerCommand, common: "WorkerPool | None" = None) -> None:
        """`common` keeps the preloaded processes, if the pools of several simulated machines share them."""
        self.transport, self.command, self._common = transport, command, common
        self.obstacles: dict[Variant, str] = {}  # to forking a variant's workers after collection
        self.unclean: list[tuple[Suite, Result]] = []
        self._idle: dict[WorkerKind, _IdleProcesses] = defaultdict(_IdleProcesses)
        self._retiring: list[asyncio.Task[None]] = []
        self._preloading = asyncio.Lock()
        self.controllers = Controllers(transport, command, self.dismiss)

    def may_fork(self, variant: Variant) -> bool:
        forks = variant.suite.fork and not self.command.sanitizes(variant.suite)  # the tool keeps one log for a process
        return forks and self.command.shares_collection(variant) and variant not in self.obstacles

    def stop_forking(self, variant: Variant, obstacle: str) -> None:
        _log.debug("workers of %s are not forked after collection, because %s", variant, obstacle)
        self.obstacles[variant] = obstacle

    async def worker(
        self, kind: WorkerKind, change: Intervention | None = None, only: str | None = None
    ) -> WorkerProcess:
        """A process that waits for its first cases. `only` is all that a fresh one need collect."""
        job, idle = self.command.job(kind, "worker", change), self._idle[kind]
        job.tests.only = kind.isolated or only
        idle.given_out += 1
        while idle.reusable and change and change.reuses_process:
            if not (process := idle.reusable.pop()).ended.done():
                return process
        if other := next(((its, one) for its, one in self._idle.items() if one.reusable), None):
            await self.dismiss(other[1].reusable.pop(), other[0].variant.suite)  # it holds a place on the GPU
        # With one job, the first worker is a process that collected for itself, exactly as under pytest.
        like_pytest = job.company == "alone" and idle.given_out == 1 and not change
        collects_anew = kind.isolated or (change and change.precedes_collection)
        if not like_pytest and not collects_anew and (template := await self._template(kind)):
            return await await_ready(self.transport.fork(template, job), kind.variant.suite)
        while idle.spares and not change:
            with contextlib.suppress(StartFailure):
                if not (spare := await idle.spares.pop()).ended.done():
                    return spare
        return await self.start(kind, job)

    async def start(self, kind: WorkerKind, job: Job, listen: Listener | None = None) -> WorkerProcess:
        """A new process, once it has collected."""
        parent = None
        if self._common:
            parent = await self._common.preloaded(WorkerKind(kind.variant))
        elif kind.variant.suite.preload and job.company != "ranks" and not job.settings.find(Sanitize):
            parent = await self.preloaded(kind)
        process = (
            self.transport.fork(parent, job) if parent else self.transport.start(job, *self.command.line(kind, job))
        )
        await await_ready(process, kind.variant.suite, listen, lambda: self.controllers.inputs(kind.variant))
        if process.obstacle:
            self.stop_forking(kind.variant, process.obstacle)
        return process

    def keep(self, kind: WorkerKind, process: WorkerProcess) -> None:
        """Takes in a process that has collected, as the template or else as the next worker."""
        if process.job.change:
            self._idle[kind].reusable.append(process)
        elif process.job.role == "template" and not process.obstacle:
            _log.debug("%s is safe to fork, and is the template of %s", process, kind)
            self._idle[kind].template, process.runs_no_case = process, True
        else:
            self._idle[kind].spares.append(spare := asyncio.get_running_loop().create_future())
            spare.set_result(process)

    def start_spares(self, kind: WorkerKind) -> None:
        """Has the other workers collect now, beside the first, since they cannot be forked from it."""
        suite, spares = kind.variant.suite, self._idle[kind].spares
        unconstrained = suite.gpus is None and not (kind.devices or suite.memory_gb or suite.exclusive)
        if unconstrained and self.command.shares_collection(kind.variant) and not spares:
            starts = (self.start(kind, self.command.job(kind)) for _ in range(self.command.jobs(suite) - 1))
            spares.extend(map(asyncio.ensure_future, starts))

    def release_spares(self) -> None:
        """Idle, they may still hold GPU memory."""
        for kind, idle in self._idle.items():
            self._retire(kind, idle.spares, idle.reusable)
            idle.spares, idle.reusable = [], []

    def release(self, keep: Callable[[WorkerKind], bool]) -> None:
        """Lets go of the idle processes of other kinds."""
        for kind in [kind for kind in self._idle if not keep(kind)]:
            idle = self._idle.pop(kind)
            self._retire(kind, idle.spares, idle.reusable, idle.template, idle.preloaded)

    async def dismiss(self, process: WorkerProcess, suite: Suite) -> None:
        if fault := await lifecycle.dismiss(process, suite):
            self.note_fault(process, suite, fault)

    def note_fault(self, process: WorkerProcess, suite: Suite, fault: Result) -> None:
        """A crash would have turned pytest red. A process that only fails to exit has given its verdict."""
        _log.debug("%s ended badly: %s", process, fault.message)
        if not self.command.runs_for_real or (fault.outcome == "timeout" and process.has_ended_its_session):
            self.unclean.append((suite, fault))
        else:
            self.transport.take_notice(process.job, SessionEnded(fault, [], idle=False))

    async def close(self) -> None:
        self.release(keep=lambda _: False)
        await asyncio.gather(*self._retiring, self.controllers.close(), return_exceptions=True)

    async def _template(self, kind: WorkerKind) -> WorkerProcess | None:
        idle = self._idle[kind]
        async with idle.lock:
            if self.may_fork(kind.variant) and (not idle.template or idle.template.ended.done()):
                self.keep(kind, await self.start(kind, self.command.job(kind, "template")))
        return idle.template if self.may_fork(kind.variant) else None

    async def preloaded(self, kind: WorkerKind) -> WorkerProcess | None:
        suite, kind = kind.variant.suite, replace(kind, isolated=None)
        async with self._preloading:
            idle = self._idle[kind]
            if not idle.preloaded or idle.preloaded.ended.done():
                job = self.command.job(kind, "preloader", self.command.preload(suite))
                idle.preloaded = await await_ready(self.transport.start(job, *self.command.line(kind, job)), suite)
                idle.preloaded.runs_no_case = True
        return None if idle.preloaded.obstacle else idle.preloaded

    def _retire(
        self,
        kind: WorkerKind,
        spares: Sequence[asyncio.Future[WorkerProcess]],
        reusable: Sequence[WorkerProcess],
        *parents: WorkerProcess | None,
    ) -> None:
        async def in_turn() -> None:
            await cancel(spares)
            ready = [spare.result() for spare in spares if not spare.cancelled() and not spare.exception()]
            await together(self.dismiss(process, kind.variant.suite) for process in (*ready, *reusable))
            for process in parents:
                if process and not process.ended.done():
                    await self.dismiss(process, kind.variant.suite)

        self._retiring.append(asyncio.ensure_future(in_turn()))
