"""CuPy's device and runtime queries."""

from typing import Any

from ..machine import Answers, GpuProperties, SimulatedMachine, answer, query

_FIGURES = {
    "totalGlobalMem": "memory",
    "multiProcessorCount": "multiprocessors",
    "sharedMemPerBlockOptin": "shared_memory_per_block",
    "sharedMemPerMultiprocessor": "shared_memory_per_multiprocessor",
}


def adapt(cupy: Any, machine: SimulatedMachine) -> None:
    class CupyDevice(Answers):
        def __init__(self, device: int | None = None) -> None:
            gpu = query(machine.gpu)(device)
            super().__init__(
                id=gpu.ordinal, compute_capability=f"{gpu.major}{gpu.minor}", mem_info=(gpu.figures["memory"],) * 2
            )

        def use(self) -> "CupyDevice":
            machine.current = self.id
            return self

        def __enter__(self) -> "CupyDevice":
            self._previous = machine.current
            return self.use()

        def __exit__(self, *error: object) -> None:
            machine.current = self._previous

    def properties(device: int) -> GpuProperties:
        gpu = machine.gpu(device)
        return GpuProperties(gpu, _FIGURES, name=gpu.name.encode(), major=gpu.major, minor=gpu.minor, warpSize=32)

    for owner in (cupy, cupy.cuda):
        answer(owner, is_available=lambda: True)
    cupy.cuda.Device = cupy.cuda.device.Device = CupyDevice
    answer(cupy.cuda.device, get_compute_capability=lambda: CupyDevice().compute_capability)
    answer(
        cupy.cuda.runtime,
        getDeviceCount=lambda: len(machine.gpus),
        getDevice=lambda: machine.current,
        getDeviceProperties=properties,
        driverGetVersion=lambda: machine.cuda_number,
    )
