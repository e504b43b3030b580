"""CuPy's device and runtime queries."""

from __future__ import annotations

from typing import Any

from ..device import Answers, SimulatedMachine


def adapt(cupy: Any, profile: SimulatedMachine) -> None:
    class CupyDevice(Answers):
        def __init__(self, device: int | None = None) -> None:
            gpu = profile.gpu(device)
            super().__init__(id=gpu.ordinal, compute_capability=f"{gpu.major}{gpu.minor}", mem_info=(gpu.memory,) * 2)

        def use(self) -> CupyDevice:
            profile.current = self.id
            return self

        def __enter__(self) -> CupyDevice:
            self._previous = profile.current
            return self.use()

        def __exit__(self, *error: object) -> None:
            profile.current = self._previous

    def properties(device: int) -> dict[str, object]:
        gpu = profile.gpu(device)
        return {"name": gpu.name.encode(), "major": gpu.major, "minor": gpu.minor, "totalGlobalMem": gpu.memory}

    cupy.is_available = cupy.cuda.is_available = lambda: True
    cupy.cuda.Device = cupy.cuda.device.Device = CupyDevice
    cupy.cuda.device.get_compute_capability = lambda: CupyDevice().compute_capability
    vars(cupy.cuda.runtime).update(
        getDeviceCount=lambda: len(profile.gpus),
        getDevice=lambda: profile.current,
        getDeviceProperties=properties,
        driverGetVersion=lambda: profile.cuda_number,
    )
