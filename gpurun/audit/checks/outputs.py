"""The check of how wrong a kernel's outputs may be, and from it each kernel's status."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from gpurun.audit.causes import Cause, about
from gpurun.audit.checks import kernels
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Comparison, Output
from gpurun.base.words import listed
from gpurun.trials import spoiling
from gpurun.worker.messages.evidence import Spoiling

_WORDS: dict[Spoiling, str] = {
    "zero": "set to zero",
    "double": "doubled",
    "tenth": "raised by a tenth",
    "nan": "set to NaN",
}
_MOST_OUTPUTS = 4


@dataclass
class _Judged:
    """One output, in all shards and on all machines."""

    positions: list[int] = field(default_factory=list)  # of the cases that have its records
    records: list[Output] = field(default_factory=list)

    @property
    def first(self) -> Output:
        return self.records[0]

    def unnoticed(self, how: Spoiling) -> list[str]:
        """The flags under which no case has noticed the change."""
        open_or_noticed = {one.flag for one in self.records if how in one.noticed or how in one.undecided}
        return sorted({one.flag for one in self.records if how in one.unnoticed} - open_or_noticed)

    @property
    def changes(self) -> list[Spoiling]:
        return [how for how in get_args(Spoiling) if self.unnoticed(how)]

    @property
    def is_checked(self) -> bool:
        noticed = {(one.flag, how) for one in self.records for how in one.noticed}
        left = {(one.flag, how) for one in self.records for how in (*one.unnoticed, *one.undecided)}
        return left <= noticed

    @property
    def is_scratch(self) -> bool:
        return all(one.is_scratch and not one.noticed for one in self.records)

    def when(self, how: Spoiling) -> str:
        """Only flags that set some launches apart are worth naming."""
        flags, all_flags = self.unnoticed(how), {one.flag for one in self.records}
        return "" if set(flags) == all_flags else f" in a launch with {' or '.join(flags[:3])}"

    def __str__(self) -> str:
        ways: dict[str, list[str]] = defaultdict(list)
        for how in self.changes:
            ways[self.when(how)].append(_WORDS[how])
        said = ", or ".join(f"{_either(words)}{when}" for when, words in ways.items())
        return f"`{self.first.argument}` of {self.first.writer} is {said}"


def weak(index: ReportIndex) -> Iterator[Cause]:
    judged = _judged(index)
    noticing = {(how, its[1]) for one in judged for r in one.records for how, its in r.noticed.items() if its[1:]}
    checked = {_writer(one) for one in judged if any(record.noticed for record in one.records)}
    places: dict[tuple[str, int, str | None], list[_Judged]] = defaultdict(list)
    scratch, helpers = [], dict[str | None, list[Comparison]]()
    for one in (one for one in judged if one.changes and index.where(bool, one.positions[:1])):
        if one.is_scratch and _writer(one) in checked:
            scratch.append(one)
        elif at := _comparison(one, noticing):
            places[at[0].file, at[0].line, at[0].source].append(one)
            helpers[at[0].source] = at[1:]
        else:
            places[one.first.file, one.first.line, None].append(one)
    for (file, line, source), outputs in places.items():
        lines = [f"Every case still passes when {one}." for one in outputs[:_MOST_OUTPUTS]]
        if rest := outputs[_MOST_OUTPUTS:]:
            lines.append(f"It is much the same for {listed(map(_name, rest), 4)}.")
        cause = _cause(
            index, outputs, "\n".join([*lines, _advice(outputs, helpers.get(source)) + _selection(index)]), (file, line)
        )
        cause.source, cause.count = source, len(outputs)
        yield cause
    if scratch:
        message = (
            f"Nothing reads these after the launch, so they may be scratch memory: {listed(map(_name, scratch), 8)}."
        )
        yield _cause(index, scratch, message, (scratch[0].first.file, scratch[0].first.line))


def give_statuses(index: ReportIndex) -> None:
    by_kernel: dict[str, list[_Judged]] = defaultdict(list)
    for one in _judged(index):
        for kernel_id in {kernel_id for record in one.records for kernel_id in record.kernels}:
            by_kernel[kernel_id].append(one)
    for kernel in index.report.kernels:
        outputs = [one for one in by_kernel[kernel.id] if not one.is_scratch] or by_kernel[kernel.id]
        if not kernel.cases:
            kernel.status = "not launched"
        elif any(one.changes for one in outputs):
            kernel.status = "checked weakly"
        elif all(one.is_checked for one in outputs) and any(
            record.noticed for one in outputs for record in one.records
        ):
            kernel.status = "checked"
        else:
            kernel.status = "launched"


def _judged(index: ReportIndex) -> list[_Judged]:
    """Where some case that launches it may not have been tried, what went unnoticed is taken as open."""
    report, found = index.report, defaultdict[object, _Judged](_Judged)
    records = [(position, one) for position, case in enumerate(report.cases) for one in case.outputs]
    if not records:
        return []
    real = [run for run in report.runs if not report.machines[run.machine].simulated]
    is_whole = index.is_whole and all(spoiling.NAME in run.mode.trials for run in real)
    tried = {kernel.id for kernel in kernels.judged(index)} if is_whole else set()
    tried -= {kernel for case in report.cases if case.failed or case.no_challenge for kernel in case.own_kernels}
    for position, one in records:
        if not (is_whole and tried.issuperset(one.kernels)):
            one = replace(one, unnoticed=[], undecided=[*one.undecided, *one.unnoticed])
        judged = found[index.suites[report.cases[position].suite].root, one.file, one.writer, one.argument]
        judged.positions.append(position)
        judged.records.append(one)
    return list(found.values())


def _comparison(one: _Judged, noticing: set[tuple[Spoiling, Comparison]]) -> list[Comparison]:
    """The one that has noticed its other changes. A helper is to blame only if it never notices these."""
    flags = {flag for how in one.changes for flag in one.unnoticed(how)}
    records = [record for record in one.records if record.flag in flags]
    for how in get_args(Spoiling):
        for places in filter(None, (record.noticed.get(how) for record in records)):
            is_blind = how != "nan" and all((change, places[-1]) not in noticing for change in one.changes)
            return places[-1:] if is_blind else places
    return []


def _advice(outputs: list[_Judged], helper: list[Comparison] | None) -> str:
    if helper is None:
        return "Compare it with a reference, or compare what is computed from it."
    said = f"This comparison{''.join(f', made at {one.file}:{one.line},' for one in helper)} notices other changes."
    if all(one.changes == ["nan"] for one in outputs):
        return f"{said} Make it fail on NaN too, as torch.testing.assert_close does."
    return f"{said} Tighten it, or give it larger values to compare."


def _selection(index: ReportIndex) -> str:
    selection = kernels.under_selection(index)
    return f" That is{selection.removeprefix(',')}." if selection else ""


def _cause(index: ReportIndex, outputs: list[_Judged], message: str, place: tuple[str, int]) -> Cause:
    cause = about(index, list(dict.fromkeys(one.positions[0] for one in outputs)), message, place)
    cause.count, cause.rerun = 1, None
    return cause


def _writer(one: _Judged) -> tuple[str, str]:
    return one.first.file, one.first.writer


def _name(one: _Judged) -> str:
    return f"`{one.first.argument}` of {one.first.writer}"


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
