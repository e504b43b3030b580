"""Each variant's controller: the session in which the hooks of conftests and plugins hear of all its cases."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Container
from typing import Any

from gpurun.base.errors import GpurunError
from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Variant
from gpurun.process.command import WorkerCommand
from gpurun.process.lifecycle import StartFailure, await_ready
from gpurun.process.transport import Transport
from gpurun.process.worker_process import WorkerProcess
from gpurun.worker.messages.protocol import Replay, WorkerInputs

# For a variant: its cases that have ended, and whether its hooks have yet to hear of them in one session.
Results = Callable[[Variant], tuple[Replay, bool]]


class Controllers:
    """One is started before a variant's cases if its workers ask for it, and otherwise at the end if need be."""

    def __init__(
        self, transport: Transport, command: WorkerCommand, dismiss: Callable[[WorkerProcess, Suite], Awaitable[None]]
    ) -> None:
        self._transport, self._command, self._dismiss = transport, command, dismiss
        self._started: dict[Variant, asyncio.Future[tuple[WorkerProcess | None, WorkerInputs]]] = {}
        self._awaited: dict[Variant, Results] = {}
        self._ending: list[asyncio.Future[Any]] = []

    def expect(self, variant: Variant, results: Results) -> None:
        """Its cases are about to run."""
        self._awaited[variant] = results

    async def inputs(self, variant: Variant) -> WorkerInputs:
        return (await asyncio.shield(self._controller(variant)))[1]

    def finish(self, *, keep: Container[Variant] = ()) -> None:
        """Of the variants that have no more to run."""
        for variant in [variant for variant in self._awaited if variant not in keep]:
            replay, is_owed = self._awaited.pop(variant)(variant)
            if replay.cases and (is_owed or variant in self._started):
                self._controller(variant)
                self.end(variant, replay)

    def end(self, variant: Variant, replay: Replay | None = None) -> None:
        """Without a replay, it leaves no file behind."""

        async def in_turn(started: asyncio.Future[tuple[WorkerProcess | None, WorkerInputs]]) -> None:
            if process := (await started)[0]:
                if replay:
                    process.send(replay)
                await self._dismiss(process, variant.suite)

        if variant in self._started:
            self._ending.append(asyncio.ensure_future(in_turn(self._started.pop(variant))))

    async def close(self) -> None:
        for variant in list(self._started):
            self.end(variant)
        await asyncio.gather(*self._ending, return_exceptions=True)

    def _controller(self, variant: Variant) -> asyncio.Future[tuple[WorkerProcess | None, WorkerInputs]]:
        if variant not in self._started:
            self._started[variant] = asyncio.ensure_future(self._start(variant))
        return self._started[variant]

    async def _start(self, variant: Variant) -> tuple[WorkerProcess | None, WorkerInputs]:
        kind, said = self._command.first_kind(variant), list[object]()
        job = self._command.job(kind, "controller")
        with contextlib.suppress(StartFailure, GpurunError):  # the workers meet the same, and report it
            process = self._transport.start(job, *self._command.line(kind, job))
            await await_ready(process, variant.suite, said.append)
            return process, next(one for one in said if isinstance(one, WorkerInputs))
        return None, WorkerInputs([])
