"""Everything that the supervisor and a worker say to each other: one `Name {json}` line each."""

import signal
from dataclasses import dataclass, field
from typing import Any

from .evidence import Warned
from .job import Autotune, Job
from .results import Coverage, Facts, Found, Outcome, Result, Uncollected
from .tagged import ByType

MARKER = "GPURUN_WORKER"  # in the environment of every process that a run starts
# RLIMIT_LOCKS, which Linux ignores. Unlike the environment, no child loses it, so it carries the mark too.
MARKED_LIMIT = 10
HARM = "harm"  # the suffix of the file that says why a worker was stopped
STACK_SIGNAL = getattr(signal, "SIGRTMAX", signal.SIGUSR2 + 2) - 2  # makes a worker print its stacks


# From the supervisor.


@dataclass
class Fork:
    job: Job


@dataclass
class RunCases:
    keys: list[str]
    seconds: float = 0.0  # after which the worker offers back what it has not started
    keep_fixtures: bool = False  # the last case is to be repeated, so its wider fixtures stay up
    autotune: Autotune = "off"  # the same in all of one worker's orders
    leave_cupti: bool = False  # to the tests
    wait: bool = False  # the GPU has no room for the next case yet, so the worker asks again before it starts that
    change: ByType | None = None  # for its one case, in a process that is reused


@dataclass
class Stop:
    pass


@dataclass
class WorkerInputs:
    """What the controller's hooks give to each worker, by its number. The controller says it first."""

    inputs: list[dict[str, Any]]


@dataclass
class Concluded:
    key: str
    nodeid: str
    outcome: Outcome
    duration: float
    message: str | None


@dataclass
class Replay:
    """For the controller: these are the cases that have ended."""

    cases: list[Concluded]


Order = Fork | RunCases | Stop | WorkerInputs | Replay

# From a worker.


@dataclass
class Hello:
    name: str
    pid: int
    rank: int
    size: int


@dataclass
class Collecting:
    path: str | None  # absolute; None between files
    file: str | None


@dataclass
class Unforkable:
    """Said early, so that other workers can begin to collect for themselves."""


@dataclass
class Ready:
    obstacle: str | None = None  # why it must not be forked
    facts: Facts | None = None


@dataclass
class Refused:
    message: str
    usage: bool  # the user's arguments are at fault, not the interpreter


@dataclass
class Aborted:
    """pytest's session ended before it came to the cases."""

    result: Result


@dataclass
class Started:
    key: str


@dataclass
class Began:
    pass


@dataclass
class Want:
    """Asks for more cases, and offers back those that it has not started."""

    returned: list[str]
    so_far: Result | None = None  # of a case that has yet to be torn down, unless it is passing


@dataclass
class Finished:
    key: str
    result: Result | None  # None if this worker did not collect the case
    earlier: list[Result] | None = None  # tries that failed, before a plugin ran it again


@dataclass
class NeedsController:
    """Some hook has work to do outside the workers. This one waits for `WorkerInputs`."""


@dataclass
class Confined:
    """It comes with the descriptor on which the supervisor is to judge the worker's system calls."""

    own_folders: list[str]
    disposable_folders: list[str]


@dataclass
class Exported:
    """Variables that the suite has set, whose values are to be masked."""

    variables: dict[str, str]


@dataclass
class SessionEnded:
    failure: Result | None  # for a reason outside the cases
    warnings: list[Warned]  # from outside the cases
    idle: bool  # it was given no case
    without_cuda: bool = False  # it never initialised CUDA, nor started a process that might have
    summaries: dict[str, str] = field(default_factory=dict)  # of plugins, by their file


@dataclass
class Exited:
    """A forked worker has ended. Only its parent can know how."""

    name: str
    status: int


FROM_WORKER = (
    Hello,
    Collecting,
    Uncollected,
    Found,
    Unforkable,
    Ready,
    Refused,
    Started,
    Began,
    Want,
    Finished,
    NeedsController,
    WorkerInputs,
    Exported,
    Confined,
    Aborted,
    SessionEnded,
    Exited,
    Coverage,
)
