"""NVML's device queries."""

import os
from typing import Any, NoReturn

from ..machine import GpuProperties, SimulatedGpu, SimulatedMachine, answer, use_device

# NVML's numbers for the families, by the first architecture of each.
_FAMILIES = {(10, 0): 10, (9, 0): 9, (8, 9): 8, (8, 0): 7, (7, 5): 6, (7, 0): 5, (6, 0): 4, (5, 0): 3}


def adapt(pynvml: Any, machine: SimulatedMachine) -> None:
    def by_index(index: int) -> SimulatedGpu:
        if not 0 <= index < len(machine.gpus):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return machine.gpus[index]

    def by_uuid(uuid: str | bytes) -> SimulatedGpu:
        if found := [gpu for gpu in machine.gpus if gpu.uuid == os.fsdecode(uuid)]:
            return found[0]
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    def memory(gpu: SimulatedGpu, version: int | None = None) -> GpuProperties:
        if gpu.figure("is_integrated"):  # it shares the host's
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return GpuProperties(gpu.later(total="nvml_memory", free="memory"), used=0)

    vars(pynvml)["_nvmlGetFunctionPointer"] = use_device
    answer(
        pynvml,
        **dict.fromkeys(("nvmlInit", "nvmlInitWithFlags", "nvmlShutdown"), lambda flags=0: None),
        nvmlSystemGetDriverVersion=lambda: machine.driver,
        nvmlSystemGetCudaDriverVersion=lambda: machine.cuda_number,
        nvmlSystemGetCudaDriverVersion_v2=lambda: machine.cuda_number,
        nvmlDeviceGetCount=lambda: len(machine.gpus),
        nvmlDeviceGetHandleByIndex=by_index,
        nvmlDeviceGetHandleByUUID=by_uuid,
        nvmlDeviceGetArchitecture=lambda gpu: next(n for first, n in _FAMILIES.items() if gpu.capability >= first),
        nvmlDeviceGetIndex=lambda gpu: gpu.ordinal,
        nvmlDeviceGetName=lambda gpu: gpu.figure("name"),
        nvmlDeviceGetUUID=lambda gpu: gpu.uuid,
        nvmlDeviceGetCudaComputeCapability=lambda gpu: gpu.capability,
        nvmlDeviceGetMemoryInfo=memory,
    )


def hide(pynvml: Any) -> None:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it would still list this host's GPUs."""

    def no_library(flags: int = 0) -> NoReturn:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    answer(pynvml, nvmlInit=no_library, nvmlInitWithFlags=no_library)
