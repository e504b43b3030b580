"""What probes report about an attempt: one type for each probe."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from .tagged import Tagged

E = TypeVar("E", bound="Evidence")
# Of a guard. "decorator" and "class" are unittest's.
Form = Literal["statement", "mark", "decorator", "class", "import", "waive"]
DoubtCause = Literal[
    "package",  # a guard needs one that is not installed
    "version",  # a guard reads that of a package or of Python
    "host",  # a guard looks for a program or a file
    "unsimulated",  # a guard asks what the profile cannot answer
    "stopped",  # the case could go no further, with a guard still ahead
    "broken",  # its file or its set-up failed
]
Unseen = Literal[  # why some of a case's launches could not be seen
    "child",  # it had another process
    "lost",  # its own process ended
    "no_cupti",
    "rocm",
    "cupti_taken",
    "profiler",
    "sanitizer",
    "graph",  # it replayed one that it had not built
    "graph_node",  # the driver did not name a kernel that was put into one
    "in_part",  # a dry run could not follow it to its end
]
# How a case went round its checks. Of several, the first here is the likeliest cause.
Detour = Literal["except", "return", "continue", "loop", "if", "decorator", "deferred"]
Spoiling = Literal["zero", "double", "tenth", "nan"]
EventKind = Literal[
    "function",  # entered, launched or compiled. By file and first line
    "statement",  # at the level of a module, by file and line. This and the next two only lead to others
    "caller",  # a line of a function
    "process",  # stands for every case
    "name",  # a module's, with its file
    "loaded",  # a module's name and file
    "compiled",  # a function that may never run as Python
    "module",  # imported by a name that was worked out
    "script",  # a file that was run, and not for an import statement of the project's
    "file",  # read, or listed
    "probe",  # somebody asked whether this path exists
    "library",
    "native",  # something was built from native sources
    "variable",
    "child",  # by its process id
    "unseen",  # with the reason
]
Event = tuple[EventKind, str, int]
HIDES_TRITON = ("child", "lost", "in_part")  # in the others, Triton's own launches are still seen
# Why a guard is not lifted.
NO_CHALLENGE = "it is marked no_challenge"
WAITS = "it waits to be asked for"
HARMS = "without it, the case would"


class Evidence(Tagged):
    def joined(self: E, other: E) -> E:
        """The evidence of a case as a whole, when `other` is from another of its ranks or repeats."""
        return self


@dataclass
class GuardTrace(Evidence):
    """Why a case skipped."""

    message: str
    form: Form = "statement"
    path: str | None = None  # absolute, of the file in which it is lifted
    file: str | None = None  # as reports give it
    line: int | None = None
    condition: str | None = None
    values: dict[str, Any] | None = None
    source: str | None = None  # numbered lines
    via: str | None = None  # the test's own line, where the guard is in a helper
    unliftable: str | None = None  # why a challenge would prove nothing
    in_part: bool = False  # it skipped only some subtests
    shared_line: int | None = None  # the one to lift, where `file` and `line` are a use of a shared decorator
    by_parameters: bool = False  # they alone decide it. This and the next are known only if it may be lifted
    lacks: str | None = None  # a package that it asks for, and that is not installed


@dataclass
class Calls(Evidence):
    """The watched functions that were entered."""

    names: list[str]

    def joined(self, other: "Calls") -> "Calls":
        return Calls(sorted({*self.names, *other.names}))


@dataclass
class Inputs(Evidence):
    """What was read for the first time in this process. A cache may have handed it on to any later case."""

    files: list[str] = field(default_factory=list)  # absolute: modules, data, and folders that were listed
    libraries: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    is_partial: bool = False  # another process did some of the case's work

    def joined(self, other: "Inputs") -> "Inputs":
        lists = (sorted({*getattr(self, name), *getattr(other, name)}) for name in ("files", "libraries", "variables"))
        return Inputs(next(lists), next(lists), next(lists), self.is_partial or other.is_partial)


@dataclass
class Reached(Evidence):
    """For --save-map. Many cases reach the same, so a process spells out each set of events only once."""

    digests: list[str] = field(default_factory=list)  # of the case's sets
    sets: dict[str, list[Event]] = field(default_factory=dict)
    beneath: list[tuple[Event, Event]] = field(default_factory=list)  # what has led to what, where that is news

    def joined(self, other: "Reached") -> "Reached":
        return Reached(self.digests + other.digests, self.sets | other.sets, self.beneath + other.beneath)


@dataclass(frozen=True, order=True)
class TritonKernel:
    name: str
    file: str  # as reports give it
    path: str  # absolute


@dataclass
class CompiledLines:
    """Of one specialisation of a kernel."""

    kernel: TritonKernel
    lines: dict[str, list[int]] | None  # by file. None if they are not known


@dataclass
class Launches(Evidence):
    names: list[str] = field(default_factory=list)  # of all kernels, demangled and sorted
    triton: list[TritonKernel] = field(default_factory=list)  # those of them that were launched through Triton
    unseen: Unseen | None = None
    was_in_the_way: bool = False  # the case failed, and may have wanted CUPTI for itself
    lines: list[CompiledLines] = field(default_factory=list)
    has_torch: bool = False  # its process had imported that

    def joined(self, other: "Launches") -> "Launches":
        unseen = other.unseen if other.unseen in HIDES_TRITON else self.unseen or other.unseen
        names, triton = sorted({*self.names, *other.names}), sorted({*self.triton, *other.triton})
        was_in_the_way, has_torch = self.was_in_the_way or other.was_in_the_way, self.has_torch or other.has_torch
        lines = [*self.lines, *(one for one in other.lines if one not in self.lines)]
        return Launches(names, triton, unseen, was_in_the_way, lines, has_torch)


@dataclass
class Written:
    """The tensors that a Triton kernel, an operator or an extension's function wrote, under one set of flags."""

    name: str
    kernel: TritonKernel | None
    flags: list[str]  # its boolean constexprs, as in `CAUSAL=True`
    outputs: dict[str, list[Spoiling]] = field(default_factory=dict)  # by argument, with what suits their types
    scratch: list[str] = field(default_factory=list)  # those of them that nothing reads afterwards
    symbols: list[str] = field(default_factory=list)  # of the kernels that the driver saw it launch

    def joined(self, other: "Written") -> "Written":
        """Of calls with the same flags."""
        both = self, other
        names = {**self.outputs, **other.outputs}
        outputs = {name: max((one.outputs.get(name, []) for one in both), key=len) for name in names}
        scratch = [name for name in names if all(name in one.scratch or name not in one.outputs for one in both)]
        return replace(self, outputs=outputs, scratch=scratch)


@dataclass
class Allocation:
    source: str | None  # numbered lines
    within: str | None  # the operator or the extension's function, if its native code made it


@dataclass
class Experimented(Evidence):
    """What came of filling memory, dropping a kernel or spoiling an output."""

    was_reached: bool = False  # the kernel to drop or to spoil was launched
    took_effect: bool = False
    allocations: dict[str, Allocation] = field(default_factory=dict)  # whose memory was filled, by `file:line`
    written: list[Written] = field(default_factory=list)

    def joined(self, other: "Experimented") -> "Experimented":
        allocations = self.allocations | other.allocations
        written = [*self.written, *(one for one in other.written if one not in self.written)]
        reached, took_effect = self.was_reached or other.was_reached, self.took_effect or other.took_effect
        return Experimented(reached, took_effect, allocations, written)


@dataclass
class TunedKernel:
    name: str
    file: str
    line: int
    offered: list[str] = field(default_factory=list)  # the configs that the autotuner would have timed
    used: list[str] = field(default_factory=list)
    size: int = 0  # the most elements that its arguments had


@dataclass
class Tuning(Evidence):
    seconds: float = 0.0  # that Triton's autotuner spent in timing configs
    kernels: dict[str, TunedKernel] = field(default_factory=dict)  # by file and name, under autotune = "all"


@dataclass
class SanitizerLog(Evidence):
    text: str
    before: str = ""  # what the tool wrote while no case was running

    def joined(self, other: "SanitizerLog") -> "SanitizerLog":
        return SanitizerLog(f"{self.text}\n{other.text}", f"{self.before}\n{other.before}")


@dataclass
class CudaTrouble(Evidence):
    poisoned: bool = False  # every later CUDA call in the process would fail
    out_of_memory: bool = False

    def joined(self, other: "CudaTrouble") -> "CudaTrouble":
        return CudaTrouble(self.poisoned or other.poisoned, self.out_of_memory or other.out_of_memory)


@dataclass
class GpuMemory(Evidence):
    """In torch's allocator, on the device that had the most."""

    peak_gb: float
    kept_gb: float = 0.0  # that its worker still holds

    def joined(self, other: "GpuMemory") -> "GpuMemory":
        return GpuMemory(max(self.peak_gb, other.peak_gb), max(self.kept_gb, other.kept_gb))


@dataclass
class Warned:
    category: str
    message: str
    file: str
    line: int
    count: int


@dataclass
class Warnings(Evidence):
    groups: list[Warned]


@dataclass
class XfailMark(Evidence):
    """The case ran, and was expected to fail."""

    reason: str
    file: str | None = None
    line: int | None = None


@dataclass
class Inconclusive(Evidence):
    """A challenge passed, and that proves nothing."""

    why: str


@dataclass
class Revealed(Evidence):
    """The cases of a file that had skipped as a whole."""

    keys: list[str]


@dataclass
class Unchecked(Evidence):
    """The case passed, and completed none of the checks that it has."""

    detour: Detour
    file: str
    line: int
    source: str | None = None  # numbered lines


@dataclass
class ChildError(Evidence):
    """A child process died of this, and nobody asked for its exit code."""

    error: str
    traceback: str


@dataclass(frozen=True)
class Leak:
    name: str
    before: str
    after: str
    file: str | None = None  # of the fixture or the import, where it was not the test
    line: int | None = None
    set_at: str | None = None  # the line that set it, where that is known
    helper: tuple[str, int] | None = None  # the same, if it is in a function that others may call too


@dataclass
class Leaks(Evidence):
    leaks: list[Leak]

    def joined(self, other: "Leaks") -> "Leaks":
        return Leaks(list({leak.name: leak for leak in (*other.leaks, *self.leaks)}.values()))


@dataclass(frozen=True)
class Instruction:
    """A use of a feature, or of a target such as sm_90a, in the code that a case reaches."""

    feature: str
    file: str
    line: int


@dataclass
class Simulated(Evidence):
    """How far a case got on a simulated machine."""

    doubt: str | None = None  # why it cannot be told whether the case would skip
    cause: DoubtCause | None = None
    needs: str | None = None  # the package that it waits for
    stopped_at: str | None = None
    asks_device: bool = False  # its guard did
    after_checks: bool = False  # it skipped only once it had done and checked some work
    variables: list[str] | None = None  # that its guard read
    early_return: GuardTrace | None = None  # behind a device query, before any check
    instructions: list[Instruction] | None = None  # that the profile lacks
