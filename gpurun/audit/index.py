"""A report as checks look into it: which cases there are, and what a group of them has in common."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from gpurun.audit.report import Case, Guard, Report, RuleInfo
from gpurun.base.words import assignments, listed
from gpurun.plan.selection import lies_in


class ReportIndex:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.baseline: Report | None = None
        self.suites = report.suites
        self.admits: Callable[[Case], bool] | None = None  # for a view of some of the cases
        self._rules = {(run.machine, s.name): s.rules for run in report.runs for s in run.suites if s.selected}

    @cached_property
    def _by_function(self) -> dict[tuple[str, str], list[Case]]:
        groups = defaultdict(list)
        for case in self.report.cases:
            groups[case.suite, case.function].append(case)
        return groups

    @cached_property
    def by_id(self) -> dict[str, list[int]]:
        """The positions of a case's records, one for each machine that has it."""
        positions = defaultdict(list)
        for position, case in enumerate(self.report.cases):
            positions[case.id].append(position)
        return dict(positions)

    @cached_property
    def _by_file(self) -> dict[str, list[Case]]:
        groups = defaultdict(list)
        for case in self.report.cases:
            groups[case.file].append(case)
        return dict(groups)

    @cached_property
    def _wholes_over(self) -> dict[str, list[int]]:
        """For each file, the positions of the records of whole suites and paths that may hold it."""
        wholes = [(n, case) for n, case in enumerate(self.report.cases) if case.extent != "case"]
        return {file: [n for n, whole in wholes if _may_hold(whole, file)] for file in self._by_file}

    def on_each_machine(self, id: str) -> list[int]:
        """A case's records, and those that stand for its whole file or suite on the other machines."""
        cases, own = self.report.cases, self.by_id[id]
        case, covered = cases[own[0]], {cases[n].machine for n in own}
        others = (n for n in self._wholes_over[case.file] if cases[n].machine not in covered)
        return own + [n for n in others if stands_for(cases[n], case)]

    def is_opened(self, record: Case) -> bool:
        """Whether it stands for a whole file or suite of which some machine has finer records."""
        files = (cases for file, cases in self._by_file.items() if _may_hold(record, file))
        finer = (case for cases in files for case in cases if case.id != record.id)
        return record.extent != "case" and any(stands_for(record, case) for case in finer)

    @cached_property
    def guard_of(self) -> dict[int, Guard]:
        """By the position of a case that skipped."""
        return {position: guard for guard in self.report.guards for position in guard.cases}

    @cached_property
    def representatives(self) -> list[Case]:
        """One case for each way in which a kind of finding may have another level."""
        return list({(case.suite, case.ignored, case.known_kinds): case for case in self.report.cases}.values())

    def among(self, admits: Callable[[Case], bool]) -> "ReportIndex":
        """A view in which `where` finds only some of the cases."""
        view = copy.copy(self)
        view.admits = admits
        return view

    def where(self, holds: Callable[[Case], object], among: Iterable[int] | None = None) -> list[int]:
        """The positions of the cases for which something holds."""
        cases = self.report.cases
        found = [n for n in (range(len(cases)) if among is None else among) if holds(cases[n])]
        return [n for n in found if self.admits(cases[n])] if self.admits else found

    def at(self, positions: Iterable[int]) -> list[Case]:
        return [self.report.cases[position] for position in positions]

    def rules(self, case: Case) -> list[RuleInfo]:
        rules = self._rules.get((case.machine, case.suite), [])
        return [rules[position] for position in case.rules if position < len(rules)]

    def architectures(self, cases: Sequence[Case]) -> str:
        machines = dict.fromkeys(case.machine for case in cases)
        return listed(dict.fromkeys(self.report.machines[machine].label for machine in machines))

    @cached_property
    def fleet(self) -> str:
        return listed((f"{len(one.gpus)}x{one.product}" if one.gpus else "cpu" for one in self.report.machines), 8)

    def shared(self, cases: Sequence[Case]) -> str | None:
        """The values that set these cases apart from the others of their functions."""
        common = self._traits(cases[0])
        for case in cases:
            common = {name: value for name, value in common.items() if _trait(case, name) == value}
            if not common:
                return None
        functions = {(case.suite, case.function) for case in cases}
        peers = [self._by_function[function] for function in functions]
        telling = {
            name: value
            for name, value in common.items()
            if any(_trait(peer, name) not in (value, _ABSENT) for group in peers for peer in group)
        }
        return assignments(dict(list(telling.items())[:4]), ", ") or None

    def _traits(self, case: Case) -> dict[str, Any]:
        suite = self.suites.get(case.suite)
        renamed = {axis.target for axis in suite.axes if axis.kind == "param"} if suite else set()
        return {**case.cell, **{k: v for k, v in (case.params or {}).items() if k not in renamed}}

    @cached_property
    def is_whole(self) -> bool:
        """Whether something that no case did tells us anything: nothing was cut short, lost or picked out."""
        report = self.report
        cut_short = report.problems or any(run.interrupted or run.problems or run.is_partial for run in report.runs)
        return not cut_short and self.has_all_shards

    @cached_property
    def has_all_shards(self) -> bool:
        shards = {(run.machine, run.shard) for run in self.report.runs if run.shard}
        held = Counter(machine for machine, _ in shards)
        return all(held[machine] == shard.of for machine, shard in shards)


def stands_for(record: Case, case: Case) -> bool:
    """Whether the record of a whole suite or path takes the place of this case."""
    within = record.suite == case.suite and (record.extent == "suite" or lies_in(record.nodeid, case.nodeid))
    return within and all(case.cell.get(name) == value for name, value in record.cell.items())


def _may_hold(whole: Case, file: str) -> bool:
    return whole.extent == "suite" or lies_in(whole.file, file)


_ABSENT = object()


def _trait(case: Case, name: str) -> object:
    return case.cell[name] if name in case.cell else (case.params or {}).get(name, _ABSENT)
