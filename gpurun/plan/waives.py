"""Cases that are known to be broken, by a [[waive]] rule or a line of a list."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpurun.base.errors import InputError
from gpurun.base.words import counted, shortened
from gpurun.hardware import profiles
from gpurun.hardware.machine import Machine
from gpurun.matrix.rules import Rule
from gpurun.matrix.suite import Suite
from gpurun.matrix.waive_lists import ListedWaive
from gpurun.plan.model import Plan, PlannedCase, Waive
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.messages.evidence import NO_CHALLENGE, GuardTrace, XfailMark
from gpurun.worker.messages.results import Result
from gpurun.worker.messages.tagged import ByType

_STRONGEST_FIRST = ("SKIP", "XFAIL", "TIMEOUT", "UNSTABLE")


class WaiveList:
    """The lines of a suite's lists that hold on one machine."""

    def __init__(self, suite: Suite, machine: Machine) -> None:
        self._by_id: dict[str, Waive] = {}
        for line in sorted(suite.waives, key=lambda line: _STRONGEST_FIRST.index(line.keyword)):
            if line.id not in self._by_id and _holds_on(line.platform, machine):
                self._by_id[line.id] = Waive(
                    line.keyword,
                    suite.path_of(line.place.file),
                    line.place.line,
                    line.reason,
                    line.issue,
                    None,
                    bool(line.platform),
                )
        self._of_function = functools.cache(self._of_holders)

    def find(self, nodeid: str) -> Waive | None:
        if not self._by_id:
            return None
        own, wider = self._by_id.get(nodeid), self._of_function(nodeid.partition("[")[0])
        return min(own, wider, key=_strength) if own and wider else own or wider

    def _of_holders(self, function: str) -> Waive | None:
        return min(filter(None, map(self._by_id.get, _with_holders(function))), key=_strength, default=None)


def _strength(waive: Waive) -> int:
    return _STRONGEST_FIRST.index(waive.keyword)


def _with_holders(nodeid: str) -> Iterator[str]:
    """An id without parameters, and those of the class, the file and the folders that it lies in."""
    while nodeid.strip("/"):
        yield nodeid
        nodeid = nodeid.rpartition("::" if "::" in nodeid else "/")[0]


@functools.cache
def _holds_on(platform: str | None, machine: Machine) -> bool | None:
    """None for a platform that is unknown."""
    try:
        return platform is None or profiles.named(platform).is_met_by(machine, as_waived=True)
    except InputError:
        return None


@functools.cache
def of_rule(rule: Rule, suite: Suite) -> Waive:
    until = rule.until.isoformat() if rule.until else None
    return Waive(
        "SKIP", suite.path_of(rule.place.file), rule.place.line, rule.reason, rule.issue, until, rule.when.reads.machine
    )


def result_without_running(case: PlannedCase) -> Result | None:
    """The waive stands as the case's guard."""
    if not case.is_waived or not (waive := case.waive):
        return case.uncollected.result if case.uncollected else None
    guard = GuardTrace(waive.reason or "waived", "waive", waive.file, waive.file, waive.line)
    if not case.item or "no_challenge" in case.item.marks:
        guard.unliftable = NO_CHALLENGE if case.item else "its file cannot be collected"
    return Result("skipped", evidence=ByType.of(guard))


def under_xfail(case: PlannedCase, result: Result) -> Result:
    """As under pytest's mark, which does not excuse a crash or a hang either."""
    waive = case.waive
    if not waive or waive.keyword != "XFAIL" or result.outcome not in ("passed", "failed", "error"):
        return result
    evidence = ByType.of(*result.evidence.values(), XfailMark(waive.reason or "waived", waive.file, waive.line))
    return replace(result, outcome="xpassed" if result.outcome == "passed" else "xfailed", evidence=evidence)


def notice_idle_lines(
    plan: Plan, variants: Mapping[Suite, Sequence[Variant]], collections: Mapping[Variant, Collected]
) -> None:
    holders: dict[ListedWaive, list[Suite]] = defaultdict(list)
    for suite in variants:
        for line in suite.waives:
            holders[line].append(suite)
    known = {
        suite: _KnownIds(suite, [collections.get(v) for v in variants[suite]]) for suite in variants if suite.waives
    }
    unknown: dict[str | None, list[ListedWaive]] = defaultdict(list)
    for line, suites in holders.items():
        holds = _holds_on(line.platform, plan.machine)
        if holds is None:
            unknown[line.platform].append(line)
        elif not any(line.id in known[suite].ids for suite in suites):
            file = line.id.partition("::")[0]
            if (holds and any(file in known[suite].whole_files for suite in suites)) or all(
                known[s].lacks(file) for s in suites
            ):
                plan.notice(
                    "unused_rule",
                    line.place,
                    suites[0],
                    f"No case is `{shortened(line.id, 200)}`. Delete the line, or correct its id.",
                )
    for platform, lines in unknown.items():
        message = f"The platform {platform!r} is unknown, so its {counted(len(lines), 'line')} can waive nothing."
        message += " Name a GPU as --require does."
        plan.notice("unused_rule", lines[0].place, holders[lines[0]][0], message)


class _KnownIds:
    """Every id of a suite that a line could give."""

    def __init__(self, suite: Suite, collections: Sequence[Collected | None]) -> None:
        present = list(filter(None, collections))
        found = [one for collected in present for one in collected.found]
        unopened = {record.nodeid for collected in present for record in collected.uncollected}
        self.ids = {item.nodeid or item.key for one in found for item in one.items}
        self.ids.update(
            id for nodeid in {one.function.nodeid for one in found} | unopened for id in _with_holders(nodeid)
        )
        in_part = {entry.partition("::")[0] for entry in (*unopened, *(one for one in suite.tests if "::" in one))}
        files = {suite.path_of(path) for collected in present for path in collected.facts.files}
        self.whole_files = files - in_part if None not in collections else set()  # of which all cases are known
        self.lacks = functools.cache(lambda file: file not in self.ids and not os.path.exists(suite.root / file))
