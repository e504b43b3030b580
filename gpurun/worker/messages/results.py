"""What a worker finds out: the cases that pytest collected, and the result of each attempt."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from .evidence import CudaTrouble, Evidence, GuardTrace, Inputs, Leak, Reached, Unchecked
from .tagged import ByType

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed", "crashed", "timeout", "not_run"]

FAILURES = frozenset({"failed", "error", "crashed", "timeout"})
PASSES = frozenset({"passed", "xpassed"})
TEXT_LIMIT = 32_000


def bounded(text: str, limit: int = TEXT_LIMIT) -> str:
    """The start and the end, where the cause and the error usually are."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 4]}\n... {len(text) - limit:,} characters left out ...\n{text[-3 * limit // 4 :]}"


def clipped(text: str, limit: int) -> str:
    """The start. The dots let the supervisor know a secret that has lost its end."""
    return text if len(text) <= limit else f"{text[:limit]}..."


@dataclass
class Result:
    outcome: Outcome
    began: bool = False
    duration: float = 0.0
    setup: float = 0.0
    message: str | None = None  # of a failure, in one line
    file: str | None = None
    line: int | None = None
    detail: str | None = None  # a traceback or a stack
    output: str | None = None
    note: str | None = None
    evidence: ByType = field(default_factory=ByType)
    ranks: Optional["list[Result]"] = None  # under a launcher
    helpers: list[tuple[str, int]] | None = None  # of a failure: the lines of a shared check, outermost first
    in_package: str | None = None  # or the line of an installed package that raised it

    @property
    def guard(self) -> GuardTrace | None:
        return self.evidence.find(GuardTrace)

    @property
    def poisoned(self) -> bool:
        trouble = self.evidence.find(CudaTrouble)
        return trouble is not None and trouble.poisoned

    @property
    def ran_out_of_memory(self) -> bool:
        trouble = self.evidence.find(CudaTrouble)
        return trouble is not None and trouble.out_of_memory

    @property
    def is_worth_repeating(self) -> bool:
        return (self.outcome in PASSES or self.outcome == "xfailed") and not self.poisoned


def joined_evidence(main: Result, others: Iterable[Result]) -> ByType:
    """The evidence of a case as a whole, from that of its ranks or repeats."""
    joined, all_unchecked = ByType(main.evidence), bool(main.evidence.find(Unchecked))
    for other in (other for other in others if other is not main):
        for name, evidence in other.evidence.items():
            joined[name] = joined[name].joined(evidence) if name in joined else evidence
        all_unchecked &= bool(other.evidence.find(Unchecked))  # one rank may do the checking for all
    if not all_unchecked:
        joined.discard(Unchecked)
    return joined


@dataclass
class Uncollected:
    """A file, folder or class that skipped or failed at collection."""

    nodeid: str
    path: str
    result: Result


@dataclass(frozen=True)
class Flaw:
    """Something that makes a pass prove less than it seems to."""

    kind: str  # of finding
    message: str
    file: str
    line: int | None
    source: str | None = None  # numbered lines
    test: str | None = None  # the lost test or the file, where the flaw belongs to no case


@dataclass
class Item:
    key: str  # its node id, made unique and equal across processes
    params: dict[str, Any]
    marks: list[str]
    nodeid: str | None = None  # where it differs from the key
    selected: bool = True
    empty: bool = False  # stands for an empty parameter set
    fixtures: str | None = None  # equal for cases that share a fixture
    bound: str | None = None  # equal for cases that must share a worker
    copy: bool = False  # it differs from an earlier case only in parameters that nothing reads


@dataclass
class Function:
    nodeid: str
    name: str
    path: str  # absolute
    file: str
    line: int | None
    supplied: bool
    flaws: list[Flaw] | None = None
    defined_at: tuple[str, int] | None = None  # its `def`, where `line` is that of any decorator
    fingerprint: str | None = None  # of what it does, which a new name or place leaves as it is
    fixtures: str = ""  # a checksum of which definitions it gets, for maps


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
    packages: dict[str, str | None] = field(default_factory=dict)  # installed ones, and their versions
    variables: dict[str, str] = field(default_factory=dict)
    not_functions: dict[str, str] = field(default_factory=dict)  # [[calls]] targets, and what is wrong
    unimportable: dict[str, str] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)  # that collection has read
    at_import: Reached = field(default_factory=Reached)  # this and the next three are for maps
    modules: list[tuple[str, str]] = field(default_factory=list)  # the names and files of the project's
    installed: dict[str, str] = field(default_factory=dict)  # a checksum of each package, and Python's version
    folders: list[str] = field(default_factory=list)  # from which modules are imported
    configuration: str | None = None  # pytest's file
    has_triton: bool = False  # the project has loaded kernels of its own
    has_reporting_hooks: bool = False
    coverage: bool = False
    coverage_options: str = ""  # suites that have the same share one report
    most_warnings: int | None = None  # --max-warnings
    flaws: list[Flaw] = field(default_factory=list)  # that belong to no case
    leaks: list[Leak] = field(default_factory=list)  # of test files' imports


@dataclass
class Coverage:
    text: str
    shortfall: str | None


@dataclass
class Followed(Evidence):
    """What came of a dry run."""

    flaw: Flaw | None = None  # that would end the case on the real GPU
    cut_short: str | None = None  # why it was followed only in part
    traceback: str | None = None  # of what ended it
    shared_memory: dict[str, int] = field(default_factory=dict)  # the most that each kernel needed, by file and name
    peak_gb: float = 0.0
