"""How long cases took in an earlier run, and how much GPU memory."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gpurun.plan.model import PlannedCase


class Time(NamedTuple):
    seconds: float
    setup: float = 0.0  # of those


@dataclass(eq=False)
class Timings:
    file: str
    by_nodeid: dict[str, Time] = field(default_factory=dict)
    by_id: dict[str, dict[str, Time]] = field(default_factory=dict)  # for each architecture, if a report gave them
    peaks: dict[str, float] = field(default_factory=dict)  # GB by node id. They have no part in cutting shards

    def __bool__(self) -> bool:
        return bool(self.by_nodeid)

    @cached_property
    def digest(self) -> str:
        said = [
            sorted(self.by_nodeid.items()),
            [(name, sorted(times.items())) for name, times in sorted(self.by_id.items())],
        ]
        return hashlib.sha256(repr(said).encode()).hexdigest()[:16]

    def of(self, cases: Iterable[PlannedCase], architecture: str) -> list[Time]:
        """A new case counts as its function's median, and a new function's as that of all."""
        own, times = self.by_id.get(architecture, {}), []
        for case in cases:
            time = own.get(case.id) or self.by_nodeid.get(nodeid := self._as_recorded(case.nodeid))
            times.append(time or self._medians.get(nodeid.partition("[")[0]) or self._medians[""])
        return times

    def _as_recorded(self, nodeid: str) -> str:
        """pytest-split gives paths from pytest's rootdir, which may lie above the suite's root."""
        file, separator, rest = nodeid.partition("::")
        return self._files.get(file, file) + separator + rest

    @cached_property
    def _files(self) -> dict[str, str]:
        files = sorted({nodeid.partition("::")[0] for nodeid in self.by_nodeid})
        return {file.split("/", n)[n]: file for file in files for n in range(file.count("/") + 1)} | {
            f: f for f in files
        }

    @cached_property
    def _medians(self) -> dict[str, Time]:
        functions = defaultdict(list)
        for nodeid, time in self.by_nodeid.items():
            for name in (nodeid.partition("[")[0], ""):
                functions[name].append(time.seconds)
        return {name: Time(statistics.median(seconds)) for name, seconds in functions.items()}
