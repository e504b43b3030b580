"""What a new worker process is told to do."""

from dataclasses import dataclass, field
from typing import Any, Literal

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
    only: str | None = None  # the one file or folder to collect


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
    sticky_errors: str = ""  # a pattern, of the GPU's vendor

    @property
    def change(self) -> "Intervention | None":
        """With one, it runs something other than the suite as written, so how its session ends says nothing."""
        return next((one for one in self.settings.values() if isinstance(one, Intervention)), None)


@dataclass
class Describe(Tagged):
    """Send the cases that were collected, with what the matrix's expressions ask about."""

    constants: list[str]
    packages: list[str | None]  # None asks for all
    variables: list[str | None]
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
    compiles: bool  # dry runs are to follow


@dataclass
class FindSwitches(Tagged):
    """Guards are to be lifted later, so tell which of them wait to be asked for."""


@dataclass
class ForAMap(Tagged):
    """A map is to be saved, or compared with the project as it is now."""

    checkout: str
    records: bool


@dataclass
class RecordLaunches(Tagged):
    tracer: str | None


@dataclass
class Sanitize(Tagged):
    command: list[str]  # compute-sanitizer and its options, without the log file


class Intervention(Tagged):
    """A change to how a case runs, in a process that is thrown away afterwards. The last four methods run there."""

    @property
    def precedes_collection(self) -> bool:
        """So that a fork of the template will not do."""
        return False

    @property
    def shares_process(self) -> bool:
        """With the other tasks that have an equal change."""
        return False

    @property
    def reuses_process(self) -> bool:
        """It ends with its case, and the process goes on to other such changes."""
        return False

    def describe(self) -> str:
        raise NotImplementedError

    def before_forking(self) -> None:
        """For slow work that the template can do once for all its forks."""

    def before_collecting(self, session: Any) -> None:
        """Not in a fork of the template."""

    def before_running(self, session: Any) -> None:
        """Before the first case."""

    def before_case(self, session: Any) -> None:
        """Before each case that comes with it."""
