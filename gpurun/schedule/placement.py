"""Which workers may run side by side, and on which of the caller's devices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from gpurun.hardware.machine import Gpu, Machine
from gpurun.plan.variants import usable

CONTEXT_GB = 1.0  # that a process needs before it has allocated anything
Taken = Mapping[Gpu, float]  # the GB that others hold


@dataclass(frozen=True)
class Need:
    jobs: int  # the most workers that it tolerates at once, itself included
    gpus: int | None = None  # None for all that are visible
    memory_gb: float | None = None

    @property
    def shares(self) -> bool:
        return (self.gpus or 1) == 1


@dataclass(eq=False)
class Lease:
    need: Need
    devices: tuple[Gpu, ...]
    company: int = 0  # the most other workers that have run beside this one


def free_gb(gpu: Gpu, taken: Taken) -> float:
    return (gpu.memory_gb or 0) - taken.get(gpu, 0)


def wanted(machine: Machine, need: Need) -> list[Gpu]:
    """The devices on which it matters whether there is room. A suite that asks for nothing may not use any."""
    if need.gpus is None:
        return list(machine.gpus[:1]) if need.memory_gb else []
    return usable(machine, need.gpus, need.memory_gb) if need.gpus else []


def with_room(machine: Machine, need: Need, taken: Taken) -> list[Gpu]:
    least = need.memory_gb or CONTEXT_GB
    return [gpu for gpu in wanted(machine, need) if (free_gb(gpu, taken) if gpu in taken else math.inf) >= least]


def has_room(machine: Machine, need: Need, taken: Taken) -> bool:
    count = len(wanted(machine, need)) if need.gpus is None else need.gpus
    return len(with_room(machine, need, taken)) >= count


class DevicePool:
    def __init__(self, machine: Machine, taken: Taken | None = None) -> None:
        self._machine, self._taken = machine, taken or {}
        self.leases: list[Lease] = []

    def has_room(self, need: Need) -> bool:
        """With none of our own workers running."""
        return not self._taken or has_room(self._machine, need, self._taken)

    def offer(self, need: Need) -> Lease | None:
        """A place for one more worker, if there is one now."""
        if any(len(self.leases) >= other.jobs for other in [need, *(lease.need for lease in self.leases)]):
            return None
        if self._machine.simulated:
            return Lease(need, self._machine.gpus[: need.gpus])
        if need.gpus is None:
            fits = self.has_room(need) and all(self._fits(gpu, need) for gpu in self._machine.gpus)
            return Lease(need, self._machine.gpus) if fits else None
        free = [gpu for gpu in with_room(self._machine, need, self._taken) if self._fits(gpu, need)]
        free.sort(key=lambda gpu: len(self._tenants(gpu)))
        return Lease(need, tuple(free[: need.gpus])) if len(free) >= need.gpus else None

    def take(self, lease: Lease) -> None:
        self.leases.append(lease)
        for other in self.leases:
            other.company = max(other.company, len(self.leases) - 1)

    def give_back(self, lease: Lease) -> None:
        self.leases.remove(lease)

    def _tenants(self, gpu: Gpu) -> list[Need]:
        return [lease.need for lease in self.leases if gpu in lease.devices]

    def _fits(self, gpu: Gpu, need: Need) -> bool:
        together = [need, *self._tenants(gpu)]
        if len(together) == 1:
            return True
        claimed = sum(one.memory_gb or 0 for one in together)
        return not gpu.exclusive and all(one.shares for one in together) and claimed <= free_gb(gpu, self._taken)
