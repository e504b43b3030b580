"""Checks for `where` of cases that no profile would run. They need no rule."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from gpurun.audit.causes import Cause, Group, all_have, at_guard, by_guard
from gpurun.audit.checks.fleet import waived_everywhere
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case
from gpurun.base.words import listed, shortened, spelled

_SKIPPED = frozenset({"skipped", "skipped_correctly", "skipped_wrongly", "elsewhere"})
_SWITCH = re.compile(r"\b(environ|getenv)\b")
_Idle = dict[str, Group]  # by id, the records of the profiles on which a guard skips it


def runs_nowhere(index: ReportIndex) -> Iterator[Cause]:
    report = index.report
    lost = {id: records for id, records in _idle(index).items() if _all_ask(index, records)}

    def places(case: Case) -> tuple[str, ...]:
        """That of the newest GPU first, since an older one may fail a more general guard before it."""
        skips = ((one.suite, one.skip) for one in index.at(lost[case.id][::-1]))
        return tuple(dict.fromkeys(report.place(suite, skip.file, skip.line) for suite, skip in skips if skip))

    shown = index.where(bool, (_own(index, id, records)[-1] for id, records in lost.items()))
    for guard, group in by_guard(index, shown):
        cases = index.at(group)
        message = f"{all_have(index, cases)}This guard asks about the device, and no GPU of the fleet gets past it"
        here = report.place(guard.suite, guard.file, guard.line)
        if others := [place for place in dict.fromkeys(p for case in cases for p in places(case)) if place != here]:
            message += f" and {listed(others, 2)}"
        message += f" (tried: {index.fleet})."
        yield at_guard(index, group, f"{message} Mend the guard, or name a GPU that runs these with --as.", guard)


def always_skipped(index: ReportIndex) -> Iterator[Cause]:
    yield from waived_everywhere(index)
    report, idle = index.report, _idle(index)
    blamed = {}  # by id, a record whose guard does not ask
    for id, records in idle.items():
        if unasking := [n for n in _own(index, id, records) if not _all_ask(index, [n])]:
            blamed[id] = unasking[-1]
    functions: dict[object, dict[str, Case]] = defaultdict(dict)
    for case in report.cases if blamed else ():
        functions[case.suite, case.function][case.id] = case

    losses: dict[int, str] = {}  # by position, what is left with no case
    for cases in (list(cases.values()) for cases in functions.values() if not blamed.keys().isdisjoint(cases)):
        if _holds_only_a_share(index) and cases[0].params:
            continue
        if all(case.id in idle for case in cases):
            name = cases[0].name if cases[0].extent == "case" else cases[0].nodeid
            losses |= dict.fromkeys((blamed[case.id] for case in cases if case.id in blamed), name)
        else:
            losses |= _lost_values(index, cases, idle, blamed)

    for guard, group in by_guard(index, index.where(bool, losses)):
        among = " selected" if any(run.unselected for run in report.runs) else ""
        message = f"No{among} case of {listed(dict.fromkeys(losses[n] for n in group), 4)} runs on any GPU."
        if (skip := report.cases[group[0]].skip) and skip.variables:
            message += f" The guard reads {listed(skip.variables)}, so set here what your CI sets."
        yield at_guard(index, group, message, guard)


def _lost_values(index: ReportIndex, cases: list[Case], idle: _Idle, blamed: dict[str, int]) -> dict[int, str]:
    """Of one function, the values of a parameter that have no case that runs. Each is charged to one guard."""
    with_value: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        for name, value in (case.params or {}).items():
            with_value[name, spelled(value)].append(case)
    losses: dict[int, str] = {}
    for (name, value), holders in with_value.items():
        if all(case.id in idle for case in holders):
            records = [blamed[case.id] for case in holders if case.id in blamed]
            records = [n for n in records if name in (_parameters_read(index.report.cases[n]) or [name])]
            lines = Counter(id(index.guard_of[n]) for n in records)
            for n in (n for n in records if id(index.guard_of[n]) == lines.most_common(1)[0][0]):
                losses.setdefault(n, f"{holders[0].name} with {name}={shortened(value, 40)}")
    return losses


def _parameters_read(case: Case) -> list[str]:
    words = re.findall(r"\w+", case.skip.condition or "") if case.skip else []
    return [name for name in case.params or () if name in words]


def _idle(index: ReportIndex) -> _Idle:
    """The cases that skip wherever they are. One that is undecided on some profile may yet run there."""
    cases, machines = index.report.cases, index.report.machines
    ids = dict.fromkeys(case.id for case in cases if case.verdict == "skipped")
    if any(run.interrupted for run in index.report.runs):
        return {}
    idle = {}
    for id in ids:
        records = index.on_each_machine(id)
        if all(map(_does_nothing, index.at(records))) and not index.is_opened(cases[index.by_id[id][0]]):
            skips = (n for n in records if cases[n].verdict == "skipped" and cases[n].skip)
            idle[id] = sorted(skips, key=lambda n: machines[cases[n].machine].architecture.sm)
    return {id: records for id, records in idle.items() if _own(index, id, records)}


def _does_nothing(case: Case) -> bool:
    return case.verdict in _SKIPPED and not (case.skip and case.skip.after_checks)


def _own(index: ReportIndex, id: str, records: Group) -> Group:
    """Without those that stand for its whole file."""
    return [n for n in records if index.report.cases[n].id == id]


def _all_ask(index: ReportIndex, records: Group) -> bool:
    """A guard with a switch in the environment is not the device's alone, and CI may well set the switch."""
    skips = [case.skip for case in index.at(records)]
    return all(skip and skip.asks_device and not _SWITCH.search(skip.condition or "") for skip in skips)


def _holds_only_a_share(index: ReportIndex) -> bool:
    return not index.has_all_shards or any(run.sample for run in index.report.runs)
