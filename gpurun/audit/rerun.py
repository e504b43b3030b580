"""The shell command that runs one case of a report again."""

import re
import shlex

from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Predecessors
from gpurun.hardware import products
from gpurun.hardware.machine import Machine
from gpurun.matrix import values
from gpurun.plan.variants import as_option

_MASKED = re.compile(r"\$\w+[]-]")  # a parameter that is a secret


def with_options(index: ReportIndex, case: Case, *options: str) -> str | None:
    """For what only gpurun shows."""
    if matrix := index.suites[case.suite].matrix:
        return shlex.join(["gpurun", matrix, "--case", case.added_by or case.id, *options])
    if case.file.partition("/")[0] in index.suites[case.suite].installed:
        return None
    return shlex.join(["gpurun", "audit", case.nodeid, *options])


def compiling(index: ReportIndex, case: Case) -> str:
    which = ["--matrix", matrix, "--case", case.id] if (matrix := index.suites[case.suite].matrix) else [case.nodeid]
    return shlex.join(["gpurun", "where", *which, "--compile", "--as", _profile(index.report.machines[case.machine])])


def command(index: ReportIndex, case: Case) -> str | None:
    """Plain pytest's, unless the case needs something that only gpurun gives it."""
    suite = index.suites.get(case.suite)
    if not suite or case.verdict in ("missing", "elsewhere") or index.report.mode.judge == "nobody":
        return None
    machine = index.report.machines[case.machine]
    plain = (
        suite.standalone
        and not case.added_by
        and "0x" not in case.nodeid
        and not _MASKED.search(case.nodeid)
        and "gpus" not in case.cell
    )
    after = case.fails_after or Predecessors()
    if suite.matrix and (machine.simulated or not plain or case.verdict == "wrong_path"):
        start = ["simulate", suite.matrix, "--as", _profile(machine)] if machine.simulated else [suite.matrix]
        ids = ",".join([*after.ids, case.added_by or case.id])
        return shlex.join(["gpurun", *start, "--case", ids, *(["-j1"] if after.ids else [])])
    env, options, target = [], [], [*after.files, *after.nodeids, case.nodeid]
    for axis in (axis for axis in suite.axes if axis.name in case.cell):
        if axis.kind == "env":
            env.append(f"{axis.target}={shlex.quote(values.word(case.cell[axis.name]))}")
        elif axis.kind == "option":
            options += as_option(axis.target, case.cell[axis.name])
    if case.file.partition("/")[0] in suite.installed:
        target = ["--pyargs", *map(_as_module, target)]
    command = " ".join([*env, shlex.join(["pytest", *target, *options])])
    return command if suite.root == "." else f"(cd {shlex.quote(suite.root)} && {command})"


def _profile(machine: Machine) -> str:
    """A guard may ask for the product's memory or the number of GPUs, as well as for the architecture."""
    product = named.label if (named := products.named_in(machine.product)) else machine.label
    return f"{len(machine.gpus)}x{product}" if machine.gpus[1:] else product


def _as_module(nodeid: str) -> str:
    file, separator, rest = nodeid.partition("::")
    return file.removesuffix(".py").replace("/", ".") + separator + rest
