"""pytest's warnings, grouped over a run or a merge."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from gpurun.attempts.attempt import own
from gpurun.attempts.observations import Observations
from gpurun.audit.report import WarningGroup, WarningLimit
from gpurun.plan.model import Plan
from gpurun.plan.variants import Variant
from gpurun.worker.messages.evidence import Warnings


def of_run(plan: Plan, seen: Observations) -> tuple[list[WarningGroup], list[WarningLimit]]:
    groups, in_cases = [], Counter[Variant]()
    for case in plan.cases:
        attempts = seen.attempts.get(case.id, ())
        for turn, attempt in enumerate(own(attempts) if attempts[1:] else attempts):
            warnings = attempt.result.evidence.find(Warnings) if attempt.result else None
            for one in warnings.groups if warnings else ():
                groups.append(WarningGroup(**vars(one), suite=case.variant.suite.name, example=case.nodeid))
                # pytest would have run the case once, or as often as a plugin had it.
                in_cases[case.variant] += one.count if turn == 0 or attempt.reason == "plugin" else 0
    limits = []
    for variant, sessions in seen.sessions.items():
        suite = variant.suite.name
        groups += [WarningGroup(*key, count, suite, outside_cases=count) for key, count in sessions.warnings.items()]
    for variant, most in plan.most_warnings.items():
        outside = seen.sessions[variant].warnings.total()
        limits.append(WarningLimit(variant.suite.name, str(variant), most, in_cases[variant], outside))
    return together(groups), limits


def together(groups: Iterable[WarningGroup]) -> list[WarningGroup]:
    """Most frequent first. Every shard collects, so what is from outside the cases counts once."""
    found: dict[object, WarningGroup] = {}
    for group in groups:
        key = group.suite, group.category, group.message, group.file, group.line
        if first := found.get(key):
            first.count += group.count - min(first.outside_cases, group.outside_cases)
            first.outside_cases = max(first.outside_cases, group.outside_cases)
        else:
            found[key] = replace(group)
    return sorted(found.values(), key=lambda group: -group.count)
