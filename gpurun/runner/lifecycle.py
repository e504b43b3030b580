"""The two ends of a worker's life: until it has collected, and after its last case."""

import asyncio
import signal
import time
from collections.abc import Callable

from gpurun.base.errors import GpurunError, IncompleteError, InputError
from gpurun.matrix.suite import Suite
from gpurun.runner import postmortem
from gpurun.runner.crew import Crew, Ended, Overdue
from gpurun.worker.job import Lift
from gpurun.worker.protocol import Ready, Refused, Stop

Listener = Callable[[object], None]


class StartFailure(Exception):
    def __init__(self, crew: Crew, rank: int, event: Ended | Overdue) -> None:
        self.crew, self.rank, self.event = crew, max(rank, 0), event
        how = "hung" if isinstance(event, Overdue) else postmortem.describe_status(event.status)
        super().__init__(f"{how} before it could run a case.\n{postmortem.last_words(crew)}".strip())


def collection_timeout(suite: Suite) -> float:
    return max(suite.timeout, 600)


async def await_ready(crew: Crew, suite: Suite, listen: Listener | None = None) -> Crew:
    """`listen` hears what its first rank says meanwhile."""
    deadline, ready = time.monotonic() + collection_timeout(suite), 0
    try:
        while ready < crew.size:
            rank, event = await crew.next(deadline)
            match event:
                case Refused(usage=True):
                    raise InputError(f"{suite.place}: {event.message}")
                case Refused():
                    raise IncompleteError(event.message)
                case Ended() | Overdue():
                    await crew.dump_stacks()
                    raise StartFailure(crew, rank, event)
                case Ready():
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


async def dismiss(crew: Crew, suite: Suite) -> str | None:
    """Lets a worker end its session, as conftests and plugins expect. Returns what went wrong, if anything did."""
    crew.send(Stop())
    throwaway = crew.job.settings.find(Lift)
    patience = max(suite.timeout, 30)
    if throwaway:
        patience = 0 if crew.shares_session else 5
    deadline = time.monotonic() + patience
    while not crew.ended.done() and time.monotonic() < deadline:
        await crew.next(deadline)
    fault = None
    if not throwaway and (not crew.ended.done() or crew.ended.result()):
        how = postmortem.describe_status(crew.ended.result()) if crew.ended.done() else "hung"
        fault = f"After its last case, a worker {how}.\n{postmortem.last_words(crew)}"
    if throwaway or not crew.ended.done():
        await crew.kill()
    crew.discard_files()
    return fault
