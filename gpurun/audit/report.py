"""The report, as it is saved. Within a format, fields may be added but never removed or redefined."""

import itertools
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

import gpurun
from gpurun.base import documents, limits, masking
from gpurun.base.errors import InputError
from gpurun.hardware.machine import Machine
from gpurun.kernels.inventory import Language
from gpurun.matrix.levels import Level
from gpurun.plan.invocation import MODES, Command, Mode
from gpurun.plan.model import Expected, Extent, Waive
from gpurun.plan.selection import Sample, Shard
from gpurun.worker.messages.evidence import DoubtCause, Instruction, Spoiling, Unseen
from gpurun.worker.messages.results import FAILURES, PASSES, Flaw, Outcome

FORMAT = 1
Verdict = Literal[
    "ran",
    "skipped",
    "skipped_correctly",
    "skipped_wrongly",
    "ran_wrongly",
    "wrong_path",
    "missing",
    "elsewhere",
    "undetermined",
    "not_run",
]
Challenge = Literal["passed", "failed", "skipped", "unliftable"]
Severity = Literal["error", "warning"]
KernelStatus = Literal["not launched", "launched", "checked weakly", "checked"]
_UNREAL = ("real", "simulated", "planned")
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
EXPECTATIONS: tuple[Expected, ...] = get_args(Expected)
RAN = frozenset({"ran", "ran_wrongly", "wrong_path"})
WRONG = frozenset({"skipped_wrongly", "ran_wrongly", "wrong_path", "missing"})


class Skip(msgspec.Struct, omit_defaults=True, gc=False):
    message: str
    file: str | None
    line: int | None
    condition: str | None
    values: dict[str, Any] | None
    via: str | None = None  # the test's own line, where the guard is in a helper
    asks_device: bool = False  # only a simulation knows this, and the next two
    after_checks: bool = False  # the test had done and checked some work by then
    variables: list[str] | None = None  # of the environment, that the guard reads
    in_part: bool = False  # it skipped only some subtests


class Failure(msgspec.Struct, omit_defaults=True, gc=False):
    message: str
    file: str | None = None
    line: int | None = None
    detail: str | None = None
    helpers: list[tuple[str, int]] | None = None  # the lines of a shared check that the line called, outermost first
    in_package: str | None = None  # the line of an installed package that raised it

    @property
    def raised_at(self) -> str | None:
        """Where that is not its line."""
        return ", called from ".join(f"{file}:{line}" for file, line in (self.helpers or [])[::-1]) or self.in_package


class Rank(msgspec.Struct, omit_defaults=True, gc=False):
    rank: int
    outcome: Outcome
    message: str | None = None
    output: str | None = None


class CaseAttempt(msgspec.Struct, omit_defaults=True, gc=False):
    reason: str
    outcome: Outcome
    duration: float | None
    failure: Failure | None
    change: str | None = None  # what was different, in a run that does not count as the case's own


class KernelFault(msgspec.Struct, omit_defaults=True, frozen=True, gc=False):
    """A bad autotune config, or an error from the sanitizer."""

    what: str
    kernel: str | None
    file: str | None
    line: int | None
    detail: str | None = None
    before_the_case: bool = False


class Comparison(msgspec.Struct, frozen=True, gc=False):
    file: str
    line: int
    source: str  # numbered lines


class Output(msgspec.Struct, omit_defaults=True, gc=False):
    """What one run found by spoiling an output. The quickest case that launches it has this record."""

    writer: str  # a kernel, an operator or an extension's function
    file: str
    line: int
    argument: str
    kernels: tuple[str, ...] = ()  # the ids of those that write it
    flag: str = ""  # the launches that were spoiled had it, as in `CAUSAL=True`
    unnoticed: list[Spoiling] = []  # every case passed
    noticed: dict[Spoiling, list[Comparison]] = {}  # by the test's line, and then by that of any helper
    undecided: list[Spoiling] = []  # the search was cut short, or some case could not be tried
    is_scratch: bool = False  # nothing reads it after the launch


class Predecessors(msgspec.Struct, omit_defaults=True, gc=False):
    """What makes a case fail that passes alone."""

    ids: list[str] = []  # of cases, in the order in which they ran
    nodeids: list[str] = []
    files: list[str] = []  # that need only be imported


class CaselessFlaw(msgspec.Struct, omit_defaults=True):
    """Of a test that pytest does not see, or of a file's import."""

    suite: str
    flaw: Flaw
    known: bool = False  # the baseline has it for the same test


class Xfail(msgspec.Struct, gc=False):
    """The mark under which a case ran."""

    message: str
    file: str | None
    line: int | None


class Case(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    suite: str
    nodeid: str
    machine: int
    cell: dict[str, Any]
    params: dict[str, Any] | None
    outcome: Outcome
    verdict: Verdict
    duration: float | None
    skip: Skip | None
    challenge: Challenge | None
    expected: Expected = "run"
    extent: Extent = "case"
    line: int | None = None  # of the test function
    rules: tuple[int, ...] = ()  # those that decided the verdict, by position in the suite's
    why: str | None = None  # what the verdict rests on, where the rest does not show it
    note: str | None = None
    failure: Failure | None = None
    output: str | None = None
    ranks: list[Rank] | None = None
    known: bool = False  # the baseline has the same verdict
    attempts: list[CaseAttempt] | None = None  # where it was run more than once
    xfail: Xfail | None = None
    added_by: str | None = None  # the id of the case that added it to pytest's session
    ignored: tuple[str, ...] = ()  # kinds of finding, by [[ignore]]
    known_kinds: tuple[str, ...] = ()  # those that the baseline has for the same test
    doubt: DoubtCause | None = None  # why a simulation left it undetermined
    needs: str | None = None  # the package that it waits for
    instructions: list[Instruction] | None = None  # that it reaches, and that its simulated GPU lacks
    kernels: list[str] | msgspec.UnsetType | None = msgspec.UNSET  # that it launched; null unless all were seen
    unseen: Unseen | None = None  # why not, where they were being recorded
    own_kernels: tuple[str, ...] = ()  # the ids of the project's that it was seen to launch
    shared_memory: dict[str, int] | None = None  # the bytes that each of them needs, from a dry run
    cut_short: str | None = None  # why a dry run followed it only in part
    passed_without: tuple[str, ...] = ()  # those of them that it did not miss
    outputs: tuple[Output, ...] = ()
    bad_configs: tuple[KernelFault, ...] = ()
    sanitizer: tuple[KernelFault, ...] = ()
    flaws: tuple[str, ...] = ()  # by their ids among the report's
    no_challenge: bool = False  # it passed, and may not be run again
    is_copy: bool = False  # it differs from an earlier case only in parameters that nothing reads
    fails_after: Predecessors | None = None
    order_runs: list[CaseAttempt] | None = None  # alone and after other cases, to find those
    waive: Waive | None = None
    selected_by: str | None = None  # the change, under --changed-since
    setup: float = 0.0  # of the duration, where that is worth knowing
    peak_gb: float = 0.0  # the most GPU memory that it held in torch, or an estimate if it was only compiled

    @property
    def file(self) -> str:
        return self.nodeid.partition("::")[0]

    @property
    def function(self) -> str:
        file, separator, name = self.nodeid.partition("::")
        return file + separator + name.partition("[")[0]

    @property
    def name(self) -> str:
        """The function's own, as a rule's `test.name` has it."""
        return self.function.rpartition("::")[2]

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def did_work(self) -> bool:
        """It ran, or some of its subtests did."""
        return self.verdict in RAN or bool(self.skip and self.skip.in_part)

    @property
    def is_waived(self) -> bool:
        """So that it was not started."""
        return self.waive is not None and self.waive.keyword == "SKIP"

    @property
    def flaky_failure(self) -> Failure | None:
        """The first that a rerun has hidden. Running out of memory beside other cases is not the case's fault."""
        return (
            next((one.failure for one in self.repeated_failures), None) if self.attempts and not self.failed else None
        )

    @property
    def repeated_failures(self) -> list[CaseAttempt]:
        """The attempts that failed, and that a retry or a plugin then made again."""
        pairs = itertools.pairwise(self.attempts or ())
        return [one for one, then in pairs if one.failure and not one.change and then.reason in ("plugin", "retry")]

    @property
    def fails_unchanged(self) -> bool:
        """In a process of its own, so that its trials say nothing."""
        return any(one.change == "unchanged" and one.outcome not in PASSES for one in self.attempts or ())

    @property
    def is_red(self) -> bool:
        return self.failed or (self.verdict in WRONG and not self.known)


def distinct(cases: Iterable[Case]) -> list[Case]:
    """One record for each case, however many machines have it."""
    return list({case.id: case for case in cases}.values())


class Finding(msgspec.Struct, omit_defaults=True):
    kind: str
    severity: Severity
    count: int
    message: str
    file: str | None
    line: int | None
    suite: str | None = None
    source: str | None = None  # numbered lines
    values: dict[str, Any] | None = None  # that the guard read, for the example
    example: str | None = None  # a node id
    rerun: str | None = None
    cases: list[int] = []  # positions in the report's
    fix: str | None = None  # lines to paste into a matrix


class Guard(msgspec.Struct, omit_defaults=True):
    """A line that skipped cases, rightly or not."""

    suite: str
    file: str | None
    line: int | None
    message: str
    condition: str | None
    source: str | None
    cases: list[int]


class WaiveInfo(msgspec.Struct, omit_defaults=True):
    """A waive that applied to some cases."""

    suite: str
    keyword: str
    file: str
    line: int
    reason: str | None
    issue: str | None
    until: str | None
    cases: list[int]


class Kernel(msgspec.Struct):
    """One of the project's own."""

    id: str
    name: str
    file: str
    line: int
    language: Language
    suite: str  # from whose root the file is given
    cases: int = 0  # that launched it, on any machine
    status: KernelStatus = "launched"
    by_machine: list[int] = []
    shared_memory: list[int | None] = []  # the most bytes that it needs on each machine, where a dry run has shown it
    # Of a Triton kernel and of the project's functions that it calls:
    statements: dict[str, list[int]] = {}  # their lines, by file
    missed: dict[str, list[int]] | None = None  # those that no launch compiled in, unless that is not known
    missed_lines: list[int] | None = None  # those of them that are in its own file
    source: dict[str, str] = {}  # numbered lines, by file, if it was launched and some are missed


class WarningGroup(msgspec.Struct, omit_defaults=True):
    category: str
    message: str
    file: str
    line: int
    count: int
    suite: str | None = None
    example: str | None = None  # a node id
    outside_cases: int = 0  # of the count, from collection and from hooks


class WarningLimit(msgspec.Struct):
    """pytest's --max-warnings for one variant, with what one run has used of it."""

    suite: str
    variant: str
    most: int
    in_cases: int
    outside_cases: int


class SessionFailure(msgspec.Struct):
    suite: str
    failure: Failure


class RuleInfo(msgspec.Struct, omit_defaults=True):
    kind: str
    file: str
    line: int
    when: str
    reason: str | None = None
    reads_machine: bool = False
    most: int | None = None  # skips that it allows


class AxisInfo(msgspec.Struct, omit_defaults=True):
    name: str
    kind: str
    target: str
    values: list[Any]


class SuiteInfo(msgspec.Struct, omit_defaults=True):
    name: str
    matrix: str | None  # this and `root` are from the run's working folder
    root: str
    digest: str
    checkout: str = "."  # the root, from the top of the repository
    selected: bool = True
    standalone: bool = True  # plain pytest can rerun its cases
    sanitize: str = "off"
    paths: list[str] = []  # to which the command line narrowed a suite that has no matrix
    installed: list[str] = []  # packages that hold some of its files
    architectures: list[str] = []
    axes: list[AxisInfo] = []
    rules: list[RuleInfo] = []
    tests_at: tuple[str | None, int | None] = (None, None)  # where the matrix says these
    architectures_at: tuple[str | None, int | None] = (None, None)
    severity: dict[str, Level] = {}  # where it is not the kind's default

    def locate(self, file: str, *, in_repository: bool = False) -> str:
        """A file that is given from the suite's root, from the working folder or the repository's top."""
        if file.partition("/")[0] in self.installed:
            return file
        return posixpath.normpath(posixpath.join(self.checkout if in_repository else self.root, file))


class Run(msgspec.Struct, omit_defaults=True):
    """One invocation of gpurun. A merged report has several."""

    id: str
    command: Command
    machine: int
    started: str
    duration: float
    suites: list[SuiteInfo]
    mode: Mode = MODES["run"]
    shard: Shard | None = None
    filters: dict[str, str] = {}  # -k, -m, and the arguments for pytest
    axes: dict[str, list[str]] = {}  # --axis
    selection: str = ""  # as a command line would say what the run was narrowed to
    is_partial: bool = False  # it ran cases that were picked one by one, so what it leaves out says nothing
    unselected: list[str] = []  # ids
    other_shards: int = 0
    timings: str | None = None  # a checksum of those by which the shards were cut
    cut: str | None = None  # and one of the cut itself
    sample: Sample | None = None
    unaffected: int = 0  # cases of all shards that --changed-since left out
    unaffected_seconds: float = 0.0  # that the map has for them
    workers: int = 0
    resumed: int = 0
    interrupted: bool = False
    allow_empty: bool = False
    problems: list[str] = []
    notes: list[str] = []
    coverage: str | None = None
    summaries: list[str] = []  # that pytest's plugins printed
    session_failures: list[SessionFailure] = []
    warning_limits: list[WarningLimit] = []
    flaws: list[CaselessFlaw] = []
    required: str | None = None  # the GPU that --require asked for
    without_cuda: bool = False  # it is certain that none of its processes initialised CUDA
    collected: dict[str, dict[str, str]] = {}  # for a shard: a checksum of the cases of all shards, by suite and file
    fingerprints: dict[str, dict[str, str]] = {}  # of the tests of all shards, by suite and function

    def __post_init__(self) -> None:
        if self.mode == Mode():  # a report of an earlier release names only the command
            self.mode = MODES[self.command]


class Report(msgspec.Struct):
    format: int
    exit_code: int
    machines: list[Machine]
    summary: dict[str, int]
    cases: list[Case]
    findings: list[Finding]
    guards: list[Guard] = []
    runs: list[Run] = []
    problems: list[str] = []  # why the report is incomplete
    fleet: bool = False
    version: str = ""  # of gpurun
    warnings: list[WarningGroup] = []
    interrupted: bool = False  # the command that made this report was, as it went through several runs
    kernels: list[Kernel] = []
    flaws: dict[str, Flaw] = {}  # of cases, by id
    waives: list[WaiveInfo] = []

    @property
    def suites(self) -> dict[str, SuiteInfo]:
        infos = sorted((suite for run in self.runs for suite in run.suites), key=lambda suite: suite.selected)
        return {suite.name: suite for suite in infos}

    @property
    def mode(self) -> Mode:
        """Where its runs differ, that of the one which did the least for real."""
        return max(
            (run.mode for run in self.runs), key=lambda one: (_UNREAL.index(one.cases), one.judge), default=Mode()
        )

    @property
    def counting_machines(self) -> list[bool]:
        """For each, whether a case that it runs has run. Beside a real machine, what a simulation would run has not."""
        return [not one.simulated or all(other.simulated for other in self.machines) for one in self.machines]

    def place(self, suite: str | None, file: str | None, line: int | None, *, in_repository: bool = False) -> str:
        """`file:line`, as an editor in the working folder can open it."""
        info = self.suites.get(suite or "")
        path = info.locate(file, in_repository=in_repository) if info and file else file or ""
        return f"{path}:{line}" if path and line else path


def of_problem(problem: str, exit_code: int) -> Report:
    """For a command that has no results to show."""
    return Report(FORMAT, int(exit_code), [], {}, [], [], problems=[masking.text(problem)], version=gpurun.__version__)


def masked(report: Report) -> Report:
    """Every format is drawn from what this gives, and so has no secret."""
    data = msgspec.json.encode(report)
    return report if (safe := masking.in_json(data)) is data else msgspec.json.decode(safe, type=Report)


def load(path: Path) -> Report:
    report = documents.load(path, Report, kind="report", newest=FORMAT, limit=limits.REPORT_BYTES)
    machines = {case.machine for case in report.cases} | {run.machine for run in report.runs}
    groups = [guard.cases for guard in report.guards] + [finding.cases for finding in report.findings]
    cases = {bound(group) for group in groups if group for bound in (min, max)}
    if not machines <= set(range(len(report.machines))) or not all(0 <= n < len(report.cases) for n in cases):
        raise InputError(f"{path}: the report refers to a machine or a case that it lacks. Save it again.")
    return report
