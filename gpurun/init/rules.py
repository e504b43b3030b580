"""One rule for each cause of skips, as narrow as the runs can tell."""

import contextlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gpurun.audit.report import Case, Guard, Report, distinct
from gpurun.base import limits
from gpurun.base.words import first_line
from gpurun.init import conditions, machines
from gpurun.init.axes import FoundAxis, is_plain_name
from gpurun.matrix import expression
from gpurun.matrix.expression import Expression
from gpurun.plan.scope import LACKING, RuleFailure, Scope
from gpurun.worker.messages.results import Facts

_MOST_NAMES = 5
_MOST_FILES = 2
_LONGEST = 400


@dataclass(frozen=True)
class FoundRule:
    kind: str
    when: str | None
    message: str | None
    reason: str
    most: int | None
    guards: Sequence[Guard]
    skips: int  # distinct cases
    inferred_against: int = 0  # the cases that ran, where `when` is a pattern and not the guard's own condition


def causes(report: Report) -> list[list[Guard]]:
    """Each line alone. Across a fleet, those that ask the device the same question are one."""
    groups: dict[object, list[Guard]] = defaultdict(list)
    for guard in report.guards:
        asks = _asks_device([report.cases[position] for position in guard.cases])
        groups[
            (guard.condition, guard.message) if asks and guard.condition else (guard.suite, guard.file, guard.line)
        ].append(guard)
    return list(groups.values())


class RuleFinder:
    def __init__(self, report: Report, axes: Sequence[FoundAxis]) -> None:
        self._report = report
        self._ran = [case for case in report.cases if not case.skip and case.params is not None]
        self._scopes = [Scope(machine, Facts()) for machine in report.machines]
        # An axis gives the matrix's spelling, which for None, or text in two cases, is not the test's.
        known = {axis.name: axis.values for axis in axes}
        params = (pair for case in report.cases for pair in (case.params or {}).items() if pair[0] in known)
        self._respelt = {name for name, value in params if value not in known[name]}

    def rule(self, guards: Sequence[Guard]) -> FoundRule:
        """[[skip]] if the guard reads only parameters, or if a fleet shows its whole effect. Otherwise [[allow]]."""
        guard, skipped = guards[0], [self._report.cases[position] for one in guards for position in one.cases]
        reason = first_line(guard.message, 100) or f"skipped at {guard.file}:{guard.line}"
        said = [case.skip.message for case in skipped if case.skip]
        if (message := _pattern(said)) and not all(re.search(message, text) for text in said):
            message = None
        rule = FoundRule("skip", None, None, reason, None, guards, len({case.id for case in skipped}))
        scope, within = _scope(skipped, self._report.cases, in_full=_asks_device(skipped))
        if len(scope or "") > limits.EXPRESSION_LENGTH // 2:
            scope, within = _scope(skipped, self._report.cases, in_full=False)
        ran = list(filter(within, self._ran))
        if (own := self._own_condition(guard)) and self._fits(when := _both(scope, own), skipped, exactly=True):
            return replace(rule, when=when)
        for found, against in self._conditions(guard, skipped, ran):
            if len(found) <= _LONGEST and self._fits(when := _both(scope, found), skipped):
                rule = replace(rule, when=when, inferred_against=against)
                if _asks_device(skipped) and self._fits(when, skipped, exactly=True):
                    return rule
                return replace(rule, kind="allow", message=message, most=self._count(when, message))
        return replace(rule, kind="allow", when=scope, message=message, most=self._count(scope, message))

    def _conditions(self, guard: Guard, skipped: list[Case], ran: list[Case]) -> Iterator[tuple[str, int]]:
        """From the most exact. Each has the number of running cases against which its pattern was found."""
        if _asks_device(skipped):
            yield from self._by_machine(guard, skipped, ran)
        ids = {case.id for case in skipped}
        skipped, ran = distinct(skipped), distinct([case for case in ran if case.id not in ids])
        for find in (conditions.separate, conditions.common) if ran else ():
            if found := find(skipped, ran, self._spell):
                yield found, len(ran)

    def _by_machine(self, guard: Guard, skipped: list[Case], ran: list[Case]) -> Iterator[tuple[str, int]]:
        """A term for each set of machines on which the guard skips the same cases."""
        fleet, terms, against = self._report.machines, [], 0
        ids = {n: frozenset(case.id for case in skipped if case.machine == n) for n in range(len(fleet))}
        every = frozenset().union(*ids.values())
        # Where another guard comes first on some machines, one term still fits them all.
        uniform = not any(ids[case.machine] for case in ran if case.id in every)
        for its_ids in [every] if uniform else dict.fromkeys(filter(None, ids.values())):
            skipping = [n for n in ids if ids[n] and (uniform or ids[n] == its_ids)]
            running = {case.machine for case in ran if case.id in its_ids}
            where = machines.separate(guard, [fleet[n] for n in skipping], [fleet[n] for n in running])
            others = distinct([case for case in ran if case.machine in skipping])
            its_cases = distinct([case for case in skipped if case.id in its_ids])
            which = conditions.separate(its_cases, others, self._spell) if others else None
            if not where or (others and not which):
                return
            terms.append(_both(where, which) if which else where)
            against += len(others)
        yield " or ".join(f"({term})" if terms[1:] and " and " in term else term for term in terms), against

    def _spell(self, name: str) -> str:
        return name if is_plain_name(name) and name not in self._respelt else f"param({name!r})"

    def _own_condition(self, guard: Guard) -> str | None:
        with contextlib.suppress(ValueError):
            reads = expression.parse_condition(guard.condition or "").reads
            if reads.names and not reads.built_ins and reads.names.isdisjoint(self._respelt):
                return guard.condition
        return None

    def _fits(self, when: str, skipped: Sequence[Case], *, exactly: bool = False) -> bool:
        """Tries the expression as a run will: true for these, and an error for none."""
        try:
            parsed, wanted = expression.parse_condition(when), set(map(id, skipped))
        except ValueError:
            return False
        for case in self._report.cases:
            value = self._evaluate(parsed, case)
            holds = value is not LACKING and bool(value)
            if (
                isinstance(value, RuleFailure)
                or (id(case) in wanted and not holds)
                or (exactly and holds and not case.skip and case.verdict != "undetermined")
            ):
                return False
        return True

    def _count(self, when: str | None, message: str | None) -> int:
        """The skips that such a rule fits. Those of another guard may be among them, and use up its `max` too."""
        parsed = expression.parse(when or "True")
        worded = (case for case in self._report.cases if case.skip and re.search(message or "", case.skip.message))
        fitting = (case for case in worded if (value := self._evaluate(parsed, case)) is not LACKING and value)
        return max(Counter(case.machine for case in fitting).values(), default=0)

    def _evaluate(self, parsed: Expression, case: Case) -> object:
        scope = self._scopes[case.machine]
        scope.params = case.params or {}
        scope.names = {"test.file": case.file, "test.id": case.nodeid}
        if case.extent == "case":
            scope.names["test.name"] = case.name
        return scope.evaluate(parsed)


def _asks_device(skipped: Sequence[Case]) -> bool:
    return all(case.skip and case.skip.asks_device and case.verdict != "undetermined" for case in skipped)


def _scope(
    skipped: Sequence[Case], cases: Sequence[Case], *, in_full: bool
) -> tuple[str | None, Callable[[Case], bool]]:
    """The functions or files that the guard acts in, if they are few or must be given `in_full`."""
    files = list(dict.fromkeys(case.file for case in skipped))
    names = list(dict.fromkeys(case.name for case in skipped))
    in_files = _among("test.file", files) if in_full or len(files) <= _MOST_NAMES else None
    whole_files = any(case.extent != "case" for case in skipped)
    every_function = all(case.name in names for case in cases if case.file in files)
    if whole_files or (len(names) > _MOST_NAMES and (every_function or not in_full)):
        in_files = in_files if in_full or whole_files or len(files) <= _MOST_FILES else None
        return in_files, lambda case: not in_files or case.file in files
    namesakes = any(case.file not in files and case.name in names for case in cases)
    in_files = in_files if namesakes else None
    return (
        _both(in_files, _among("test.name", names)),
        lambda case: (not in_files or case.file in files) and case.name in names,
    )


def _among(subject: str, values: list[str]) -> str:
    return f"{subject} in {values!r}" if values[1:] else f"{subject} == {values[0]!r}"


def _both(first: str | None, second: str) -> str:
    return f"{first} and {f'({second})' if ' or ' in second or ' if ' in second else second}" if first else second


def _pattern(messages: list[str]) -> str | None:
    """What the messages share, with room for numbers and addresses that differ from run to run."""
    lines = list(dict.fromkeys(message.strip().partition("\n")[0] for message in messages))
    starts = list(dict.fromkeys(_literal(line[:60]) for line in lines))
    shared = max(os.path.commonprefix(lines), os.path.commonprefix([line[::-1] for line in lines])[::-1], key=len)
    if len(starts) > 1 and len(shared.strip()) >= (12 if len(starts) > 3 else 30):
        return _literal(shared.strip()[:60])
    return "|".join(starts) if all(starts) and len(starts) <= 3 else None


def _literal(text: str) -> str:
    pieces = re.split(r"(0x[0-9a-f]*|\b\d+(?:\.\d+)?\b|(?<!\S)/\S+|[^ -~]+|\\u[0-9a-f]{0,4})", text)
    return "".join(".+" if n % 2 else re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", piece) for n, piece in enumerate(pieces))
