"""Kernel coverage: the statements of each Triton kernel that no launch compiled in."""

import itertools
import linecache
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpurun.audit.report import Kernel
from gpurun.kernels.inventory import Inventory
from gpurun.worker.messages.evidence import CompiledLines

_LONGEST_GAP = 12  # lines between two statements that are quoted too


def add(kernel: Kernel, inventory: Inventory, root: Path, specialisations: Sequence[CompiledLines] | None) -> None:
    """`specialisations` is None for a kernel that was not launched."""
    kernel.statements = inventory.triton.statements(kernel.file, kernel.name)
    if specialisations is not None and (not specialisations or any(one.lines is None for one in specialisations)):
        return
    kernel.missed = {}
    for file, lines in kernel.statements.items():
        # The tests may have run an installed copy, whose path is the end of this one.
        known = (one.lines or {} for one in specialisations or ())
        taken = {line for one in known for path, its in one.items() if f"/{file}".endswith(f"/{path}") for line in its}
        kernel.missed[file] = [line for line in lines if line not in taken]
        if specialisations and kernel.missed[file]:
            kernel.source[file] = _quoted(root / file, [*lines, *[kernel.line] * (file == kernel.file)])


def add_up(kernel: Kernel, records: Iterable[Kernel]) -> None:
    """A line is missed if every run has missed it."""
    for other in records:
        kernel.source = other.source | kernel.source
        if kernel.missed is None or other.missed is None:
            kernel.missed = None
        else:
            kernel.missed = {
                file: [line for line in lines if line in other.missed.get(file, ())]
                for file, lines in kernel.missed.items()
            }
    kernel.missed_lines = None if kernel.missed is None else kernel.missed.get(kernel.file, [])


def _quoted(path: Path, statements: list[int]) -> str:
    marks = sorted(statements)
    gaps = (range(a, b) for a, b in itertools.pairwise(marks) if b - a <= _LONGEST_GAP)
    numbers = sorted({*marks, *(line for gap in gaps for line in gap)})
    return "\n".join(f"{n:>5}  {linecache.getline(str(path), n).rstrip()[:200]}" for n in numbers)
