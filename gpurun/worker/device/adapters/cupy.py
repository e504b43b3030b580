"""CuPy's device and runtime queries."""

from typing import Any

from ..machine import Answers, GpuProperties, OnReading, SimulatedMachine, answer, query, use_device

_FIGURES = {
    "totalGlobalMem": "memory",
    "multiProcessorCount": "multiprocessors",
    "sharedMemPerBlockOptin": "shared_memory_per_block",
    "sharedMemPerMultiprocessor": "shared_memory_per_multiprocessor",
    "l2CacheSize": "l2_cache",
    "integrated": "is_integrated",
    "warpSize": "warp_size",
}
_ATTRIBUTES = {
    "MultiProcessorCount": "multiprocessors",
    "MaxSharedMemoryPerBlockOptin": "shared_memory_per_block",
    "Integrated": "is_integrated",
    "WarpSize": "warp_size",
}


def adapt(cupy: Any, machine: SimulatedMachine) -> None:
    def memory(device: int | None = None) -> tuple[int, ...]:
        return (machine.gpu(device).figure("memory"),) * 2

    class CupyDevice(Answers):
        def __init__(self, device: Any = None) -> None:
            gpu = query(machine.gpu)(None if device is None else int(device))
            super().__init__(
                id=gpu.ordinal,
                compute_capability=f"{gpu.major}{gpu.minor}",
                mem_info=OnReading(memory, gpu.ordinal),
                attributes=GpuProperties(gpu.later(**_ATTRIBUTES)),
                synchronize=lambda: None,
            )

        def __int__(self) -> int:
            return int(self.id)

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
        name = OnReading(lambda: gpu.figure("name").encode())
        return GpuProperties(gpu.later(**_FIGURES), name=name, major=gpu.major, minor=gpu.minor)

    cupy.cuda.runtime.is_hip = bool(machine.hip)
    version = machine.hip_number if machine.hip else machine.cuda_number
    for owner in (cupy, cupy.cuda):
        answer(owner, is_available=lambda: True)
    cupy.cuda.Device = cupy.cuda.device.Device = CupyDevice
    answer(cupy.cuda.device, get_compute_capability=lambda: CupyDevice().compute_capability)
    answer(cupy.cuda, get_device_id=lambda: machine.current)
    answer(
        cupy.cuda.runtime,
        getDeviceCount=lambda: len(machine.gpus),
        getDevice=lambda: machine.current,
        getDeviceProperties=properties,
        setDevice=lambda device: CupyDevice(device).use() and None,
        memGetInfo=memory,
        deviceGetAttribute=use_device,
        driverGetVersion=lambda: version,
        runtimeGetVersion=lambda: version,
    )
