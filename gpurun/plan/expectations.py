"""Holds one variant's collected cases against the matrix."""

import datetime
from typing import Any

from gpurun.base import limits
from gpurun.base.words import shortened, spelled
from gpurun.matrix import values
from gpurun.matrix.axes import Axis, identity
from gpurun.matrix.expression import Expression
from gpurun.matrix.rules import Rule, RuleKind
from gpurun.matrix.shapes import AUTOTUNE_MODES
from gpurun.matrix.source import Place
from gpurun.plan import waives
from gpurun.plan.combinations import Combinations
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.rule_index import RuleIndex
from gpurun.plan.scope import LACKING, RuleFailure, Scope
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant, shortfall
from gpurun.worker.messages.job import Autotune
from gpurun.worker.messages.results import Found, Function, Item


def admit(plan: Plan, selection: Selection, case: PlannedCase, *, selected: bool = True) -> None:
    """The one door into a plan: a case is in another shard, unselected, or planned."""
    wanted, suite = selection.wanted, case.variant.suite.name
    plan.checksums[suite, case.nodeid.partition("::")[0]] += int(case.id, 16) * (1 + selected)
    if wanted and case.id in wanted.ids:
        plan.wanted_found.add(case.id)
    # A file that fails to load may hold cases of every shard.
    if selection.shard and not selection.shard.holds(case.id) and not case.failed_to_load:
        plan.other_shards += 1
    elif selected and (not wanted or wanted.holds(case.id, suite, case.nodeid)):
        plan.cases.append(case)
    elif selected and case.uncollected:
        plan.passed_over.append(case)
    else:
        plan.unselected.append(case.id)


class Expectations:
    def __init__(self, plan: Plan, selection: Selection, variant: Variant, collected: Collected) -> None:
        self._plan, self._selection, self._variant, self._collected = plan, selection, variant, collected
        self._suite = suite = variant.suite
        self._scope = Scope(plan.machine, collected.facts)
        self._excludes = RuleIndex(rule for rule in suite.rules if rule.kind is RuleKind.EXCLUDE)
        apart = (RuleKind.EXCLUDE, RuleKind.IGNORE, RuleKind.WAIVE)
        self._others = RuleIndex(rule for rule in suite.rules if rule.kind not in apart)
        today = datetime.date.today()
        self._waives = RuleIndex(r for r in suite.rules if r.kind is RuleKind.WAIVE and not r.expired(today))
        self._waive_list = waives.WaiveList(suite, plan.machine)
        self._ignores = RuleIndex(rule for rule in suite.rules if rule.kind is RuleKind.IGNORE)
        self._shares = [rule for rule in suite.rules if rule.quota and rule.quota.percent]
        self._cells: dict[object, dict[str, Any]] = {}  # these two, so that cases share what is equal
        self._interned: dict[tuple[Rule, ...], tuple[Rule, ...]] = {}
        self._shortfalls: dict[int | None, str | None] = {}

    def add_all(self) -> None:
        for record in self._collected.uncollected:
            case = self._record(record.nodeid, {}, record.nodeid)
            case.extent, case.uncollected = "path", record
            self._settle(case)
        for entry in self._suite.tests:
            if entry not in self._collected.facts.entries and self._was_searched():
                self.add_absent(entry, {}, f"the tests entry {entry!r} yields no case")
        present: dict[str, Combinations] = {}
        for found in self._collected.found:
            if fingerprint := found.function.fingerprint:
                self._plan.fingerprints.setdefault(self._suite.name, {})[found.function.nodeid] = fingerprint
            combinations = present.setdefault(found.function.nodeid, Combinations(found))
            for item in found.items:
                self._add_item(found.function, item, combinations)
        for combinations in present.values():
            self._add_absent_combinations(combinations)
        self._add_caseless_flaws()

    def _add_caseless_flaws(self) -> None:
        facts, suite = self._collected.facts, self._suite
        planned = {case.function.file for case in self._plan.cases if case.function} if facts.flaws else set()
        for flaw in facts.flaws:
            is_wanted = flaw.file in planned or not (self._selection.wanted or self._selection.is_by_pytest)
            if is_wanted and not self._is_ignored(flaw.kind, flaw.test or flaw.file):
                self._plan.flaws.append((suite, flaw))
        leaks = (leak for leak in facts.leaks if not self._is_ignored("leaked_state", leak.file or ""))
        self._plan.leaks += [(suite, leak) for leak in leaks]

    def _is_ignored(self, kind: str, nodeid: str) -> bool:
        """For what is no case, so that a rule can ask only its name and its file."""
        self._focus(record := self._record(nodeid, {}, nodeid))
        self._scope.names = {**self._scope.names, "test.name": nodeid.rpartition("::")[2]}
        return kind in self._ignored(record)

    def add_found(self, found: Found) -> None:
        """Cases that came after collection. No combination is missing for their sake."""
        for item in found.items:
            self._add_item(found.function, item, Combinations(found))

    def _was_searched(self) -> bool:
        """Arguments after `--` may have kept pytest from looking at an entry that exists."""
        return not self._selection.pytest_args or not self._collected.facts.files

    def _record(self, nodeid: str, cell: dict[str, Any], key: str) -> PlannedCase:
        variant = self._variant
        return PlannedCase(variant.case_id(key), variant, nodeid, {**cell, **variant.cell} or variant.cell, "run")

    def _add_item(self, function: Function, item: Item, combinations: Combinations) -> None:
        taken = [axis for axis in self._suite.parameter_axes if axis.target in item.params]
        positions = [axis.positions.get(identity(item.params[axis.target])) for axis in taken]
        cell = {
            axis.name: item.params[axis.target] if position is None else axis.values[position]
            for axis, position in zip(taken, positions, strict=True)
        }
        case = self._record(item.nodeid or item.key, cell, item.key)
        case.function, case.item = function, item
        if None not in positions:
            case.cell = self._cells.setdefault((*taken, *positions), case.cell)
        combinations.note(item, taken, positions)
        if None in positions and (
            closed := [a for a, at in zip(taken, positions, strict=True) if at is None and not a.open]
        ):
            self._leave_outside(case, closed[0])
        elif item.empty:
            self._settle(case, absent="its parameter set is empty", selected=item.selected)
        else:
            self._settle(case, selected=item.selected)

    def _leave_outside(self, case: PlannedCase, axis: Axis) -> None:
        self._focus(case)
        meant = self._applying(self._excludes, case) or "outside_axes" in self._ignored(case)
        if not meant and case.item and case.item.selected:
            example = f"{axis.name}={shortened(spelled(case.cell[axis.name]), 60)}"
            message = f"Their {axis.target} is not on the axis, as in {example}, so they were not run."
            self._plan.notice("outside_axes", axis.place, self._suite, message, case.nodeid)
        admit(self._plan, self._selection, case, selected=False)

    def _add_absent_combinations(self, combinations: Combinations) -> None:
        selected = combinations.all_selected if self._selection.is_by_pytest else combinations.any_selected
        for cell in combinations.absent():
            why = "no case has this combination"
            self.add_absent(combinations.function.nodeid, cell, why, combinations, selected=selected)

    def add_absent(
        self, nodeid: str, cell: dict[str, Any], why: str, of: Combinations | None = None, *, selected: bool = True
    ) -> None:
        case = self._record(nodeid, cell, f"{nodeid} lacks {spelled(sorted(cell.items()))}")
        case.function = of.function if of else None
        case.extent = "case" if cell else "path"
        self._settle(case, absent=why, selected=selected, marks=of.marks if of else None)

    def _settle(
        self, case: PlannedCase, *, absent: str | None = None, selected: bool = True, marks: list[str] | None = None
    ) -> None:
        """In the contract's order: excluded, elsewhere, missing, waived, [[skip]], [[allow]]."""
        self._focus(case, marks)
        if self._applying(self._excludes, case):
            return admit(self._plan, self._selection, case, selected=False)
        if not selected or not self._selection.admits(case.cell):
            # A share is of all the cases that a rule covers, however few are selected.
            self._plan.covered.update((self._suite, r) for r in self._shares if self._scope.evaluate(r.when) is True)
            return admit(self._plan, self._selection, case, selected=False)
        case.ignored = self._ignored(case)
        if lacking := self._place(case):
            case.expected, case.why = "elsewhere", lacking
            return admit(self._plan, self._selection, case)
        if self._suite.autotune != "off" or self._suite.autotune_option:
            case.autotune = self._autotune(case)
        if isinstance(self._suite.timeout, Expression):
            case.own_timeout = self._timeout(self._suite.timeout, case)
        rules = self._applying(self._others, case)
        case.rules = self._interned.setdefault(rules, rules)
        kinds = {rule.kind for rule in rules}
        if not absent and (self._waives or self._suite.waives):
            waiving = self._applying(self._waives, case)
            case.waive = waives.of_rule(waiving[0], self._suite) if waiving else self._waive_list.find(case.nodeid)
        if RuleKind.SKIP in kinds or case.is_waived:
            case.expected = "skip"
        elif absent:
            case.expected, case.why = "missing", absent
        elif RuleKind.ALLOW in kinds:
            case.expected = "either"
        if case.item or case.uncollected or case.expected == "missing":
            admit(self._plan, self._selection, case)
        return None

    def _focus(self, case: PlannedCase, marks: list[str] | None = None) -> None:
        if not self._suite.expressions:
            return
        names = {**case.cell, "test.id": case.nodeid, "test.file": case.nodeid.partition("::")[0]}
        names["gpus"] = len(self._plan.machine.gpus) if self._variant.gpus is None else self._variant.gpus
        if case.function:
            names |= {"test.name": case.function.name, "test.marks": case.item.marks if case.item else marks}
        self._scope.names, self._scope.params = names, case.item.params if case.item else {}

    def _place(self, case: PlannedCase) -> str | None:
        """Works out what the case needs, and says what of that the machine lacks."""
        suite = self._suite
        case.gpus = self._variant.gpus
        if case.gpus is None and isinstance(suite.gpus, Expression):
            count = self._value(suite.gpus, suite.places["gpus"], case)
            if type(count) is int and 0 <= count <= limits.GPUS:
                case.gpus = self._scope.names["gpus"] = count
            elif count is not LACKING:
                self._failed(suite.gpus, suite.places["gpus"], case, f"{count!r} is not a number of GPUs")
        if isinstance(suite.exclusive, Expression):
            case.exclusive = self._holds(suite.exclusive, suite.places["exclusive"], case)
        else:
            case.exclusive = suite.exclusive
        if case.gpus not in self._shortfalls:
            self._shortfalls[case.gpus] = shortfall(self._plan.machine, case.gpus, suite.memory_gb)
        return self._shortfalls[case.gpus]

    def _autotune(self, case: PlannedCase) -> Autotune:
        suite = self._suite
        mode: object = suite.autotune_option or suite.autotune
        if isinstance(suite.autotune, Expression):
            mode = self._value(suite.autotune, suite.places["autotune"], case)
            mode = "first" if mode is True else "off" if mode is LACKING or not mode else mode
            if mode not in AUTOTUNE_MODES:
                self._failed(suite.autotune, suite.places["autotune"], case, f"{mode!r} is not off, first or all")
            elif mode != "off":
                mode = suite.autotune_option or mode
        return next((known for known in AUTOTUNE_MODES if known == mode), "off")

    def _timeout(self, expression: Expression, case: PlannedCase) -> float | None:
        """Whether the case runs is not in doubt, whatever comes of this."""
        value = self._scope.evaluate(expression)
        if isinstance(value, RuleFailure):
            problem = None if value.is_left_open else value.message
        else:
            try:
                return None if value is LACKING else values.seconds(value)
            except ValueError as error:
                problem = str(error).removesuffix(".")
        if problem:
            self._notice_failure(expression, self._suite.places["timeout"], case, problem)
        return None

    def _ignored(self, case: PlannedCase) -> tuple[str, ...]:
        return (
            tuple(kind for rule in self._applying(self._ignores, case) for kind in rule.kinds) if self._ignores else ()
        )

    def _applying(self, rules: RuleIndex, case: PlannedCase) -> tuple[Rule, ...]:
        applying = tuple(rule for rule in rules.for_test(self._scope.names) if self._holds(rule.when, rule.place, case))
        for rule in applying:
            self._plan.covered[self._suite, rule] += 1
        return applying

    def _holds(self, expression: Expression, place: Place, case: PlannedCase) -> bool:
        value = self._value(expression, place, case)
        return value is not LACKING and bool(value)

    def _value(self, expression: Expression, place: Place, case: PlannedCase) -> object:
        value = self._scope.evaluate(expression)
        if isinstance(value, RuleFailure):
            self._failed(expression, place, case, value.message)
            return LACKING
        return value

    def _failed(self, expression: Expression, place: Place, case: PlannedCase, error: str) -> None:
        case.doubt = f"the rule at {place} cannot be evaluated"
        self._notice_failure(expression, place, case, error)

    def _notice_failure(self, expression: Expression, place: Place, case: PlannedCase, error: str) -> None:
        message = f"`{shortened(expression.text, 200)}` failed, and so did not apply: {error}."
        self._plan.notice("rule_error", place, self._suite, message, case.nodeid)
