"""NVML's device queries."""

from typing import Any, NoReturn

from ..machine import GpuProperties, SimulatedGpu, SimulatedMachine, answer, use_device

_MEMORY = {"total": "memory", "free": "memory"}


def adapt(pynvml: Any, machine: SimulatedMachine) -> None:
    def by_index(index: int) -> SimulatedGpu:
        if not 0 <= index < len(machine.gpus):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return machine.gpus[index]

    vars(pynvml)["_nvmlGetFunctionPointer"] = use_device
    answer(
        pynvml,
        **dict.fromkeys(("nvmlInit", "nvmlInitWithFlags", "nvmlShutdown"), lambda flags=0: None),
        nvmlSystemGetDriverVersion=lambda: machine.driver,
        nvmlSystemGetCudaDriverVersion=lambda: machine.cuda_number,
        nvmlSystemGetCudaDriverVersion_v2=lambda: machine.cuda_number,
        nvmlDeviceGetCount=lambda: len(machine.gpus),
        nvmlDeviceGetHandleByIndex=by_index,
        nvmlDeviceGetIndex=lambda gpu: gpu.ordinal,
        nvmlDeviceGetName=lambda gpu: gpu.name,
        nvmlDeviceGetUUID=lambda gpu: gpu.uuid,
        nvmlDeviceGetCudaComputeCapability=lambda gpu: gpu.capability,
        nvmlDeviceGetMemoryInfo=lambda gpu, version=None: GpuProperties(gpu, _MEMORY, used=0),
    )


def hide(pynvml: Any) -> None:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it would still list this host's GPUs."""

    def no_library(flags: int = 0) -> NoReturn:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    pynvml.nvmlInit = pynvml.nvmlInitWithFlags = no_library
