"""Checks of the project's kernels: that they are launched, that something depends on them, and that they are sound."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from gpurun.audit import rerun
from gpurun.audit.causes import Cause, about, all_have
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Kernel, KernelFault, distinct
from gpurun.base.words import counted, first_line, listed
from gpurun.worker.messages.evidence import HIDES_TRITON
from gpurun.worker.messages.results import PASSES


def unlaunched(index: ReportIndex) -> Iterator[Cause]:
    by_file: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in judged(index):
        by_file[_file(kernel.id)].append(kernel)
    launchers = _launchers(index, _file)
    for file, kernels in by_file.items():
        idle, group = [kernel for kernel in kernels if not kernel.cases], launchers[file]
        # An [[ignore]] or a baseline speaks of tests, so the file's first case stands for it.
        if idle and index.where(bool, group[:1]):
            cases = index.at(group)
            others = {one for case in cases for one in case.own_kernels if _file(one) == file}
            message = (
                f"No case launched {listed((f'{kernel.name} (line {kernel.line})' for kernel in idle), 12)}"
                f" on {index.architectures(cases)}{under_selection(index)}."
                f" {counted(len(distinct(cases)), 'case')} launched"
                f" {counted(len(others), 'other kernel')} of this file."
                f" Add a case that reaches {'them' if idle[1:] else 'it'}. A [[launches]] rule then keeps it so."
            )
            yield Cause(message, len(idle), idle[0].file, idle[0].line, idle[0].suite, cases=group[:1])


def unchecked(index: ReportIndex) -> Iterator[Cause]:
    if not any(case.passed_without for case in index.report.cases):
        return
    launchers, cases = _launchers(index, str), index.report.cases
    for kernel in judged(index):
        ran = [n for n in launchers[kernel.id] if cases[n].outcome in PASSES or cases[n].failed]
        group = [n for n in ran if not cases[n].fails_unchanged]
        if all(kernel.id in cases[n].passed_without for n in group) and index.where(bool, group[:1]):
            tests = listed(dict.fromkeys(case.name for case in index.at(group)), 3)
            untried = f" {len(ran) - len(group):,} more could not be tried." * (len(ran) > len(group))
            message = (
                f"With {kernel.name} replaced by an empty kernel, every case that launches it still passes"
                f"{under_selection(index)}: {len(group):,} of {tests}.{untried}"
                " Its result is never compared, or only with itself, or the tolerance is too loose."
            )
            cause = about(index, group, message, (kernel.file, kernel.line))
            cause.suite, cause.count, cause.rerun = kernel.suite, 1, None
            yield cause


def _file(kernel_id: str) -> str:
    return kernel_id.rpartition(":")[0]


def _launchers(index: ReportIndex, key: Callable[[str], str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = defaultdict(list)
    for position, case in enumerate(index.report.cases if index.report.kernels else ()):
        for one in {key(kernel_id) for kernel_id in case.own_kernels}:
            found[one].append(position)
    return found


def under_selection(index: ReportIndex) -> str:
    selections = dict.fromkeys(run.selection for run in index.report.runs if run.selection)
    return f", with the selection `{listed(selections, 2)}`" if selections else ""


def judged(index: ReportIndex) -> list[Kernel]:
    """The kernels that no case could have launched unseen.

    A case that was not seen is taken to stay with the files that the rest of its test file launches, and the one that
    it is named after. If the rest launches none, it could have launched anything.
    """
    report = index.report
    if not report.kernels or not index.is_whole:
        return []
    reached: dict[str, set[str]] = defaultdict(set)
    blind: dict[str, set[str]] = {"triton": set(), "cuda": set()}  # test files
    counts = report.counting_machines
    for case in (case for case in report.cases if counts[case.machine]):
        reached[case.file].update(map(_file, case.own_kernels))
        is_seen = isinstance(case.kernels, list) and case.unseen != "in_part"
        if not is_seen and case.unseen != "graph" and (case.did_work or case.failed):
            for language in blind if case.unseen in (None, *HIDES_TRITON) else ["cuda"]:
                blind[language].add(case.file)
        elif case.verdict == "undetermined" and report.machines[case.machine].simulated:
            blind["triton"].add(case.file)
            reached[case.file].add(case.file)  # it may well skip, so it does not stand for every kernel

    def may_reach(test_file: str, kernel: Kernel) -> bool:
        stem = os.path.basename(kernel.file).partition(".")[0]
        return not reached[test_file] or _file(kernel.id) in reached[test_file] or stem in test_file

    return [kernel for kernel in report.kernels if not any(may_reach(one, kernel) for one in blind[kernel.language])]


def bad_configs(index: ReportIndex) -> Iterator[Cause]:
    for group, faults in _by_place(index, lambda case: case.bad_configs, lambda fault: fault.kernel):
        configs, first = list(dict.fromkeys(fault.what for fault in faults)), faults[0]
        more = f"; and {len(configs) - 6:,} more" if configs[6:] else ""
        message = (
            f"A case that passes with the first config of {first.kernel} fails"
            f" with {'; with '.join(configs[:6])}{more}."
            f" It says: {first_line(first.detail or 'nothing')}\nThe autotuner may choose any config that fits."
            " Mend the kernel, or prune the config."
        )
        cause = about(index, group, message, (first.file, first.line))
        cause.count, cause.rerun = (
            len(configs),
            rerun.with_options(index, index.report.cases[group[0]], "--autotune", "all"),
        )
        yield cause


def sanitizer_errors(index: ReportIndex) -> Iterator[Cause]:
    for group, faults in _by_place(index, lambda case: case.sanitizer, lambda f: (f.kernel, f.what, f.before_the_case)):
        cases, fault = index.at(group), faults[0]
        tool = index.suites[cases[0].suite].sanitize
        message = f"{tool}: {fault.what}" + (f" in {fault.kernel}." if fault.kernel else ".")
        message = (
            f"{message} It came before any case ran, or between two."
            if fault.before_the_case
            else all_have(index, cases) + message
        )
        cause = about(index, group, message, (fault.file, fault.line) if fault.file else None)
        cause.source, cause.rerun = fault.detail, rerun.with_options(index, cases[0], "--sanitize", tool)
        if fault.before_the_case:
            cause.cases, cause.example = [], None
        yield cause


def _by_place(
    index: ReportIndex, faults_of: Callable[[Case], Sequence[KernelFault]], key: Callable[[KernelFault], object]
) -> list[tuple[list[int], list[KernelFault]]]:
    groups: dict[object, list[tuple[int, KernelFault]]] = defaultdict(list)
    for position in index.where(faults_of):
        case = index.report.cases[position]
        for fault in faults_of(case):
            groups[case.suite, fault.file, fault.line, key(fault)].append((position, fault))
    return [(list(dict(pairs)), [fault for _, fault in pairs]) for pairs in groups.values()]
