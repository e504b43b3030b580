"""Mistakes in a matrix that show only once its tests are collected."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpurun.base.errors import suggest
from gpurun.matrix.axes import Axis
from gpurun.matrix.expression import BUILT_IN_NAMES, Expression
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.suite import Suite
from gpurun.plan.model import Plan
from gpurun.plan.variants import Collected, Variant


@dataclass
class Vocabulary:
    params: set[str] = field(default_factory=set)
    axes: set[str] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)
    whole: bool = True  # or the word that is sought may be in what was not collected

    def learn(self, other: "Vocabulary") -> None:
        self.params |= other.params
        self.axes |= other.axes
        self.constants |= other.constants
        self.whole &= other.whole


def vocabulary(suite: Suite, collections: Sequence[Collected | None]) -> Vocabulary:
    known = Vocabulary(axes={axis.name for axis in suite.axes}, whole=None not in collections)
    for collected in filter(None, collections):
        known.whole &= not collected.uncollected and len(collected.facts.entries) == len(suite.tests)
        known.constants.update(name for module in collected.facts.constants.values() for name in module)
        for item in (item for found in collected.found for item in found.items):
            known.params.update(item.params)
            known.whole &= not item.empty
    return known


def check_names(vocabularies: Mapping[Suite, Vocabulary]) -> None:
    """What several suites inherit from the top of their file need make sense in only one of them."""
    pooled: dict[object, Vocabulary] = defaultdict(Vocabulary)
    for suite, known in vocabularies.items():
        for place in [place for _, place in suite.expressions] + [axis.place for axis in suite.axes]:
            pooled[place].learn(known)
    for suite in vocabularies:
        for axis in suite.parameter_axes:
            if problem := _about_axis(axis, pooled[axis.place]):
                raise axis.place.error(problem)
        for expression, place in suite.expressions:
            if problem := _about_expression(expression, pooled[place]):
                raise place.error(problem)


def _about_axis(axis: Axis, known: Vocabulary) -> str | None:
    if known.whole and axis.target not in known.params:
        return f"no test is parametrized by {axis.target!r}, or takes it. {suggest(axis.target, known.params)}"
    return None


def _about_expression(expression: Expression, known: Vocabulary) -> str | None:
    reads = expression.reads
    if not known.whole:
        return None
    for name in sorted(reads.names - known.params - known.axes):
        hint = suggest(name, known.params | known.axes | BUILT_IN_NAMES)
        return f"no case has a parameter or axis {name!r}. {hint} Text needs quotes."
    for name in sorted(set(filter(None, reads.params)) - known.params):
        return f"no case has a parameter {name!r}. {suggest(name, known.params)}"
    for name in sorted(reads.constants - known.constants):
        return f"no test module has a constant {name!r}. {suggest(name, known.constants)}"
    return None


def check_calls(plan: Plan, variant: Variant, collected: Collected) -> None:
    """A module that cannot be imported here matters only if the rule applies here."""
    facts = collected.facts
    for rule in (rule for rule in variant.suite.rules if rule.kind is RuleKind.CALLS):
        for target in rule.required + rule.forbidden:
            problem = facts.not_functions.get(target)
            if target in facts.unimportable and any(
                rule in case.rules and case.item and case.expected == "run" for case in plan.cases
            ):
                problem = facts.unimportable[target]
            if problem:
                raise rule.place.error(f"{target!r} cannot be watched: {problem}")
