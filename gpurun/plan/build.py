"""Makes the plan for one machine."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from gpurun.base.words import listed, shortened
from gpurun.hardware.machine import Machine
from gpurun.matrix.axes import identity
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.suite import Suite
from gpurun.plan import jobs, mistakes, samples, shards, waives
from gpurun.plan.expectations import Expectations, admit
from gpurun.plan.model import Expected, Plan, PlannedCase
from gpurun.plan.selection import Selection, Shard
from gpurun.plan.timings import Timings
from gpurun.plan.variants import Collected, Variant, shortfall
from gpurun.worker.messages.results import Found


def build(
    variants: Mapping[Suite, Sequence[Variant]],
    collections: Mapping[Variant, Collected],
    machine: Machine,
    selection: Selection,
    narrow: Callable[[Plan, Mapping[Variant, Collected], Selection], Timings] | None = None,
) -> Plan:
    """`variants` has every suite of the matrices, selected or not. `narrow` is --changed-since."""
    shard, timings = selection.shard, selection.timings
    if not (selection.sample or narrow or (shard and timings)):
        return _build(variants, collections, machine, selection)
    plan = _build(variants, collections, machine, replace(selection, shard=None))
    if selection.sample:
        samples.thin_out(plan, selection.sample)
    if narrow:
        recorded = narrow(plan, collections, selection)
        timings = timings or recorded
    if shard:
        shards.keep_share(plan, shard, timings)
    return plan


def _build(
    variants: Mapping[Suite, Sequence[Variant]],
    collections: Mapping[Variant, Collected],
    machine: Machine,
    selection: Selection,
) -> Plan:
    plan = Plan(machine)
    vocabularies = {s: mistakes.vocabulary(s, [collections.get(v) for v in variants[s]]) for s in variants}
    for known in vocabularies.values():
        known.whole &= not selection.pytest_args
    mistakes.check_names(vocabularies)
    for suite in filter(selection.includes, variants):
        if not suite.is_meant_for(machine.architecture):
            meant_for = listed(target.label for target in suite.architectures)
            admit(plan, selection, _whole(Variant(suite, {}), "elsewhere", f"is meant for {meant_for}"))
            continue
        if machine.simulated:
            jobs.on(machine, suite)  # so that a mistake shows before it reaches that machine
        selected = [variant for variant in variants[suite] if selection.admits(variant.cell)]
        for variant in (variant for variant in selected if variant.is_collected_on(machine)):
            Expectations(plan, selection, variant, collections[variant]).add_all()
            mistakes.check_calls(plan, variant, collections[variant])
            if (most := collections[variant].facts.most_warnings) is not None:
                plan.most_warnings[variant] = most
        for count in dict.fromkeys(v.axis_gpus for v in selected if not v.is_collected_on(machine)):
            too_many = Variant(suite, {"gpus": count})
            admit(plan, selection, _whole(too_many, "elsewhere", shortfall(machine, count, None)))
        if vocabularies[suite].whole:
            _add_unseen_values(plan, selection, variants[suite], collections)
    _settle_passed_over(plan, selection)
    whole = {s for s, known in vocabularies.items() if known.whole and s.is_meant_for(machine.architecture)}
    _notice_rules(plan, list(variants), selection, whole)
    waives.notice_idle_lines(plan, {s: variants[s] for s in filter(selection.includes, variants)}, collections)
    return plan


def add_late(plan: Plan, creator: PlannedCase, found: Found, collected: Collected) -> list[PlannedCase]:
    """Cases that one added as it ran. They belong to its shard, and nobody could have selected them beforehand."""
    late = Plan(plan.machine, unselected=plan.unselected, covered=plan.covered, notices=plan.notices)
    Expectations(late, Selection(), creator.variant, collected).add_found(found)
    known = {case.id for case in plan.cases if case.added_by}  # another worker or rank may have added the same
    added = [case for case in late.cases if case.id not in known]
    for case in added:
        case.added_by = creator.added_by or creator.id
    plan.cases += added
    return added


def _settle_passed_over(plan: Plan, selection: Selection) -> None:
    """A case that was asked for and is not there may be in a file that no longer loads."""
    if selection.wanted and selection.wanted.ids - plan.wanted_found:
        plan.cases[:0] = plan.passed_over
    else:
        plan.unselected += [case.id for case in plan.passed_over]


def outline(suites: Iterable[Suite], machine: Machine, shard: Shard | None) -> Plan:
    variants = [Variant(suite, {}) for suite in suites if suite.is_meant_for(machine.architecture)]
    return Plan(machine, [_whole(variant, "run", None, key=str(shard or "")) for variant in variants])


def _whole(variant: Variant, expected: Expected, why: str | None, key: str = "") -> PlannedCase:
    nodeid = " ".join(variant.suite.tests)
    return PlannedCase(variant.case_id(key), variant, nodeid, variant.cell, expected, "suite", why)


def _add_unseen_values(
    plan: Plan, selection: Selection, variants: Sequence[Variant], collections: Mapping[Variant, Collected]
) -> None:
    """With `complete = false`, a value need only occur somewhere in the suite."""
    suite = variants[0].suite
    for axis in (axis for axis in suite.parameter_axes if not axis.complete):
        items = (item for variant in variants for found in collections[variant].found for item in found.items)
        seen = {identity(item.params[axis.target]) for item in items if axis.target in item.params}
        expectations = Expectations(plan, selection, variants[0], collections[variants[0]])
        for value in (value for value in axis.values if seen and identity(value) not in seen):
            why = "no test of the suite has this value"
            expectations.add_absent(suite.tests[0], {axis.name: value}, why, selected=not selection.is_by_pytest)


def _notice_rules(plan: Plan, suites: Sequence[Suite], selection: Selection, whole: set[Suite]) -> None:
    narrowed = selection.is_by_pytest or selection.axes
    held_back = {case.variant.suite for case in plan.cases if case.expected == "elsewhere"}
    for rule in dict.fromkeys(rule for suite in filter(selection.includes, suites) for rule in suite.rules):
        holders = [suite for suite in suites if rule in suite.rules]
        if rule.expired(datetime.date.today()):
            since = "its cases run again" if rule.kind is RuleKind.WAIVE else "allows no skip any more"
            message = f"It lapsed on {rule.until}, and {since}."
            plan.notice(
                "expired_rule", rule.place, holders[0], f"{message} See {rule.issue}." if rule.issue else message
            )
        # A rule about other machines is rightly idle on this one.
        judged = not (narrowed or rule.when.reads.machine) and set(holders) <= whole - held_back
        judged &= not (rule.kind is RuleKind.WAIVE and rule.expired(datetime.date.today()))
        judged &= not (rule.kind is RuleKind.IGNORE and (rule.is_unconditional or "unlisted_file" in rule.kinds))
        idle = not any(plan.covered[suite, rule] for suite in holders)
        if judged and idle and ("rule_error", rule.place) not in plan.notices:
            plan.notice("unused_rule", rule.place, holders[0], f"No case fits `{shortened(rule.when.text, 200)}`.")
