"""What the scheduler is told, and what it commands. It knows each worker by a number."""

from collections.abc import Mapping

import msgspec

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.tasks import Task
from gpurun.hardware.machine import Gpu
from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Variant
from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.protocol import RunCases, Stop
from gpurun.worker.messages.results import Found, Result

ALL_RANKS = -1


class Tick(msgspec.Struct):
    """Time has passed."""


class Interrupt(msgspec.Struct):
    """The run ends now, with what it has."""


class WorkerReady(msgspec.Struct):
    worker: int
    ranks: int | None = None  # None without a launcher
    forked: bool = False


class WorkerSaid(msgspec.Struct, gc=False):
    worker: int
    rank: int
    message: object


class WorkerDied(msgspec.Struct):
    worker: int
    rank: int = ALL_RANKS
    status: int | None = None


class WorkerGone(msgspec.Struct):
    """The last event of every worker, whether it was dismissed, was killed or never got ready."""

    worker: int
    fault: str | None = None  # what to say if it turns out that no worker can start
    remains: Mapping[int, Result] = {}  # for each rank, if it was killed or its change kept it from starting


class TasksAdded(msgspec.Struct):
    """The answer to PlanAdded, before any other event."""

    worker: int
    tasks: list[Task]


Event = TasksAdded | Tick | Interrupt | WorkerReady | WorkerSaid | WorkerDied | WorkerGone


class StartWorker(msgspec.Struct):
    worker: int
    variant: Variant
    devices: tuple[Gpu, ...] | None  # None for all that are visible
    isolated: str | None = None  # the one file that it may import
    change: Intervention | None = None
    needed_file: str | None = None  # all that it need collect for that


class CancelStart(msgspec.Struct):
    """Others have done the worker's share. It may get ready all the same."""

    worker: int


class Send(msgspec.Struct):
    worker: int
    order: RunCases | Stop


class DismissWorker(msgspec.Struct):
    """It has nothing in hand, and is to end its session."""

    worker: int


class KeepWorker(msgspec.Struct):
    """It has nothing in hand, and waits for the next round of trials."""

    worker: int


class KillWorker(msgspec.Struct):
    worker: int
    death: WorkerDied | None = None  # None if it is still alive
    timeout: float = 0.0  # that it has passed, if it hangs
    between_cases: bool = False  # so no case can answer for its end


class StopForking(msgspec.Struct):
    variant: Variant


class ReleaseIdle(msgspec.Struct):
    """Only these kinds of idle process are still of use: a variant, and its number of devices."""

    needed: frozenset[tuple[Variant, int | None]]


class ReleaseSpares(msgspec.Struct):
    """Workers that have collected and wait for their turn may hold GPU memory."""


class PlanAdded(msgspec.Struct):
    """A case has added others to its worker's session, and only that worker has them."""

    worker: int
    creator: PlannedCase
    found: Found


class Defer(msgspec.Struct):
    """A case goes on in another worker, and the run may be killed before that."""

    case: PlannedCase
    attempts: list[Attempt]
    is_void: bool  # the failure was not the case's own fault


class Conclude(msgspec.Struct, gc=False):
    """Given exactly once for each case."""

    case: PlannedCase
    attempts: list[Attempt]


Action = (
    StartWorker
    | CancelStart
    | Send
    | DismissWorker
    | KeepWorker
    | KillWorker
    | StopForking
    | ReleaseIdle
    | ReleaseSpares
    | PlanAdded
    | Defer
    | Conclude
)
