"""What a guard's answer may depend on, and a record of the lines on which each such thing was really asked."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Literal, NamedTuple

from ..messages.evidence import DoubtCause


class Influence(NamedTuple):
    kind: Literal["device", "compiled", "variable", "option", DoubtCause]
    how: str = ""  # as in "the guard ..."
    name: str | None = None  # of the package, the variable or the option


Influences = frozenset[Influence]
NONE = Influences()
DEVICE = Influence("device")
ADAPTER_MODULES: set[str] = set()  # the project's own, whose functions answer for the device
_DOUBTS = ("package", "version", "host", "unsimulated")  # from the easiest to clear up

_on_line: dict[tuple[str, int], set[Influence]] = defaultdict(set)
_in_function: dict[tuple[str, int], set[Influence]] = defaultdict(set)


def missing_package(name: str) -> Influence:
    return Influence("package", f"needs {name}, which is not installed here", name)


def note(influence: Influence) -> None:
    """Charges it to every call on the stack, as far as the module that is being imported or the hook that runs."""
    frame: FrameType | None = sys._getframe(1)
    while frame and "/pluggy/" not in (code := frame.f_code).co_filename:
        _on_line[code.co_filename, frame.f_lineno].add(influence)
        if code.co_name == "<module>":
            break
        _in_function[code.co_filename, code.co_firstlineno].add(influence)
        frame = frame.f_back


def on_lines(path: str, lines: Iterable[int]) -> Influences:
    return NONE.union(*(_on_line.get((path, line), ()) for line in lines))


def in_function(code: CodeType) -> Influences:
    return Influences(_in_function.get((code.co_filename, code.co_firstlineno), ()))


def of_kind(influences: Iterable[Influence], *kinds: str) -> Influences:
    return Influences(one for one in influences if one.kind in kinds)


def doubt(influences: Influences) -> Influence | None:
    """The one that most stands in the way of a verdict. A package that is missing has no version to doubt."""
    for kind in ("unsimulated", "host", "package", "version"):
        if found := of_kind(influences, kind):
            return min(found)
    return None


def weight(influences: Influences) -> int:
    """Of two reasons that are each enough for a skip, the lighter one is the better evidence."""
    worst = doubt(influences)
    return 2 + _DOUBTS.index(worst.kind) if worst else DEVICE in influences
