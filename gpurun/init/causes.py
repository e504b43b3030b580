"""Groups the skips that one rule is to describe."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gpurun.audit.report import Case, Guard, Report
from gpurun.init import readings, terms
from gpurun.init.readings import Reading


@dataclass
class SkipCause:
    reading: Reading
    asks_device: bool  # as a simulation has seen
    guards: list[Guard] = field(default_factory=list)
    skipped: list[Case] = field(default_factory=list)


def of(report: Report, is_plain: Callable[[str], bool]) -> list[SkipCause]:
    """Each line alone. Across a fleet, those that ask the device the same question are one.

    A skip that a simulation left undetermined is this host's own, and has no rule.
    """
    found: dict[object, SkipCause] = {}
    for guard in report.guards:
        skipped = [case for n in guard.cases if (case := report.cases[n]).verdict != "undetermined"]
        asks = all(case.skip and case.skip.asks_device for case in skipped)
        key = (guard.condition, guard.message) if asks and guard.condition else (guard.suite, guard.file, guard.line)
        for case, reading in zip(skipped, _readings(guard, skipped, is_plain), strict=True):
            cause = found.setdefault((key, reading), SkipCause(reading, asks))
            cause.guards += [] if cause.guards and cause.guards[-1] is guard else [guard]
            cause.skipped.append(case)
    return list(found.values())


def _readings(guard: Guard, skipped: list[Case], is_plain: Callable[[str], bool]) -> list[Reading]:
    """One for each case, since `needs(9)` and `needs(10)` skip at the same line."""
    term = terms.of_guard(Path(os.path.abspath(guard.file or "")), guard.line or 0, guard.condition or "")
    parameters = {name for name in skipped[0].params or () if is_plain(name)} if skipped else set()
    parameters = parameters.intersection(*(case.params or () for case in skipped))
    known: dict[str, Reading] = {}
    found = []
    for case in skipped:
        seen = (case.skip and case.skip.values) or {}
        values = {text: value for text, value in seen.items() if text not in parameters}
        if (key := repr(values)) not in known:
            known[key] = readings.read(term, parameters, values)
        found.append(known[key])
    return found
