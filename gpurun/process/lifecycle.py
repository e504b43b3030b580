"""The two ends of a worker's life: until it has collected, and after its last case."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable

from gpurun.base.errors import GpurunError, IncompleteError, InputError
from gpurun.matrix.suite import Suite
from gpurun.process import postmortem
from gpurun.process.worker_process import Ended, Overdue, WorkerProcess
from gpurun.worker.messages.protocol import Aborted, NeedsController, Ready, Refused, Stop, WorkerInputs
from gpurun.worker.messages.results import Result

Listener = Callable[[object], None]
_EXIT_SECONDS = 30  # for a process to end once pytest has finished


class StartFailure(Exception):
    def __init__(self, process: WorkerProcess, rank: int, event: Ended | Overdue | Aborted) -> None:
        self.process, self.rank, self.event = process, max(rank, 0), event
        if isinstance(event, Aborted):
            super().__init__(f"ended before it could run a case: {event.result.message}")
        else:
            how = "hung" if isinstance(event, Overdue) else postmortem.describe_status(event.status)
            super().__init__(f"{how} before it could run a case.\n{postmortem.last_words(process)}".strip())

    def result(self, suite: Suite) -> Result:
        if isinstance(self.event, Aborted):
            return self.event.result
        return postmortem.examine(self.process, self.rank, self.event, collection_timeout(suite))


def collection_timeout(suite: Suite) -> float:
    return max(suite.usual_timeout, 600)


async def await_ready(
    process: WorkerProcess,
    suite: Suite,
    listen: Listener | None = None,
    inputs: Callable[[], Awaitable[WorkerInputs]] | None = None,
) -> WorkerProcess:
    """`listen` hears what its first rank says meanwhile. `inputs` starts its controller, if it asks for that."""
    deadline, ready = time.monotonic() + collection_timeout(suite), 0
    try:
        while ready < process.size:
            rank, event = await process.next(deadline)
            match event:
                case Refused(usage=True):
                    raise InputError(f"{suite.place}: {event.message}")
                case Refused():
                    raise IncompleteError(event.message)
                case Aborted():
                    raise StartFailure(process, rank, event)
                case Ended() | Overdue():
                    await process.dump_stacks()
                    raise StartFailure(process, rank, event)
                case NeedsController() if inputs:
                    process.send(await inputs())
                case Ready():
                    process.obstacle, ready = event.obstacle, ready + 1
            if listen and rank == 0:
                listen(event)
    except (StartFailure, GpurunError):
        await process.kill()
        raise
    except asyncio.CancelledError:
        process.signal(signal.SIGINT)  # so that it still ends its session
        await process.wait(1)
        await process.kill()
        raise
    return process


async def dismiss(process: WorkerProcess, suite: Suite) -> Result | None:
    """Lets a worker end its session, as conftests and plugins expect. Returns how it crashed or hung, if it did."""
    process.send(Stop())
    if throwaway := process.job.change:
        deadline = time.monotonic() + _EXIT_SECONDS * throwaway.reuses_process  # its session's fixtures are still up
        while not (process.has_ended_its_session or process.ended.done()) and time.monotonic() < deadline:
            await process.next(deadline)
        await _await_end(process, 0 if process.shares_session else 5)
    else:
        await _await_end(process, max(suite.usual_timeout, _EXIT_SECONDS))
    fault = None
    if not throwaway and not process.ended.done():
        await process.dump_stacks()
        fault = postmortem.outside_any_case(process, Overdue())
    elif not throwaway and (status := process.ended.result()):
        fault = postmortem.outside_any_case(process, Ended(status))
    if throwaway or not process.ended.done():
        await process.kill()
    process.discard_files()
    return fault


async def _await_end(process: WorkerProcess, seconds: float) -> None:
    """Tearing fixtures down may take long. Once pytest has finished, nothing should."""
    deadline = time.monotonic() + seconds
    while not process.ended.done() and time.monotonic() < deadline:
        if process.has_ended_its_session:
            deadline = min(deadline, time.monotonic() + _EXIT_SECONDS)
        await process.next(deadline)
