"""The check for guards that take "or newer" on trust, where a newer GPU has lost an instruction or is AMD's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpurun.audit import rerun
from gpurun.audit.causes import Cause, Group, all_have, at_guard
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import RAN, Case
from gpurun.base.words import listed
from gpurun.hardware import features
from gpurun.worker.messages.evidence import Instruction

_MOST_NAMES = 5


def open_ended_guards(index: ReportIndex) -> Iterator[Cause]:
    report = index.report
    # By guard and feature: for each case's id, its record where it skips, and those where it would run.
    found: dict[tuple[int, str], dict[int, Group]] = defaultdict(lambda: defaultdict(list))
    for position in index.where(lambda case: case.instructions and case.verdict in RAN):
        case = report.cases[position]
        for use in case.instructions or ():
            skipped = (
                _kept_from_nvidia(index, case)
                if use.feature == features.PTX
                else _kept_from_older(index, case, use.feature)
            )
            if skipped is not None:
                found[id(index.guard_of[skipped]), use.feature][skipped].append(position)
                break  # one cause for a case is enough to mend its guard
    for (_, feature), admitted in found.items():
        running = [n for positions in admitted.values() for n in positions]
        group = list({report.cases[n].id: n for n in running}.values())
        cases, guard = index.at(group), index.guard_of[next(iter(admitted))]
        newer = sorted({case.machine for case in index.at(running)})
        uses = dict.fromkeys(_place(index, case, use) for case in cases for use in _uses(case, feature))
        message = f"{all_have(index, cases)}This guard keeps out older GPUs, but admits"
        message += f" {listed(dict.fromkeys(report.machines[n].label for n in newer))}, without {feature}."
        message += f" The code that the tests reach needs that, at {listed(uses, 3)}."
        cause = at_guard(index, list(admitted), f"{message} Make the guard name the GPUs that have it.", guard)
        cause.cases, cause.count, cause.fix = group, len(group), _rule(cases, feature)
        cause.example, cause.rerun = cases[0].nodeid, rerun.command(index, cases[0])
        yield cause


def _kept_from_older(index: ReportIndex, case: Case, feature: str) -> int | None:
    """The record of the newest older GPU, if the guard looks as though it were written for this feature.

    So every GPU from before the feature is kept out, and none that has it. Otherwise the code must have another way.
    """
    cases, first = index.report.cases, features.first_with(feature)
    sm = [machine.architecture.sm for machine in index.report.machines]
    by_age = _by_age(index, case)
    older = [n for n in by_age if sm[cases[n].machine] < first]
    able = [n for n in by_age if features.has(sm[cases[n].machine], feature)]
    kept_out = all(one.verdict == "skipped" and one.skip and one.skip.asks_device for one in index.at(older))
    is_newer = sm[case.machine] > first
    return older[-1] if older and kept_out and is_newer and not any(cases[n].skip for n in able) else None


def _kept_from_nvidia(index: ReportIndex, case: Case) -> int | None:
    """The same for a case on AMD, whose capability has passed for that of a newer NVIDIA GPU."""
    cases, machines = index.report.cases, index.report.machines
    capability = machines[case.machine].architecture.capability
    by_age = [n for n in _by_age(index, case) if machines[cases[n].machine].gpus]
    older = [n for n in by_age if machines[cases[n].machine].architecture.capability < capability]
    kept_out = [n for n in older if cases[n].verdict == "skipped" and (skip := cases[n].skip) and skip.asks_device]
    return kept_out[-1] if kept_out and kept_out == older[: len(kept_out)] else None


def _by_age(index: ReportIndex, case: Case) -> list[int]:
    """Its records, without those on AMD."""
    on = {n: index.report.machines[index.report.cases[n].machine].architecture for n in index.on_each_machine(case.id)}
    return sorted((n for n in on if on[n].vendor != "amd"), key=lambda n: on[n].sm)


def _uses(case: Case, feature: str) -> list[Instruction]:
    return [use for use in case.instructions or () if use.feature == feature]


def _place(index: ReportIndex, case: Case, use: Instruction) -> str:
    return index.report.place(case.suite, use.file, use.line)


def _rule(cases: Sequence[Case], feature: str) -> str:
    """It covers whole tests, so a test of which only some cases reach the instruction needs a narrower one."""
    names, files = (list(dict.fromkeys(getattr(case, key) for case in cases)) for key in ("name", "file"))
    scope = f"test.name in {names!r}" if len(names) <= _MOST_NAMES else f"test.file in {files!r}"
    return f'[[skip]]\nwhen = "{scope} and {features.lack_as_rule(feature)}"\nreason = "needs {feature}"'
