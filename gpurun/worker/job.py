"""What a new worker process is told to do."""

# Optional, because these annotations are evaluated, on Python 3.9 too.
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from .evidence import Form
from .tagged import ByType, Tagged

Role = Literal[
    "worker",  # collects, and runs cases
    "template",  # collects, and stays safe to fork if the suite allows
    "preloader",  # imports the modules of `Preload`, and waits to be forked
    "survey",  # names the test files, and imports none
    "coverage",  # reports the coverage of all workers
    "controller",  # gives the reports of all workers to the hooks of conftests and plugins
]
Autotune = Literal["off", "first", "all"]
Company = Literal[
    "alone",  # no other worker wants its cases
    "shared",
    "ranks",  # it is one of several processes under a launcher
]


@dataclass
class CollectionSpec:
    """What pytest is to collect."""

    root: str
    entries: list[str]
    args: list[list[str]]  # the matrix's, and the command line's
    keyword: str = ""
    markexpr: str = ""
    seed: int = 0  # for pytest-randomly, so that all workers agree
    supplied: dict[str, list[Any]] = field(default_factory=dict)
    avoid: list[str] = field(default_factory=list)  # paths that ended an earlier worker
    only: Optional[str] = None  # the one file or folder to collect


@dataclass
class Job:
    tests: CollectionSpec
    role: Role = "worker"
    company: Company = "alone"
    settings: ByType = field(default_factory=ByType)  # of the types below
    variant: str = ""
    name: str = ""
    mark: int = 0  # by which the supervisor knows the processes that this one starts
    folder: str = ""  # holds the socket, and each worker's log and output
    writes_files: bool = True  # its hooks and pytest's log may, since it is part of the real run
    resumes: bool = False

    @property
    def is_throwaway(self) -> bool:
        """It runs something other than the suite as written, so how its session ends says nothing."""
        return any(isinstance(setting, Intervention) for setting in self.settings.values())


@dataclass
class Describe(Tagged):
    """Send the cases that were collected, with what the matrix's expressions ask about."""

    constants: list[str]
    packages: list[Optional[str]]  # None asks for all
    variables: list[Optional[str]]
    words: list[str]  # of all expressions and axes, among which are the fields that they read


@dataclass
class OneOfMany(Tagged):
    """It is what xdist calls a worker."""

    number: int  # that no other has at the same time
    count: int
    run_id: str


@dataclass
class Control(Tagged):
    """The controller's side of `OneOfMany`."""

    workers: int
    run_id: str


@dataclass
class Preload(Tagged):
    modules: list[str]
    if_imported: list[str] = field(default_factory=list)  # modules to add if the tests' source imports them


@dataclass
class WatchCalls(Tagged):
    targets: list[str]


@dataclass
class Simulate(Tagged):
    machine: dict[str, Any]
    adapters: list[str]
    figures: list[tuple[dict[str, int], list[str]]]  # of each GPU, with the names of those that are guesses
    lacking: dict[str, str]  # features to look for in the code that a case reaches, each with its pattern
    returns_are_guards: bool


@dataclass
class FindSwitches(Tagged):
    """Guards are to be lifted later, so tell which of them wait to be asked for."""


@dataclass
class RecordLaunches(Tagged):
    pass


@dataclass
class Sanitize(Tagged):
    command: list[str]  # compute-sanitizer and its options, without the log file


class Intervention(Tagged):
    """A change to how a case runs. The process is thrown away afterwards."""


@dataclass
class DropKernel(Intervention):
    """Launch nothing in place of this kernel."""

    kernel: str  # its id in the report
    name: str
    files: list[str]  # that hold it, if it is Triton's
    symbols: list[str]  # the names under which only the driver saw it


@dataclass
class UseConfigs(Intervention):
    configs: dict[str, str]  # by autotuned kernel. Any other kernel takes its first


@dataclass
class RunAfter(Intervention):
    """Import other test files, and run other cases, before this one."""

    files: Optional[list[str]]  # as reports give them. None for all
    ids: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # of the same cases


@dataclass
class Lift(Intervention):
    """Run without this guard."""

    form: Form
    path: str
    line: int
