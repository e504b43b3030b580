"""What a report says of kernels: each case's launches and faults, and how often the project's own were launched."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpurun.attempts.observations import Observations
from gpurun.audit.report import Case, Kernel, KernelFault, Report
from gpurun.base import files
from gpurun.base.words import counted
from gpurun.kernels import sanitizer_log
from gpurun.matrix.suite import Suite
from gpurun.plan.model import PlannedCase
from gpurun.trials.configs import Choice, ConfigRecord
from gpurun.trials.kernels import passed_without
from gpurun.worker.messages.evidence import Launches, SanitizerLog, Tuning, Unseen
from gpurun.worker.messages.results import Result

UNSEEN: dict[Unseen, str] = {
    "child": "a child process was running",
    "lost": "the process ended during the case",
    "no_cupti": "no CUPTI that works was found in the tests' packages or the CUDA toolkit",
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
        self._tuning = self._seconds = 0.0

    def add(self, case: Case, planned: PlannedCase, result: Result) -> None:
        suite, attempts = planned.variant.suite, self._seen.attempts[planned.id]
        if launches := result.evidence.find(Launches):
            self._suites[suite] = None
            case.kernels = None if launches.unseen else list(map(sys.intern, launches.names))
            case.unseen = launches.unseen
            case.own_kernels = tuple(_id(suite, kernel.id) for kernel in self._seen.inventory(suite).among(launches))
            case.passed_without = tuple(_id(suite, kernel) for kernel in passed_without(attempts))
        elif suite.records_launches and result.began:
            case.unseen = "lost"
        if log := result.evidence.find(SanitizerLog):
            case.sanitizer = (
                *self._errors(log.before, suite, before=True),
                *self._errors(log.text, suite, before=False),
            )
        if planned.autotune == "all" and (record := ConfigRecord.of(attempts)):
            self._configs.append(record)
            case.bad_configs = tuple(_bad_configs(record))
        self._seconds += result.duration
        self._tuning += tuning.seconds if (tuning := result.evidence.find(Tuning)) else 0

    def _errors(self, log: str, suite: Suite, *, before: bool) -> Iterator[KernelFault]:
        for error in sanitizer_log.errors(log, suite.root):
            file, line = error.file and suite.path_of(suite.root / error.file), error.line
            if error.kernel and not (file and (suite.root / file).exists()):
                # It was built elsewhere, or without line information.
                for own in self._seen.inventory(suite).named(error.kernel)[:1]:
                    is_that_file = os.path.basename(own.file) == os.path.basename(file or "")
                    file, line = own.file, line if is_that_file else own.line
            yield KernelFault(error.what, error.kernel, file, line, error.text, before)

    def kernels(self) -> list[Kernel]:
        return [
            Kernel(_id(suite, own.id), own.name, own.file, own.line, own.language, suite.name)
            for suite in self._suites
            for own in self._seen.inventory(suite).kernels.values()
        ]

    def notes(self) -> Iterator[str]:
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


def _id(suite: Suite, within_root: str) -> str:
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
    kernels = list({kernel.id: kernel for kernel in report.kernels}.values())
    launchers: dict[str, list[Case]] = defaultdict(list)
    for case in report.cases if kernels else ():
        for kernel_id in case.own_kernels:
            launchers[kernel_id].append(case)
    for kernel in kernels:
        machines = Counter(case.machine for case in launchers[kernel.id])
        kernel.cases = len({case.id for case in launchers[kernel.id]})
        kernel.by_machine = [machines[machine] for machine in range(len(report.machines))]
    return kernels


def unseen_launches(cases: Sequence[Case]) -> list[str]:
    """A sentence for each reason."""
    groups: dict[Unseen, list[Case]] = defaultdict(list)
    for case in cases:
        if case.unseen:
            groups[case.unseen].append(case)
    return [
        f"Some launches could not be seen in {counted(len(group), 'case')}, such as {group[0].nodeid}:"
        f" {UNSEEN[reason]}. Nothing is concluded from what is missing."
        for reason, group in groups.items()
    ]
