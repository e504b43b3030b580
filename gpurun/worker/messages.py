"""Everything that the supervisor and a worker say to each other: one `Name {json}` line each."""

# Optional, because these annotations are evaluated, on Python 3.9 too.
import signal
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed", "crashed", "timeout", "not_run"]
Form = Literal["statement", "mark", "decorator", "class", "import"]  # "decorator" and "class" are unittest's

FAILURES = frozenset({"failed", "error", "crashed", "timeout"})
MARKER = "GPURUN_WORKER"  # in the environment of every process that a run starts
STACK_SIGNAL = getattr(signal, "SIGRTMAX", signal.SIGUSR2 + 2) - 2  # makes a worker print its stacks
TEXT_LIMIT = 32_000


def bounded(text: str, limit: int = TEXT_LIMIT) -> str:
    """The start and the end, where the cause and the error usually are."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 4]}\n... {len(text) - limit:,} characters left out ...\n{text[-3 * limit // 4 :]}"


@dataclass
class Guard:
    """Why a case skipped."""

    message: str
    form: Form = "statement"
    path: Optional[str] = None  # absolute
    file: Optional[str] = None  # as reports give it
    line: Optional[int] = None
    condition: Optional[str] = None
    values: Optional[dict[str, Any]] = None
    source: Optional[str] = None  # numbered lines
    via: Optional[str] = None  # the test's own line, where the guard is in a helper
    unliftable: Optional[str] = None  # why a challenge would prove nothing


@dataclass
class Result:
    outcome: Outcome
    began: bool = False
    duration: float = 0.0
    setup: float = 0.0
    guard: Optional[Guard] = None
    message: Optional[str] = None  # of a failure, in one line
    file: Optional[str] = None
    line: Optional[int] = None
    detail: Optional[str] = None  # a traceback or a stack
    output: Optional[str] = None
    note: Optional[str] = None
    called: Optional[list[str]] = None
    poisoned: bool = False
    out_of_memory: bool = False
    doubt: Optional[str] = None  # why a simulation or a challenge proves nothing
    ranks: Optional["list[Result]"] = None  # under a launcher


@dataclass
class Job:
    """What a new worker is to do."""

    root: str
    entries: list[str]
    args: list[str]
    name: str = ""
    folder: str = ""  # holds the socket, and each worker's log and output
    keyword: str = ""
    markexpr: str = ""
    seed: int = 0
    supplied: dict[str, list[Any]] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)
    packages: list[Optional[str]] = field(default_factory=list)  # None asks for all
    variables: list[Optional[str]] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    avoid: list[str] = field(default_factory=list)  # paths that ended an earlier worker
    only: Optional[str] = None  # the one file or folder to collect
    describe: bool = False  # send the cases that were collected
    survey: bool = False  # name the test files, and import none
    combine: bool = False  # report the coverage of all workers
    preload: list[str] = field(default_factory=list)  # import these, then wait to be forked
    template: bool = False  # stay safe to fork, if the suite allows
    alone: bool = True  # no other worker wants its cases
    ranked: bool = False  # under a launcher
    repeat: int = 1
    lift: Optional[Guard] = None
    profile: Optional[dict[str, Any]] = None  # the machine to simulate
    adapters: list[str] = field(default_factory=list)


# From the supervisor.


@dataclass
class Fork:
    job: Job


@dataclass
class Run:
    keys: list[str]
    seconds: float = 0.0  # after which the worker offers back what it has not started


@dataclass
class Stop:
    pass


# From a worker.


@dataclass
class Hello:
    name: str
    pid: int
    rank: int
    size: int


@dataclass
class Collecting:
    path: Optional[str]  # absolute; None between files
    file: Optional[str]


@dataclass
class Uncollected:
    """A file, folder or class that skipped or failed at collection."""

    nodeid: str
    path: str
    result: Result


@dataclass
class Item:
    key: str  # its node id, made unique and equal across processes
    params: dict[str, Any]
    marks: list[str]
    nodeid: Optional[str] = None  # where it differs from the key
    selected: bool = True
    empty: bool = False  # stands for an empty parameter set
    fixtures: Optional[str] = None  # equal for cases that share a fixture
    bound: Optional[str] = None  # equal for cases that must share a worker


@dataclass
class Function:
    nodeid: str
    name: str
    path: str  # absolute
    file: str
    line: Optional[int]
    supplied: bool


@dataclass
class Found:
    function: Function
    items: list[Item]


@dataclass
class Facts:
    """What a worker learnt while collecting, besides the cases."""

    entries: list[str] = field(default_factory=list)  # those that yielded something
    files: list[str] = field(default_factory=list)  # test files, absolute
    sources: list[str] = field(default_factory=list)  # all of the project's that were imported
    constants: dict[str, dict[str, Any]] = field(default_factory=dict)  # by file
    packages: dict[str, Optional[str]] = field(default_factory=dict)  # installed ones, and their versions
    variables: dict[str, str] = field(default_factory=dict)
    not_functions: dict[str, str] = field(default_factory=dict)  # [[calls]] targets, and what is wrong
    unimportable: dict[str, str] = field(default_factory=dict)
    coverage: bool = False


@dataclass
class Unforkable:
    """Said early, so that other workers can begin to collect for themselves."""


@dataclass
class Ready:
    obstacle: Optional[str] = None  # why it must not be forked
    facts: Optional[Facts] = None


@dataclass
class Refused:
    message: str
    usage: bool  # the user's arguments are at fault, not the interpreter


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
    so_far: Optional[Result] = None  # of a case that has yet to be torn down, unless it is passing


@dataclass
class Finished:
    key: str
    result: Optional[Result]  # None if this worker did not collect the case


@dataclass
class Exited:
    """A forked worker has ended. Only its parent can know how."""

    name: str
    status: int


@dataclass
class Coverage:
    text: str
    shortfall: Optional[str]


EVENTS = (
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
    Exited,
    Coverage,
)
