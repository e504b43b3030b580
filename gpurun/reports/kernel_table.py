"""The project's kernels against the machines that launched them."""

from dataclasses import dataclass

from gpurun.audit.report import Kernel, Report
from gpurun.base.words import counted
from gpurun.reports import tables


@dataclass
class KernelTable:
    title: str
    machines: list[str]
    rows: list[tuple[Kernel, list[int]]]  # with the cases that launched it on each machine
    in_used_files: int  # how many of the rows, which come first
    untouched: str | None  # about the files of which no kernel was launched


def of(report: Report) -> KernelTable | None:
    """First the kernels that were passed over in a file that was used, then those that some machine did not launch."""
    used = {(kernel.suite, kernel.file) for kernel in report.kernels if kernel.cases}
    if not used:
        return None
    real = [n for n, counts in enumerate(report.counting_machines) if counts]
    rows = [(kernel, [kernel.by_machine[n] for n in real]) for kernel in report.kernels]
    rows.sort(key=lambda row: ((row[0].suite, row[0].file) not in used, row[0].cases > 0, all(row[1])))
    launched, names = sum(kernel.cases > 0 for kernel in report.kernels), tables.machine_names(report)
    idle = [kernel for kernel in report.kernels if (kernel.suite, kernel.file) not in used]
    files = counted(len({(kernel.suite, kernel.file) for kernel in idle}), "file")
    verb = "would launch" if report.machines[real[0]].simulated else "launched"
    return KernelTable(
        f"Cases {verb} {launched:,} of the project's {counted(len(rows), 'kernel')}",
        [names[n] for n in real],
        rows,
        len(rows) - len(idle),
        f"No kernel at all was launched from {files} with {counted(len(idle), 'kernel')}." if idle else None,
    )
