"""Cuts a whole plan into shards that are even in time. The cut follows from the cases and the timings alone."""

import hashlib
import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.selection import Shard
from gpurun.plan.timings import Time, Timings

_LEAST_SECONDS = 0.001  # so that cases which take no time are spread too
_LARGEST_PIECES = (math.inf, 1, 1 / 2, 1 / 4, 1 / 16, 0)  # to try for a group, as shares of an even shard
_WORTH_PARTING = 0.98


@dataclass(eq=False)
class _Group:
    """Cases that are best in one shard. Each shard that has any of them pays for the set-up."""

    seconds: dict[str, float] = field(default_factory=dict)  # by id
    setup: float = 0.0

    def pieces(self, most: float) -> Iterator[tuple[float, list[str]]]:
        ids, total = list[str](), 0.0
        for id, seconds in self.seconds.items():
            if ids and self.setup + total + seconds > most:
                yield total, ids
                ids, total = [], 0.0
            ids.append(id)
            total += seconds
        yield total, ids


def keep_share(plan: Plan, shard: Shard, timings: Timings | None) -> None:
    """Leaves the plan with one shard's cases."""
    cases = sorted((case for case in plan.cases if case.item), key=lambda case: (case.nodeid, case.id))
    numbers = cut(cases, timings.of(cases, plan.machine.label), shard.of) if timings else {}
    plan.cut = hashlib.sha256(repr([(case.id, numbers.get(case.id)) for case in cases]).encode()).hexdigest()[:16]

    def is_ours(case: PlannedCase) -> bool:
        # A file that fails to load may hold cases of every shard.
        return numbers[case.id] == shard.number if case.id in numbers else case.failed_to_load or shard.holds(case.id)

    everything = len(plan.cases) + len(plan.unselected)
    plan.cases, plan.unselected = list(filter(is_ours, plan.cases)), list(filter(shard.holds, plan.unselected))
    plan.other_shards = everything - len(plan.cases) - len(plan.unselected)


def cut(cases: list[PlannedCase], times: list[Time], shards: int) -> dict[str, int]:
    """Each case's shard, by id. Groups are parted only as far as that shortens the longest shard."""
    groups = _groups(cases, times)
    even = sum(group.setup + sum(group.seconds.values()) for group in groups) / shards
    best, numbers = math.inf, dict[str, int]()
    for share in _LARGEST_PIECES:
        longest, its_numbers = _pack(groups, share * even, shards)
        if longest < _WORTH_PARTING * best:
            best, numbers = longest, its_numbers
        if _WORTH_PARTING * best <= even or len(groups) == len(cases):
            break
    return numbers


def _groups(cases: list[PlannedCase], times: list[Time]) -> list[_Group]:
    groups: dict[object, _Group] = defaultdict(_Group)
    for case, time in zip(cases, times, strict=True):
        assert case.item
        # Runners of one pool may differ, so only a waive that holds on all of them may change the cut.
        time = Time(0) if case.is_waived and case.waive and not case.waive.reads_machine else time
        shared = (case.item.bound,) if case.item.bound else case.item.fixtures
        group = groups[(case.variant, shared) if shared else case.id]
        group.seconds[case.id] = max(time.seconds - time.setup, _LEAST_SECONDS)
        group.setup = max(group.setup, time.setup)
    return list(groups.values())


def _pack(groups: list[_Group], most: float, shards: int) -> tuple[float, dict[str, int]]:
    """The longest piece first, each into the shard that is then the shortest."""
    pieces = [(seconds, ids, group) for group in groups for seconds, ids in group.pieces(most)]
    pieces.sort(key=lambda piece: -piece[0] - piece[2].setup)
    loads, numbers = [(0.0, number) for number in range(1, shards + 1)], dict[str, int]()
    set_up: set[tuple[int, _Group]] = set()
    for seconds, ids, group in pieces:
        load, number = loads[0]
        heapq.heapreplace(loads, (load + seconds + (0 if (number, group) in set_up else group.setup), number))
        set_up.add((number, group))
        numbers.update(dict.fromkeys(ids, number))
    return max(loads)[0], numbers
