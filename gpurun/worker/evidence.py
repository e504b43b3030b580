"""What probes report about an attempt: one type for each probe."""

# Optional, because these annotations are evaluated, on Python 3.9 too.
from dataclasses import dataclass
from typing import Any, Literal, Optional, TypeVar

from .tagged import Tagged

E = TypeVar("E", bound="Evidence")
Form = Literal["statement", "mark", "decorator", "class", "import"]  # "decorator" and "class" are unittest's
DoubtCause = Literal[
    "package",  # a guard needs one that is not installed
    "version",  # a guard reads that of a package or of Python
    "host",  # a guard looks for a program or a file
    "unsimulated",  # a guard asks what the profile cannot answer
    "stopped",  # the case could go no further, with a guard still ahead
    "broken",  # its file or its set-up failed
]
NO_CHALLENGE = "it is marked no_challenge"


class Evidence(Tagged):
    def joined(self: E, other: E) -> E:
        """The evidence of a case as a whole, when `other` is from another of its ranks or repeats."""
        return self


@dataclass
class GuardTrace(Evidence):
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
class Calls(Evidence):
    """The watched functions that were entered."""

    names: list[str]

    def joined(self, other: "Calls") -> "Calls":
        return Calls(sorted({*self.names, *other.names}))


@dataclass
class CudaTrouble(Evidence):
    poisoned: bool = False  # every later CUDA call in the process would fail
    out_of_memory: bool = False

    def joined(self, other: "CudaTrouble") -> "CudaTrouble":
        return CudaTrouble(self.poisoned or other.poisoned, self.out_of_memory or other.out_of_memory)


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
    file: Optional[str] = None
    line: Optional[int] = None


@dataclass
class Inconclusive(Evidence):
    """A challenge passed, and that proves nothing."""

    why: str


@dataclass(frozen=True)
class Instruction:
    """A use of a feature, or of a target such as sm_90a, in the code that a case reaches."""

    feature: str
    file: str
    line: int


@dataclass
class Simulated(Evidence):
    """How far a case got on a simulated machine."""

    doubt: Optional[str] = None  # why it cannot be told whether the case would skip
    cause: Optional[DoubtCause] = None
    needs: Optional[str] = None  # the package that it waits for
    stopped_at: Optional[str] = None
    asks_device: bool = False  # its guard did
    after_checks: bool = False  # it skipped only once it had done and checked some work
    variables: Optional[list[str]] = None  # that its guard read
    early_return: Optional[GuardTrace] = None  # behind a device query, before any check
    instructions: Optional[list[Instruction]] = None  # that the profile lacks
