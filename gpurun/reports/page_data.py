"""The cases, as the page's script reads them: by column and with each distinct text once, so that 100,000 load fast."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from gpurun.audit import rerun
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Report
from gpurun.base.words import assignments, shortened, spelled
from gpurun.reports import tables, text

_MOST_VALUES = 64  # of a parameter that the heat map offers as an axis
_MOST_PARAMETERS = 12
_NODEID, _ID = "\x01", "\x02"  # their places in a command


class Groups:
    """The cases behind each finding and each row of a table. Its links show them, and a search for one finds it."""

    def __init__(self) -> None:
        self.all: list[dict[str, Any]] = []

    def add(self, label: str, cases: list[int], *, found_by: str = "") -> int:
        """The label names the filter in the list of cases. A search for `found_by` finds the cases too."""
        self.all.append({"label": text.printable(label), "cases": cases, "foundBy": text.printable(found_by)})
        return len(self.all) - 1


def launchers(report: Report, groups: Groups, verb: str) -> dict[str, int]:
    """The group of the cases that launched each kernel, by its id."""
    found: dict[str, list[int]] = defaultdict(list)
    for position, case in enumerate(report.cases):
        for kernel in case.own_kernels:
            found[kernel].append(position)
    return {kernel.id: groups.add(f"{verb} {kernel.name}", found[kernel.id]) for kernel in report.kernels}


def of(report: Report, groups: Groups) -> dict[str, Any]:
    cases, planned, index = report.cases, report.mode.cases == "planned", ReportIndex(report)
    statuses = {status: n for n, status in enumerate(tables.STATUSES)}
    return {
        "statuses": [
            {"name": s, "symbol": tables.SYMBOLS[s], "label": text.label(report, s), "wrong": s in tables.RED}
            for s in tables.STATUSES
        ],
        "status": [statuses[text.status(case, planned=planned)] for case in cases],
        "id": [text.printable(case.id) for case in cases],
        "nodeid": [text.printable(case.nodeid) for case in cases],
        "seconds": [round(case.duration or 0, 2) for case in cases],
        "result": _column("" if planned else f"outcome: {case.outcome}, verdict: {case.verdict}" for case in cases),
        "parameters": _column(assignments(case.params or {}) for case in cases),
        "explanation": _column(map(text.explanation, cases)),
        "output": _column(map(text.output, cases)),
        "rerun": _column((_command(index, case) for case in cases), is_printable=True),
        "dimensions": _dimensions(report),
        "groups": groups.all,
    }


def _command(index: ReportIndex, case: Case) -> str:
    """Without the case's names, most commands are the same text."""
    command = text.printable(rerun.command(index, case) or "")
    return command.replace(case.nodeid, _NODEID, 1).replace(case.id, _ID, 1) if case.nodeid else command


def _column(texts: Iterable[str], *, is_printable: bool = False) -> dict[str, Any]:
    positions: dict[str, int] = {}
    at = [positions.setdefault(one, len(positions)) for one in texts]
    return {"values": list(positions if is_printable else map(text.printable, positions)), "at": at}


def _dimensions(report: Report) -> list[dict[str, Any]]:
    """What the heat map can show: the most telling first."""
    cases, machines = report.cases, tables.machine_names(report)
    axes = [axis for suite in report.suites.values() for axis in suite.axes]
    renamed = {axis.target for axis in axes if axis.kind == "param"}
    uses = Counter(name for case in cases for name in case.params or () if name not in renamed)
    found = [
        {"name": "machine", "axis": True, **_column(machines[case.machine] for case in cases)},
        {"name": "suite", "axis": True, **_column(case.suite for case in cases)},
        {"name": "file", "axis": False, **_column(case.file for case in cases)},
    ]
    taken = {one["name"] for one in found}
    for name in dict.fromkeys([*(axis.name for axis in axes), *dict(uses.most_common(_MOST_PARAMETERS))]):
        column = _column(_value(case, name) for case in cases)
        if name not in uses or len(column["values"]) <= _MOST_VALUES:
            label = f"{name} (parameter)" if name in taken else text.printable(name)
            found.append({"name": label, "axis": name not in uses or any(a.name == name for a in axes), **column})
    return found


def _value(case: Case, name: str) -> str:
    value = (case.cell if name in case.cell else case.params or {}).get(name, "")
    return str(value) if type(value) is int else shortened(spelled(value), 40)
