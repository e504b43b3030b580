"""What a report says of kernels: each case's launches and faults, and how often the project's own were launched."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpurun.attempts.observations import Observations
from gpurun.audit import kernel_lines
from gpurun.audit.report import Case, Kernel, KernelFault, Report
from gpurun.base import files
from gpurun.base.words import counted
from gpurun.kernels import sanitizer_log
from gpurun.matrix.suite import Suite
from gpurun.plan.model import PlannedCase
from gpurun.trials import compiling, subjects
from gpurun.trials.configs import Choice, ConfigRecord
from gpurun.trials.kernels import passed_without
from gpurun.worker.messages.evidence import CompiledLines, Launches, SanitizerLog, Tuning, Unseen
from gpurun.worker.messages.results import PASSES, Followed, Result

UNSEEN: dict[Unseen, str] = {
    "child": "a child process was running",
    "lost": "the process ended during the case",
    "no_cupti": "no CUPTI that works was found in the tests' packages or the CUDA toolkit",
    "rocm": "ROCm has no CUPTI, so only Triton's can be seen there",
    "cupti_taken": "another tool was using CUPTI",
    "profiler": "a profiler had taken over CUPTI in that worker",
    "sanitizer": "the sanitizer needs CUPTI's place for itself",
    "graph": "a CUDA graph was replayed that had been built earlier",
    "graph_node": "a kernel was added to a CUDA graph, and this driver cannot name it",
}
_MUCH_TUNING = 0.2  # of the cases' time


class KernelRecorder:
    def __init__(self, seen: Observations) -> None:
        self._seen = seen
        self._suites: dict[Suite, None] = {}  # that recorded launches
        self._configs: list[ConfigRecord] = []
        self._lines: dict[str, dict[str, CompiledLines]] = {}  # of the kernels that were launched, by their ids
        self._tuning = self._seconds = 0.0

    def add(self, case: Case, planned: PlannedCase, result: Result) -> None:
        suite, attempts = planned.variant.suite, self._seen.attempts[planned.id]
        if launches := result.evidence.find(Launches):
            self._suites[suite] = None
            case.kernels = None if launches.unseen else list(map(sys.intern, launches.names))
            case.unseen = launches.unseen
            case.own_kernels = tuple(
                report_id(suite, kernel.id) for kernel in self._seen.inventory(suite).among(launches)
            )
            case.passed_without = tuple(report_id(suite, kernel) for kernel in passed_without(attempts))
            case.no_challenge = result.outcome in PASSES and not subjects.may_be_rerun(planned, result)
            self._note_lines(suite, case, launches)
        elif suite.records_launches and result.began:
            case.unseen = "lost"
        if log := result.evidence.find(SanitizerLog):
            case.sanitizer = (
                *self._errors(log.before, suite, before=True),
                *self._errors(log.text, suite, before=False),
            )
        if planned.autotune == "all" and not self._is_dry and (record := ConfigRecord.of(attempts)):
            self._configs.append(record)
            case.bad_configs = tuple(_bad_configs(record))
        self._seconds += result.duration
        self._tuning += tuning.seconds if (tuning := result.evidence.find(Tuning)) else 0

    def add_dry_run(self, case: Case, planned: PlannedCase) -> None:
        if not (result := compiling.result(self._seen.attempts.get(planned.id, ()))):
            return
        self.add(case, planned, result)
        followed = result.evidence.find(Followed) or Followed(cut_short=f"its worker was lost: {result.message}")
        if followed.cut_short or followed.flaw or case.unseen:  # once that is mended, it may launch more
            case.unseen, case.cut_short = "in_part", followed.cut_short
        case.output = followed.traceback or result.detail
        case.peak_gb, suite = round(followed.peak_gb, 2), planned.variant.suite
        launched = (result.evidence.find(Launches) or Launches()).triton
        own = {f"{one.file}:{one.name}": self._seen.inventory(suite).of_triton(one) for one in launched}
        sizes = ((own.get(key), size) for key, size in followed.shared_memory.items())
        case.shared_memory = {report_id(suite, kernel.id): size for kernel, size in sizes if kernel} or None

    def _note_lines(self, suite: Suite, case: Case, launches: Launches) -> None:
        for kernel_id in case.own_kernels:
            self._lines.setdefault(kernel_id, {})
        for one in launches.lines:
            if own := self._seen.inventory(suite).of_triton(one.kernel):
                self._lines[report_id(suite, own.id)][repr(one.lines)] = one

    def _errors(self, log: str, suite: Suite, *, before: bool) -> Iterator[KernelFault]:
        for error in sanitizer_log.errors(log, suite.root):
            file, line = error.file and suite.path_of(suite.root / error.file), error.line
            if error.kernel and not (file and (suite.root / file).exists()):
                # It was built elsewhere, or without line information.
                for own in self._seen.inventory(suite).named(error.kernel)[:1]:
                    is_that_file = os.path.basename(own.file) == os.path.basename(file or "")
                    file, line = own.file, line if is_that_file else own.line
            yield KernelFault(error.what, error.kernel, file, line, error.text, before)

    def kernels(self) -> Iterator[Kernel]:
        for suite in self._suites:
            inventory = self._seen.inventory(suite)
            for own in inventory.kernels.values():
                kernel = Kernel(report_id(suite, own.id), own.name, own.file, own.line, own.language, suite.name)
                if own.language == "triton":
                    lines = list(self._lines[kernel.id].values()) if kernel.id in self._lines else None
                    kernel_lines.add(kernel, inventory, suite.root, lines)
                if own.language == "triton" or not self._is_dry:
                    yield kernel

    @property
    def _is_dry(self) -> bool:
        return self._seen.plan.machine.simulated

    def notes(self) -> Iterator[str]:
        own = {kernel for suite in self._suites for kernel in self._seen.inventory(suite).kernels.values()}
        if self._is_dry and (others := sum(kernel.language != "triton" for kernel in own)):
            yield f"Only Triton is compiled, so nothing is said of the project's {counted(others, 'CUDA kernel')}."
        if self._is_dry and compiling.NAME not in self._seen.asked.mode.trials and self._has_triton():
            yield "This project has Triton kernels. --compile shows whether they compile and fit on each of these GPUs."
        if self._tuning > max(1, _MUCH_TUNING * self._seconds):
            yield (
                f"Triton's autotuner took {min(1, self._tuning / self._seconds):.0%} of the cases' time."
                " --autotune first times no config, and --autotune all checks every one."
            )
        if offered := {choice for record in self._configs for choice in record.offered}:
            faced: set[Choice] = offered & set().union(*(record.faced for record in self._configs))
            kernels, runs = len({kernel for kernel, _ in offered}), sum(len(record.tried) for record in self._configs)
            rest = " The others do not fit this GPU, or have no case that passes alone."
            if self._seen.interrupted or self._seen.halted:
                rest = " The run was cut short."
            yield (
                f"{len(faced):,} of {counted(len(offered), 'autotune config')} of {counted(kernels, 'kernel')}"
                f" faced a case's checks, in {counted(runs, 'extra run')}.{rest if offered - faced else ''}"
            )

    def _has_triton(self) -> bool:
        return self._seen.asked.mode.judge == "nobody" and any(
            one.facts.has_triton for one in self._seen.collections.values()
        )


def report_id(suite: Suite, within_root: str) -> str:
    """From the working folder, so that suites with different roots agree."""
    return sys.intern(files.displayed(suite.root / within_root))


def _bad_configs(record: ConfigRecord) -> Iterator[KernelFault]:
    for asked, result in record.bad.items():
        (first, config), *others = sorted(asked)
        kernel = record.kernels[first]
        beside = "".join(f", while {record.kernels[key].name} has {other}" for key, other in others)
        yield KernelFault(config + beside, kernel.name, kernel.file, kernel.line, result.message)


def counted_launches(report: Report) -> list[Kernel]:
    """Each kernel once, with the cases of all shards and machines that launched it."""
    records: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in report.kernels:
        records[kernel.id].append(kernel)
    launchers: dict[str, list[Case]] = defaultdict(list)
    for case in report.cases if records else ():
        for kernel_id in case.own_kernels:
            launchers[kernel_id].append(case)
    counts = report.counting_machines
    for *others, kernel in records.values():
        kernel_lines.add_up(kernel, others)
        cases = [[case for case in launchers[kernel.id] if case.machine == n] for n in range(len(counts))]
        kernel.cases = len({case.id for case in launchers[kernel.id] if counts[case.machine]})
        kernel.by_machine = list(map(len, cases))
        sizes = [[(case.shared_memory or {}).get(kernel.id, -1) for case in its] for its in cases]
        kernel.shared_memory = [max(its) if max(its, default=-1) >= 0 else None for its in sizes]
    return [its[-1] for its in records.values()]


def unseen_launches(cases: Sequence[Case]) -> list[str]:
    """A sentence for each reason."""
    groups: dict[Unseen, list[Case]] = defaultdict(list)
    for case in cases:
        if case.unseen and case.unseen != "in_part":  # those are counted by their causes
            groups[case.unseen].append(case)
    return [
        f"Some launches could not be seen in {counted(len(group), 'case')}, such as {group[0].nodeid}:"
        f" {UNSEEN[reason]}. Nothing is concluded from what is missing."
        for reason, group in groups.items()
    ]
