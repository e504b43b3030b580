"""Joins the scheduler to real processes: carries out its actions, and tells it what comes of them."""

import asyncio
import logging
import signal
import time
from collections.abc import Coroutine
from typing import Protocol

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.tasks import Task
from gpurun.base.errors import GpurunError
from gpurun.matrix.suite import Suite
from gpurun.plan.model import PlannedCase
from gpurun.process import postmortem
from gpurun.process.command import WorkerKind
from gpurun.process.concurrency import cancel
from gpurun.process.lifecycle import StartFailure
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Ended, Interrupted, Overdue, WorkerProcess
from gpurun.schedule import messages
from gpurun.schedule.scheduler import Scheduler
from gpurun.worker.messages.results import Found

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25


class CaseKeeper(Protocol):
    def conclude(self, case: PlannedCase, attempts: list[Attempt]) -> None: ...

    def note(self, case: PlannedCase, attempts: list[Attempt], *, is_void: bool) -> None: ...

    def plan_added(self, creator: PlannedCase, found: Found) -> list[Task]:
        """The tasks for cases that `creator` added to pytest's session as it ran."""


async def drive(scheduler: Scheduler, pool: WorkerPool, keeper: CaseKeeper) -> None:
    """Returns once every case has been concluded. After an interrupt, it then raises Interrupted."""
    await _Driver(scheduler, pool, keeper).run()


class _Driver:
    def __init__(self, scheduler: Scheduler, pool: WorkerPool, keeper: CaseKeeper) -> None:
        self._scheduler, self._pool, self._keeper = scheduler, pool, keeper
        self._kinds: dict[int, WorkerKind] = {}  # these three by worker
        self._starts: dict[int, asyncio.Task[None]] = {}
        self._processes: dict[int, WorkerProcess] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        interruption = self._pool.transport.interruption
        try:
            while not self._done.done() and not interruption.done():
                self._tell(messages.Tick())
                ends = [self._done, interruption]
                await asyncio.wait(ends, timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            self._tell(messages.Interrupt())  # which a scheduler that is done ignores
            await self._done
        finally:
            await cancel(self._tasks)
        if interruption.done():
            raise Interrupted

    def _tell(self, event: messages.Event) -> None:
        """It is called back from the event loop, which would only log an error."""
        if self._done.done():
            return
        try:
            for action in self._scheduler.handle(event, time.monotonic()):
                self._carry_out(action)
        except Exception as error:
            self._done.set_exception(error)
        else:
            if self._scheduler.is_done:
                self._done.set_result(None)

    def _carry_out(self, action: messages.Action) -> None:
        match action:
            case messages.Conclude():
                self._keeper.conclude(action.case, action.attempts)
            case messages.Defer():
                self._keeper.note(action.case, action.attempts, is_void=action.is_void)
            case messages.Send():
                self._processes[action.worker].send(action.order)
            case messages.PlanAdded():
                self._tell(messages.TasksAdded(action.worker, self._keeper.plan_added(action.creator, action.found)))
            case messages.StartWorker():
                self._kinds[action.worker] = WorkerKind(action.variant, action.devices, action.isolated)
                self._starts[action.worker] = self._spawn(action.worker, self._start(action))
            case messages.CancelStart():
                # A fork is quick, and may be making the template that others wait for.
                if not self._pool.may_fork(self._kinds[action.worker].variant) and action.worker in self._starts:
                    self._starts[action.worker].cancel()
            case messages.DismissWorker():
                self._spawn(action.worker, self._dismiss(action.worker, *self._release(action.worker)))
            case messages.KeepWorker():
                self._pool.keep(self._kinds[action.worker], self._release(action.worker)[0])
                asyncio.get_running_loop().call_soon(self._tell, messages.WorkerGone(action.worker))
            case messages.KillWorker():
                self._spawn(action.worker, self._kill(action, *self._release(action.worker)))
            case messages.StopForking():
                self._pool.stop_forking(action.variant, "CUDA did not work in a forked worker")
            case messages.ReleaseIdle(needed=needed):
                self._pool.release(keep=lambda kind: (kind.variant, kind.gpus) in needed)
                self._pool.controllers.finish(keep={variant for variant, _ in needed})
            case messages.ReleaseSpares():
                self._pool.release_spares()

    def _spawn(self, worker: int, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if task.cancelled():
                self._starts.pop(worker, None)
                self._tell(messages.WorkerGone(worker))
            elif (error := task.exception()) and not isinstance(error, Interrupted) and not self._done.done():
                self._done.set_exception(error)

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(ended)
        return task

    async def _start(self, start: messages.StartWorker) -> None:
        worker, kind = start.worker, self._kinds[start.worker]
        try:
            process = await self._pool.worker(kind, start.change, start.needed_file)
        except (StartFailure, GpurunError) as failure:
            del self._starts[worker]
            if isinstance(failure, GpurunError):
                self._tell(messages.WorkerGone(worker, f"said: {failure}"))
            else:
                is_its_result = start.change and start.change.precedes_collection and failure.process.ranks
                remains = {0: failure.result(start.variant.suite)} if is_its_result else {}
                self._tell(messages.WorkerGone(worker, str(failure), remains))
            return
        del self._starts[worker]
        _log.debug("%s is placed: %s", process, kind)
        self._processes[worker] = process
        self._tell(messages.WorkerReady(worker, process.size if process.is_ranked else None, process.shares_session))

        def hear(rank: int, event: object) -> None:
            if isinstance(event, Ended):
                self._tell(messages.WorkerDied(worker, rank, event.status))
            elif not isinstance(event, Interrupted):
                self._tell(messages.WorkerSaid(worker, rank, event))

        if worker in self._processes:
            process.listen(hear)

    def _release(self, worker: int) -> tuple[WorkerProcess, Suite]:
        """The scheduler hears no more of this worker until it is gone."""
        process = self._processes.pop(worker)
        process.listen(None)
        return process, self._kinds.pop(worker).variant.suite

    async def _dismiss(self, worker: int, process: WorkerProcess, suite: Suite) -> None:
        await self._pool.dismiss(process, suite)
        self._tell(messages.WorkerGone(worker))

    async def _kill(self, kill: messages.KillWorker, process: WorkerProcess, suite: Suite) -> None:
        end = Ended(kill.death.status) if kill.death else Overdue()
        _log.debug("%s is killed, after %s", process, end)
        if not kill.death or process.size > 1:
            await process.dump_stacks()
        await process.kill()
        if end == Ended(-signal.SIGTERM):
            await asyncio.sleep(1)  # Slurm and systemd signal every process, and ours may be still to come
        if not self._pool.transport.interrupted:
            if kill.between_cases and not (process.has_ended_its_session or process.job.change):
                self._pool.note_fault(process, suite, postmortem.outside_any_case(process, end))
            remains = {rank: postmortem.examine(process, rank, end, kill.timeout) for rank in range(process.size)}
            fault = f"ended before its first case.\n{postmortem.last_words(process)}"
            self._tell(messages.WorkerGone(kill.worker, fault, remains))
