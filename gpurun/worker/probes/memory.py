"""The most GPU memory that a case held in torch. The allocator's figures are only read, since tests read them too."""

import contextlib
from collections.abc import Sequence
from typing import Any

import pytest

from ..messages.evidence import GpuMemory
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import Result
from ..process import torch_memory
from .probe import Probe

_MOST_CACHED = 0.5e9  # bytes that a worker with company keeps for its next case


class MemoryProbe(Probe):
    def __init__(self) -> None:
        self._devices: list[Any] = []  # their statistics, as the last case left them
        self._has_company = False

    def begin(self, job: Job, order: RunCases) -> None:
        self._devices, self._has_company = torch_memory.statistics(), job.company == "shared"

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> GpuMemory | None:
        before, self._devices = self._devices, torch_memory.statistics()
        if self._devices:
            with contextlib.suppress(Exception):  # torch may be a mock
                peak = max(map(_peak, before or [None] * len(self._devices), self._devices))
                if self._has_company and max(map(_cached, self._devices)) > _MOST_CACHED:
                    torch_memory.empty_cache()
                    self._devices = torch_memory.statistics()
                return GpuMemory(round(peak / 1e9, 2), round(max(map(_kept, self._devices)) / 1e9, 2))
        return None


def _peak(before: Any, after: Any) -> float:
    """torch's own peak may be an earlier case's. But a case cannot have held more than it began with and then took."""
    bounds = [after["reserved_bytes"]["all"]["peak"]]
    for name in ("reserved_bytes", "allocated_bytes"):
        first, last = before[name]["all"] if before else {"current": 0, "allocated": 0}, after[name]["all"]
        if (taken := last["allocated"] - first["allocated"]) >= 0:  # or else the test has reset the totals
            bounds.append(max(first["current"] + taken, last["current"]))
    return float(min(bounds))


def _cached(device: Any) -> float:
    return float(device["reserved_bytes"]["all"]["current"] - device["allocated_bytes"]["all"]["current"])


def _kept(device: Any) -> float:
    return float(device["reserved_bytes"]["all"]["current"]) - min(_cached(device), _MOST_CACHED)
