"""Merges the reports of shards and machines into one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import gpurun
from gpurun.audit import kinds, warnings
from gpurun.audit.report import FORMAT, Case, Finding, Report, Run
from gpurun.base.errors import InputError
from gpurun.base.words import listed
from gpurun.hardware.machine import Machine
from gpurun.plan.selection import Shard


@dataclass
class _Part:
    """What one file holds of one machine."""

    file: str
    machine: Machine
    runs: list[Run]
    cases: list[Case]
    pool: Hashable

    @property
    def shards(self) -> list[Shard]:
        return [run.shard for run in self.runs if run.shard]


def merge(reports: Sequence[tuple[str, Report]], *, whole: bool = True, pools: Sequence[Hashable] = ()) -> Report:
    """Takes the reports apart; each comes with its file's name. The result still needs `conclude`.

    `pools` gives each report's kind of machine, where the caller knows that better than the reports do.
    """
    merged = Report(FORMAT, 0, [], {}, [], _carried(reports), version=gpurun.__version__)
    parts = [part for (file, report), pool in zip_longest(reports, pools) for part in _parts(file, report, pool)]
    _refuse_repeats(parts)
    for number, group in enumerate(_by_machine(parts) if whole else [[part] for part in parts]):
        merged.problems += _lost_shards(group) + _disagreements(group) if whole else []
        merged.machines.append(group[0].machine)
        cases = []
        for part in sorted(group, key=lambda part: [shard.number for shard in part.shards]):
            for one in part.runs:
                one.machine = number
            for case in part.cases:
                case.machine = number
            merged.runs += part.runs
            cases += part.cases
        merged.cases += _each_once(cases) if group[1:] else cases
    merged.warnings = warnings.together(group for _, report in reports for group in report.warnings)
    merged.guards = [guard for _, report in reports for guard in report.guards]
    merged.flaws = {id: flaw for _, report in reports for id, flaw in report.flaws.items()}
    merged.kernels = [kernel for _, report in reports for kernel in report.kernels]
    merged.problems += [
        f"{file} has no results: {problem}" for file, one in reports if not one.runs for problem in one.problems
    ]
    merged.problems += [
        f"{part.file} is of a run that was interrupted." for part in parts if any(r.interrupted for r in part.runs)
    ]
    return merged


def _parts(file: str, report: Report, pool: Hashable) -> list[_Part]:
    parts = [_Part(file, machine, [], [], pool) for machine in report.machines]
    for run in report.runs:
        parts[run.machine].runs.append(run)
    for case in report.cases:
        parts[case.machine].cases.append(case)
    return parts


def _refuse_repeats(parts: list[_Part]) -> None:
    seen: dict[str, _Part] = {}
    for part in parts:
        for run in part.runs:
            if (first := seen.setdefault(run.id, part)) is not part:
                what = f"shard {run.shard}" if run.shard else "the same run"
                raise InputError(f"{first.file} and {part.file} both hold {what}. Give each report once.")


def _by_machine(parts: list[_Part]) -> list[list[_Part]]:
    """Shards of one run count as one machine, though each may have had another of the pool."""
    pools: dict[Hashable, list[_Part]] = defaultdict(list)
    for position, part in enumerate(parts):
        pools[(part.pool, _division(part)) if part.shards else position].append(part)
    groups: list[list[_Part]] = []
    for pool in pools.values():
        # Two kinds of machine with one architecture may each have run all the shards.
        models: dict[Hashable, list[_Part]] = defaultdict(list)
        repeat = _repeated_shard(pool)
        for part in pool:
            models[part.machine.title if repeat else None].append(part)
        whole = all(not _repeated_shard(group) and not _lost_shards(group) for group in models.values())
        if repeat and not whole:
            files = listed(part.file for part in pool if repeat in part.shards)
            raise InputError(f"Shard {repeat} of {pool[0].machine.architecture} is given twice: {files}. Keep one.")
        for group in models.values():
            _refuse_mixed_versions(group)
        groups += models.values()
    return groups


def _division(part: _Part) -> Hashable:
    suites = frozenset(suite.name for suite in part.runs[0].suites if suite.selected)
    return part.machine.architecture, part.machine.simulated, part.shards[0].of, suites


def _repeated_shard(group: list[_Part]) -> Shard | None:
    counts = Counter(shard for part in group for shard in part.shards)
    return next((shard for shard, count in counts.items() if count > 1), None)


def _refuse_mixed_versions(group: list[_Part]) -> None:
    def version(part: _Part) -> list[object]:
        return [({s.name: s.digest for s in run.suites if s.selected}, run.filters, run.axes) for run in part.runs[:1]]

    for part in group[1:]:
        if version(part) != version(group[0]):
            matrices = listed(dict.fromkeys(suite.matrix or suite.name for suite in part.runs[0].suites))
            first, other = (f"{one.file} (shard {one.shards[0]})" for one in (group[0], part))
            raise InputError(
                f"{first} and {other} ran different versions or selections of {matrices}."
                " Run all shards from one commit, with the same options."
            )
        ours, theirs = group[0].runs[0], part.runs[0]
        if (ours.timings, ours.sample) != (theirs.timings, theirs.sample):
            what = "timings" if ours.timings != theirs.timings else "samples or seeds"
            raise InputError(
                f"{group[0].file} (shard {ours.shard}) and {part.file} (shard {theirs.shard}) were cut with different"
                f" {what}, so some cases are in no shard. Give every shard the same --timings, --sample and --seed."
            )


def _lost_shards(group: list[_Part]) -> list[str]:
    shards = {shard for part in group for shard in part.shards}
    total = next(iter(shards)).of if shards else 0
    lost = [str(shard) for number in range(1, total + 1) if (shard := Shard(number, total)) not in shards]
    return [f"The merge lacks shard {listed(lost, 50)} of {group[0].machine.architecture}."] if lost else []


def _disagreements(group: list[_Part]) -> list[str]:
    """A case that only some shards collected may belong to one that did not, and then it ran nowhere."""
    known = [(part, run) for part in group for run in part.runs if run.collected]
    for part, run in known[1:]:
        first_part, first = known[0]
        if run.collected != first.collected:
            ours, theirs = (
                {(f, c) for files in one.collected.values() for f, c in files.items()} for one in (first, run)
            )
            return [
                f"{first_part.file} (shard {first.shard}) and {part.file} (shard {run.shard}) collected different cases"
                f" in {listed(sorted({file for file, _ in ours ^ theirs}))}, so some may have run in no shard."
                " Run all shards from one commit, with the same packages and variables."
            ]
        if run.cut != first.cut:
            return [
                f"{first_part.file} (shard {first.shard}) and {part.file} (shard {run.shard}) cut the cases"
                " differently, so some may have run in no shard. Run all shards on like machines, with one selection."
            ]
    return []


def _each_once(cases: list[Case]) -> list[Case]:
    """Every shard reports a file that it could not load. A failure in any of them counts."""
    by_id: dict[str, Case] = {}
    for case in cases:
        if case.failed > by_id.setdefault(case.id, case).failed:
            by_id[case.id] = case
    return list(by_id.values())


def _carried(reports: Sequence[tuple[str, Report]]) -> list[Finding]:
    """Findings that cannot be drawn again from the cases, each once."""
    carried: dict[Hashable, Finding] = {}
    for finding in (finding for _, report in reports for finding in report.findings):
        if not kinds.follows_from_cases(finding.kind):
            finding.cases = []
            key = finding.kind, finding.suite, finding.file, finding.line, finding.message
            if (first := carried.setdefault(key, finding)) is not finding and finding.kind in (
                "stopped_running",
                "stopped_passing",
            ):
                first.count += finding.count
    return list(carried.values())
