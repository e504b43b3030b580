"""What only the page shows of kernels: their shared memory on each GPU, and their source with its missed lines."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from gpurun.audit.report import Kernel, Report
from gpurun.hardware import figures
from gpurun.hardware.machine import Machine
from gpurun.reports import tables

_NUMBERED = re.compile(r"^ *(\d+) {0,2}(.*)", re.MULTILINE)


@dataclass
class KernelOnGpu:
    """The most shared memory that a kernel needs on one machine."""

    size: int
    limit: int | None
    cases: list[int]  # that need so much

    @property
    def share(self) -> float:
        return self.size / self.limit if self.limit else 0


@dataclass
class SharedMemory:
    machines: dict[str, str]  # that were compiled for: the name of each, and a heading with its limit
    rows: list[tuple[Kernel, list[KernelOnGpu | None]]]
    over: int  # how many of the rows, which come first


@dataclass
class Line:
    number: int
    text: str
    is_missed: bool


def shared_memory(report: Report) -> SharedMemory | None:
    """First the kernels that take the largest share of some GPU."""
    cases: dict[tuple[str, int, int], list[int]] = defaultdict(list)
    for position, case in enumerate(report.cases):
        for kernel_id, size in (case.shared_memory or {}).items():
            cases[kernel_id, case.machine, size].append(position)
    limits = {n: _limit(report.machines[n]) for n in sorted({machine for _, machine, _ in cases})}

    def need(kernel: Kernel, machine: int) -> KernelOnGpu | None:
        size = kernel.shared_memory[machine]
        return None if size is None else KernelOnGpu(size, limits[machine], cases[kernel.id, machine, size])

    def worst(needs: list[KernelOnGpu | None]) -> tuple[float, int]:
        return max((one.share, one.size) for one in needs if one)

    rows = [(kernel, needs) for kernel in report.kernels if any(needs := [need(kernel, n) for n in limits])]
    rows.sort(key=lambda row: worst(row[1]), reverse=True)
    names = tables.machine_names(report)
    machines = {names[n]: f"{names[n]} ({kib(limit) if limit else 'limit not known'})" for n, limit in limits.items()}
    return SharedMemory(machines, rows, sum(worst(needs)[0] > 1 for _, needs in rows)) if rows else None


def _limit(machine: Machine) -> int | None:
    known, guessed = figures.of(machine.gpus[0])
    return None if "shared_memory_per_block" in guessed else known["shared_memory_per_block"]


def kib(size: int) -> str:
    """Rounded up, so that what is over a limit never reads as equal to it."""
    return f"{math.ceil(size * 10 / 1024) / 10:g} KiB"


def listings(report: Report) -> dict[str, dict[str, list[Line]]]:
    """By kernel id and file. A merge keeps the source of a file whose missed lines another run has reached."""
    found: dict[str, dict[str, list[Line]]] = {}
    for kernel in report.kernels:
        for file in sorted(kernel.source, key=lambda file: file != kernel.file):
            if missed := (kernel.missed or {}).get(file):
                lines = [Line(int(n), text, int(n) in missed) for n, text in _NUMBERED.findall(kernel.source[file])]
                found.setdefault(kernel.id, {})[file] = lines
    return found
