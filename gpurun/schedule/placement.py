"""Which workers may run side by side, and on which of the caller's devices."""

from dataclasses import dataclass

from gpurun.hardware.machine import Gpu, Machine
from gpurun.plan.variants import usable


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
    crowded: bool = False  # other workers have run beside this one


class DevicePool:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.leases: list[Lease] = []

    def offer(self, need: Need) -> Lease | None:
        """A place for one more worker, if there is one now."""
        if any(len(self.leases) >= other.jobs for other in [need, *(lease.need for lease in self.leases)]):
            return None
        if self._machine.simulated:
            return Lease(need, self._machine.gpus[: need.gpus])
        if need.gpus is None:
            fits = all(self._fits(gpu, need) for gpu in self._machine.gpus)
            return Lease(need, self._machine.gpus) if fits else None
        free = [gpu for gpu in usable(self._machine, need.gpus, need.memory_gb) if self._fits(gpu, need)]
        free.sort(key=lambda gpu: len(self._tenants(gpu)))
        return Lease(need, tuple(free[: need.gpus])) if len(free) >= need.gpus else None

    def take(self, lease: Lease) -> None:
        self.leases.append(lease)
        for other in self.leases:
            other.crowded |= len(self.leases) > 1

    def give_back(self, lease: Lease) -> None:
        self.leases.remove(lease)

    def _tenants(self, gpu: Gpu) -> list[Need]:
        return [lease.need for lease in self.leases if gpu in lease.devices]

    def _fits(self, gpu: Gpu, need: Need) -> bool:
        together = [need, *self._tenants(gpu)]
        claimed = sum(one.memory_gb or 0 for one in together)
        return len(together) == 1 or (all(one.shares for one in together) and claimed <= (gpu.memory_gb or 0))
