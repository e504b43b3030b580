"""One rule for each cause of skips, as narrow as the runs can tell."""

import contextlib
import datetime
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpurun.audit.report import Case, Guard, Report, distinct
from gpurun.base import limits
from gpurun.base.words import counted, first_line, listed
from gpurun.init import causes, conditions, machines
from gpurun.init.axes import FoundAxis, is_plain_name
from gpurun.init.causes import SkipCause
from gpurun.matrix import expression
from gpurun.matrix.expression import Expression
from gpurun.plan.scope import LACKING, RuleFailure, Scope
from gpurun.worker.messages.results import Facts

_MOST_NAMES = 5
_MOST_FILES = 2
_LONGEST = 400
_TIME_TO_INSTALL = datetime.timedelta(days=30)
_A_MISSING_PACKAGE = re.compile(r"No module named|could not import|(\bnot|n't) installed|\b(pip|please) install", re.I)


@dataclass(frozen=True)
class FoundRule:
    kind: str
    when: str | None
    message: str | None
    reason: str
    most: int | None
    guards: Sequence[Guard]
    skips: int  # distinct cases
    remark: str | None = None  # for whoever reads it
    until: datetime.date | None = None


class RuleFinder:
    def __init__(self, report: Report, axes: Sequence[FoundAxis]) -> None:
        self._report = report
        self._scopes = [Scope(machine, Facts()) for machine in report.machines]
        self._named: dict[tuple[str, str], list[Case]] = defaultdict(list)  # by the keys of `Expression.only_for`
        for case in report.cases:
            self._named["test.name", case.name].append(case)
            self._named["test.file", case.file].append(case)
        # An axis gives the matrix's spelling, which for None, or text in two cases, is not the test's.
        known = {axis.name: axis.values for axis in axes}
        params = (pair for case in report.cases for pair in (case.params or {}).items() if pair[0] in known)
        self._respelt = {name for name, value in params if value not in known[name]}

    def rules(self) -> list[FoundRule]:
        return [self._rule(cause) for cause in causes.of(self._report, self._is_plain)]

    def _rule(self, cause: SkipCause) -> FoundRule:
        """[[skip]] if it can have the guard's own condition, or a fleet shows its whole effect. Otherwise [[allow]]."""
        guard, skipped, reading = cause.guards[0], cause.skipped, cause.reading
        reason = first_line(guard.message, 100) or f"skipped at {guard.file}:{guard.line}"
        said = [case.skip.message for case in skipped if case.skip]
        if (message := _pattern(said)) and not all(re.search(message, text) for text in said):
            message = None
        rule = FoundRule("skip", None, None, reason, None, cause.guards, len({case.id for case in skipped}))
        scope = self._scope(skipped, in_full=cause.asks_device or bool(reading.machines))
        if len(scope or "") > limits.EXPRESSION_LENGTH // 2:
            scope = self._scope(skipped, in_full=False)
        for own in filter(None, [reading.when and machines.reworded(guard, reading.when), self._as_written(cause)]):
            if self._fits(when := _both(scope, own), skipped, exactly=True):
                return replace(rule, when=when)
        if self._report.mode.cases == "real" and (reading.lacks or _A_MISSING_PACKAGE.search(guard.message)):
            return self._for_a_while(replace(rule, when=scope, message=message), reading.lacks)
        ran = [case for case in self._fitting(scope) if not case.skip and case.params is not None]
        for found, remark in self._guesses(cause, ran):
            if len(found) <= _LONGEST and self._fits(when := _both(scope, found), skipped):
                rule = replace(rule, when=when, remark=f"`when` is a guess, from {remark}.")
                is_exact = cause.asks_device and self._fits(when, skipped, exactly=True)
                return rule if is_exact else self._allowing(replace(rule, message=message))
        return self._allowing(replace(rule, when=scope, message=message))

    def _allowing(self, rule: FoundRule) -> FoundRule:
        """The skips of another guard may fit the rule too, and use up its `max`."""
        skips = (c for c in self._fitting(rule.when) if c.skip and re.search(rule.message or "", c.skip.message))
        return replace(rule, kind="allow", most=max(Counter(case.machine for case in skips).values(), default=0))

    def _for_a_while(self, rule: FoundRule, package: str | None) -> FoundRule:
        """For good, it would also excuse the machine that ought to have the package, on the day that it does not."""
        if absent := re.search(r"No module named '(\w+)'", rule.guards[0].message):
            rule, package = replace(rule, when=_both(rule.when, f"not installed({absent[1]!r})")), absent[1]
        remark = (
            f"These skip without {package or 'a package'}. Install it and delete this rule, or else delete `until`."
        )
        return replace(self._allowing(rule), remark=remark, until=datetime.date.today() + _TIME_TO_INSTALL)

    def _guesses(self, cause: SkipCause, ran: list[Case]) -> Iterator[tuple[str, str]]:
        """From the most exact, each with what it was drawn from."""
        if cause.asks_device:
            yield from self._by_machine(cause, ran)
        ids = {case.id for case in cause.skipped}
        skipped, ran = distinct(cause.skipped), distinct([case for case in ran if case.id not in ids])
        for find in (conditions.separate, conditions.common) if ran else ():
            if found := find(skipped, ran, self._spell):
                yield found, f"those and {counted(len(ran), 'case')} that ran"

    def _by_machine(self, cause: SkipCause, ran: list[Case]) -> Iterator[tuple[str, str]]:
        """A term for each set of machines on which the guard skips the same cases."""
        fleet, skipped, terms, against = self._report.machines, cause.skipped, [], 0
        ids = {n: frozenset(case.id for case in skipped if case.machine == n) for n in range(len(fleet))}
        every = frozenset().union(*ids.values())
        # Where another guard comes first on some machines, one term still fits them all.
        uniform = not any(ids[case.machine] for case in ran if case.id in every)
        for its_ids in [every] if uniform else dict.fromkeys(filter(None, ids.values())):
            skipping = [n for n in ids if ids[n] and (uniform or ids[n] == its_ids)]
            running = [fleet[n] for n in {case.machine for case in ran if case.id in its_ids}]
            where = machines.separate(cause.guards[0], cause.reading.machines, [fleet[n] for n in skipping], running)
            others = distinct([case for case in ran if case.machine in skipping])
            its_cases = distinct([case for case in skipped if case.id in its_ids])
            which = conditions.separate(its_cases, others, self._spell) if others else None
            if not where or (others and not which):
                return
            terms.append(_both(where, which) if which else where)
            against += len(others)
        tried = f"what happened on {listed(dict.fromkeys(machine.label for machine in fleet))}"
        yield (
            " or ".join(f"({term})" if terms[1:] and " and " in term else term for term in terms),
            f"{tried}, and {counted(against, 'case')} that ran" if against else tried,
        )

    def _is_plain(self, name: str) -> bool:
        return is_plain_name(name) and name not in self._respelt

    def _spell(self, name: str) -> str:
        return name if self._is_plain(name) else f"param({name!r})"

    def _as_written(self, cause: SkipCause) -> str | None:
        """For a guard on parameters that stands among conditions which a matrix cannot say."""
        condition = None if cause.asks_device else cause.guards[0].condition
        with contextlib.suppress(ValueError):
            reads = expression.parse_condition(condition or "").reads
            if reads.names and not reads.built_ins and reads.names.isdisjoint(self._respelt):
                return condition
        return None

    def _fits(self, when: str, skipped: Sequence[Case], *, exactly: bool = False) -> bool:
        """Tries the expression as a run will: true for these, and an error for none."""
        try:
            parsed, wanted = expression.parse_condition(when), set(map(id, skipped))
        except ValueError:
            return False
        for case in self._within_reach(parsed):
            value = self._evaluate(parsed, case)
            holds = value is not LACKING and bool(value)
            if (
                isinstance(value, RuleFailure)
                or (id(case) in wanted and not holds)
                or (exactly and holds and not case.skip and case.verdict != "undetermined")
            ):
                return False
        return True

    def _fitting(self, when: str | None) -> Iterator[Case]:
        cases = self._within_reach(parsed := expression.parse(when or "True"))
        return (case for case in cases if (value := self._evaluate(parsed, case)) is not LACKING and value)

    def _within_reach(self, parsed: Expression) -> list[Case]:
        return [case for key in parsed.only_for for case in self._named[key]] if parsed.only_for else self._report.cases

    def _evaluate(self, parsed: Expression, case: Case) -> object:
        scope = self._scopes[case.machine]
        scope.params = case.params or {}
        scope.names = {"test.file": case.file, "test.id": case.nodeid}
        if case.extent == "case":
            scope.names["test.name"] = case.name
        return scope.evaluate(parsed)

    def _scope(self, skipped: Sequence[Case], *, in_full: bool) -> str | None:
        """The functions or files that the guard acts in, if they are few or must be given `in_full`."""
        files = dict.fromkeys(case.file for case in skipped)
        names = dict.fromkeys(case.name for case in skipped)
        in_files = _among("test.file", list(files)) if in_full or len(files) <= _MOST_NAMES else None
        whole_files = any(case.extent != "case" for case in skipped)
        every_function = all(case.name in names for file in files for case in self._named["test.file", file])
        if whole_files or (len(names) > _MOST_NAMES and (every_function or not in_full)):
            return in_files if in_full or whole_files or len(files) <= _MOST_FILES else None
        namesakes = any(case.file not in files for name in names for case in self._named["test.name", name])
        return _both(in_files if namesakes else None, _among("test.name", list(names)))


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
