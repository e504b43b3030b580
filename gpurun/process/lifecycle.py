"""The two ends of a worker's life: until it has collected, and after its last case."""

import asyncio
import signal
import time
from collections.abc import Callable

from gpurun.base.errors import GpurunError, IncompleteError, InputError
from gpurun.matrix.suite import Suite
from gpurun.process import postmortem
from gpurun.process.worker_process import Ended, Overdue, WorkerProcess
from gpurun.worker.job import Lift
from gpurun.worker.protocol import Ready, Refused, Stop

Listener = Callable[[object], None]


class StartFailure(Exception):
    def __init__(self, process: WorkerProcess, rank: int, event: Ended | Overdue) -> None:
        self.process, self.rank, self.event = process, max(rank, 0), event
        how = "hung" if isinstance(event, Overdue) else postmortem.describe_status(event.status)
        super().__init__(f"{how} before it could run a case.\n{postmortem.last_words(process)}".strip())


def collection_timeout(suite: Suite) -> float:
    return max(suite.timeout, 600)


async def await_ready(process: WorkerProcess, suite: Suite, listen: Listener | None = None) -> WorkerProcess:
    """`listen` hears what its first rank says meanwhile."""
    deadline, ready = time.monotonic() + collection_timeout(suite), 0
    try:
        while ready < process.size:
            rank, event = await process.next(deadline)
            match event:
                case Refused(usage=True):
                    raise InputError(f"{suite.place}: {event.message}")
                case Refused():
                    raise IncompleteError(event.message)
                case Ended() | Overdue():
                    await process.dump_stacks()
                    raise StartFailure(process, rank, event)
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


async def dismiss(process: WorkerProcess, suite: Suite) -> str | None:
    """Lets a worker end its session, as conftests and plugins expect. Returns what went wrong, if anything did."""
    process.send(Stop())
    throwaway = process.job.settings.find(Lift)
    patience = max(suite.timeout, 30)
    if throwaway:
        patience = 0 if process.shares_session else 5
    deadline = time.monotonic() + patience
    while not process.ended.done() and time.monotonic() < deadline:
        await process.next(deadline)
    fault = None
    if not throwaway and (not process.ended.done() or process.ended.result()):
        how = postmortem.describe_status(process.ended.result()) if process.ended.done() else "hung"
        fault = f"After its last case, a worker {how}.\n{postmortem.last_words(process)}"
    if throwaway or not process.ended.done():
        await process.kill()
    process.discard_files()
    return fault
