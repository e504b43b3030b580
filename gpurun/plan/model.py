"""A plan: every case, and what should happen to it on one machine."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from gpurun.hardware.machine import Machine
from gpurun.matrix.rules import Rule
from gpurun.matrix.source import Place
from gpurun.matrix.suite import Suite
from gpurun.matrix.waive_lists import Keyword
from gpurun.plan.variants import Variant
from gpurun.worker.messages.evidence import Leak
from gpurun.worker.messages.job import Autotune
from gpurun.worker.messages.results import FAILURES, Flaw, Function, Item, Uncollected

Expected = Literal["run", "skip", "either", "elsewhere", "missing"]
Extent = Literal["case", "path", "suite"]  # what a record stands for


class Waive(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    keyword: Keyword
    file: str
    line: int
    reason: str | None = None  # for TIMEOUT, the minutes
    issue: str | None = None
    until: str | None = None
    reads_machine: bool = False


class PlannedCase(msgspec.Struct, gc=False):
    id: str
    variant: Variant
    nodeid: str
    cell: dict[str, Any]
    expected: Expected
    extent: Extent = "case"
    why: str | None = None  # it is elsewhere or missing
    doubt: str | None = None  # a rule could not be evaluated for it
    rules: tuple[Rule, ...] = ()  # those that apply
    gpus: int | None = None  # None for all that are visible
    exclusive: bool = False
    function: Function | None = None
    item: Item | None = None
    uncollected: Uncollected | None = None
    ignored: tuple[str, ...] = ()  # kinds of finding
    added_by: str | None = None  # the id of the case that added it to pytest's session
    autotune: Autotune = "off"
    waive: Waive | None = None
    own_timeout: float | None = None  # from the suite's expression
    selected_by: str | None = None  # the change, under --changed-since

    @property
    def path(self) -> str:
        """Of its file or folder, absolute."""
        return self.function.path if self.function else self.uncollected.path if self.uncollected else ""

    @property
    def place(self) -> tuple[str, int | None]:
        """Of the test's `def`."""
        assert self.function
        return self.function.defined_at or (self.nodeid.partition("::")[0], self.function.line)

    @property
    def is_runnable(self) -> bool:
        return self.item is not None and self.expected not in ("elsewhere", "missing") and not self.is_waived

    @property
    def failed_to_load(self) -> bool:
        """It stands for a file or a folder whose collection failed."""
        return self.uncollected is not None and self.uncollected.result.outcome in FAILURES

    @property
    def is_waived(self) -> bool:
        """So that it is not started."""
        return self.waive is not None and self.waive.keyword == "SKIP"

    @property
    def timeout(self) -> float:
        listed = self.waive.reason if self.waive and self.waive.keyword == "TIMEOUT" else None
        return 60 * int(listed) if listed else self.own_timeout or self.variant.suite.usual_timeout

    def time_for_a_challenge(self, usual: float, *, least: float) -> float:
        """`usual` is what the case takes when nothing is changed."""
        return self.variant.suite.challenge_timeout or min(self.timeout, max(least, 3 * usual))


@dataclass
class Notice:
    """Something amiss in the matrix that is no one case's verdict."""

    suite: Suite
    message: str
    count: int = 0
    nodeid: str | None = None


@dataclass
class Plan:
    machine: Machine
    cases: list[PlannedCase] = field(default_factory=list)
    unselected: list[str] = field(default_factory=list)  # ids, of this shard
    other_shards: int = 0
    cut: str | None = None  # a checksum of which shard has which case, where timings or a sample had a part in that
    unsampled: int = 0  # of the unselected, in all shards
    sampled: int = 0
    unaffected: dict[str, float] = field(default_factory=dict)  # by any change, in all shards: seconds by id
    checksums: Counter[tuple[str, str]] = field(default_factory=Counter)  # of all shards' cases, by suite and file
    fingerprints: dict[str, dict[str, str]] = field(default_factory=dict)  # of all shards' tests, by suite and node id
    passed_over: list[PlannedCase] = field(default_factory=list)  # files that did not load, and were not asked for
    most_warnings: dict[Variant, int] = field(default_factory=dict)
    wanted_found: set[str] = field(default_factory=set)  # of the ids that were asked for
    covered: Counter[tuple[Suite, Rule]] = field(default_factory=Counter)  # cases that each rule applies to
    flaws: list[tuple[Suite, Flaw]] = field(default_factory=list)  # that belong to no case
    leaks: list[tuple[Suite, Leak]] = field(default_factory=list)  # of test files' imports
    notices: dict[tuple[str, Place], Notice] = field(default_factory=dict)

    def notice(self, kind: str, place: Place, suite: Suite, message: str, nodeid: str | None = None) -> None:
        self.notices.setdefault((kind, place), Notice(suite, message, nodeid=nodeid)).count += 1
