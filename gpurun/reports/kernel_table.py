"""The project's kernels against the machines that launched them."""

from collections import Counter
from dataclasses import dataclass

from gpurun.audit.report import Kernel, Report
from gpurun.base.words import counted
from gpurun.reports import tables
from gpurun.trials import spoiling

_ORDER = ("checked weakly", "not launched", "launched", "checked")


@dataclass
class KernelTable:
    title: str
    machines: list[str]
    rows: list[tuple[Kernel, list[int]]]  # with the cases that launched it on each machine
    in_used_files: int  # how many of the rows, which come first
    untouched: str | None  # about the files of which no kernel was launched
    has_statuses: bool  # outputs were spoiled, so a kernel can be more than launched


def of(report: Report) -> KernelTable | None:
    """The files that were used come first, and in them the kernels of which the cases prove least."""
    used = {(kernel.suite, kernel.file) for kernel in report.kernels if kernel.cases}
    if not used:
        return None
    real = [n for n, counts in enumerate(report.counting_machines) if counts]
    rows = [(kernel, [kernel.by_machine[n] for n in real]) for kernel in report.kernels]
    rows.sort(key=lambda row: ((row[0].suite, row[0].file) not in used, _ORDER.index(row[0].status), all(row[1])))
    launched, names = sum(kernel.cases > 0 for kernel in report.kernels), tables.machine_names(report)
    idle = [kernel for kernel in report.kernels if (kernel.suite, kernel.file) not in used]
    files = counted(len({(kernel.suite, kernel.file) for kernel in idle}), "file")
    verb = "would launch" if report.machines[real[0]].simulated else "launched"
    statuses = Counter[str](kernel.status for kernel in report.kernels)
    has_statuses = any(spoiling.NAME in run.mode.trials for run in report.runs)
    words = {"checked": "checked", "checked weakly": "checked weakly", "launched": "only launched"}
    proved = ", ".join(f"{statuses[status]:,} {word}" for status, word in words.items() if statuses[status])
    return KernelTable(
        f"Cases {verb} {launched:,} of the project's {counted(len(rows), 'kernel')}" + f": {proved}" * has_statuses,
        [names[n] for n in real],
        rows,
        len(rows) - len(idle),
        f"No kernel at all was launched from {files} with {counted(len(idle), 'kernel')}." if idle else None,
        has_statuses,
    )
