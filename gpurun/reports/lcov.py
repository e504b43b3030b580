"""The lines of the project's Triton kernels as an LCOV trace file, which coverage services read."""

from collections import defaultdict

from gpurun.audit.report import Report


def render(report: Report) -> bytes:
    """A function that several kernels call is covered if any of them compiled it in."""
    files: dict[str, dict[int, bool]] = defaultdict(dict)
    for kernel in report.kernels:
        for file, missed in (kernel.missed or {}).items():
            hits = files[report.place(kernel.suite, file, None, in_repository=True)]
            hits.update({line: hits.get(line) or line not in missed for line in kernel.statements[file]})
    lines = []
    for file, hits in sorted(files.items()):
        lines += [f"SF:{file}", *(f"DA:{line},{hit:d}" for line, hit in sorted(hits.items()))]
        lines += [f"LF:{len(hits)}", f"LH:{sum(hits.values())}", "end_of_record"]
    return "".join(f"{line}\n" for line in lines).encode()
