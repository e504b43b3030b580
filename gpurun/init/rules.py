"""One rule for each guard, as narrow as one run can tell."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpurun.audit.report import Case, Guard, Report
from gpurun.base.words import first_line
from gpurun.init import conditions
from gpurun.init.axes import FoundAxis, is_plain_name
from gpurun.matrix import expression
from gpurun.matrix.expression import Expression
from gpurun.plan.scope import LACKING, RuleFailure, Scope
from gpurun.worker.results import Facts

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
    guard: Guard


class RuleFinder:
    def __init__(self, report: Report, axes: Sequence[FoundAxis]) -> None:
        self._report = report
        self._ran = [case for case in report.cases if not case.skip and case.params is not None]
        self._scope = Scope(report.machines[0], Facts())
        # An axis gives the matrix's spelling, which for None, or text in two cases, is not the test's.
        known = {axis.name: axis.values for axis in axes}
        params = (pair for case in report.cases for pair in (case.params or {}).items() if pair[0] in known)
        self._respelt = {name for name, value in params if value not in known[name]}

    def rule(self, guard: Guard) -> FoundRule:
        """[[skip]] if the guard reads only parameters. Otherwise [[allow]], as machines may differ."""
        skipped = [self._report.cases[position] for position in guard.cases]
        reason = first_line(guard.message, 100) or f"skipped at {guard.file}:{guard.line}"
        said = [case.skip.message for case in skipped if case.skip]
        if (message := _pattern(said)) and not all(re.search(message, text) for text in said):
            message = None
        scope, within = _scope(skipped, self._report.cases)
        ran = list(filter(within, self._ran))
        if (own := self._own_condition(guard)) and self._fits(when := _both(scope, own), skipped, exactly=True):
            return FoundRule("skip", when, None, reason, None, guard)
        for find in (conditions.separate, conditions.common) if ran else ():
            found = find(skipped, ran, self._spell)
            if found and len(found) <= _LONGEST and self._fits(when := _both(scope, found), skipped):
                return FoundRule("allow", when, message, reason, self._count(when, message), guard)
        return FoundRule("allow", scope, message, reason, self._count(scope, message), guard)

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
            parsed, wanted = expression.parse_condition(when), {case.id for case in skipped}
        except ValueError:
            return False
        for case in self._report.cases:
            value = self._evaluate(parsed, case)
            holds = value is not LACKING and bool(value)
            if (
                isinstance(value, RuleFailure)
                or (case.id in wanted and not holds)
                or (exactly and holds and not case.skip)
            ):
                return False
        return True

    def _count(self, when: str | None, message: str | None) -> int:
        """The skips that such a rule fits. Those of another guard may be among them, and use up its `max` too."""
        parsed = expression.parse(when or "True")
        worded = (case for case in self._report.cases if case.skip and re.search(message or "", case.skip.message))
        return sum((value := self._evaluate(parsed, case)) is not LACKING and bool(value) for case in worded)

    def _evaluate(self, parsed: Expression, case: Case) -> object:
        self._scope.params = case.params or {}
        self._scope.names = {"test.file": case.file, "test.id": case.nodeid}
        if case.extent == "case":
            self._scope.names["test.name"] = case.name
        return self._scope.evaluate(parsed)


def _scope(skipped: Sequence[Case], cases: Sequence[Case]) -> tuple[str | None, Callable[[Case], bool]]:
    """The functions or files that the guard acts in, if they are few."""
    files = list(dict.fromkeys(case.file for case in skipped))
    names = list(dict.fromkeys(case.name for case in skipped))
    in_files = _among("test.file", files) if len(files) <= _MOST_NAMES else None
    whole_files = any(case.extent != "case" for case in skipped)
    if whole_files or len(names) > _MOST_NAMES:
        in_files = in_files if whole_files or len(files) <= _MOST_FILES else None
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
