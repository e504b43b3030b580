"""NVML's device queries."""

from __future__ import annotations

from typing import Any, NoReturn

from ..device import Answers, SimulatedGpu, SimulatedMachine, use_device


def adapt(pynvml: Any, profile: SimulatedMachine) -> None:
    def by_index(index: int) -> SimulatedGpu:
        if not 0 <= index < len(profile.gpus):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return profile.gpus[index]

    vars(pynvml).update(
        dict.fromkeys(("nvmlInit", "nvmlInitWithFlags", "nvmlShutdown"), lambda flags=0: None),
        nvmlSystemGetDriverVersion=lambda: profile.driver,
        nvmlSystemGetCudaDriverVersion=lambda: profile.cuda_number,
        nvmlSystemGetCudaDriverVersion_v2=lambda: profile.cuda_number,
        nvmlDeviceGetCount=lambda: len(profile.gpus),
        nvmlDeviceGetHandleByIndex=by_index,
        nvmlDeviceGetIndex=lambda gpu: gpu.ordinal,
        nvmlDeviceGetName=lambda gpu: gpu.name,
        nvmlDeviceGetUUID=lambda gpu: gpu.uuid,
        nvmlDeviceGetCudaComputeCapability=lambda gpu: gpu.capability,
        nvmlDeviceGetMemoryInfo=lambda gpu, version=None: Answers(total=gpu.memory, free=gpu.memory, used=0),
        _nvmlGetFunctionPointer=use_device,
    )


def hide(pynvml: Any) -> None:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it would still list this host's GPUs."""

    def no_library(flags: int = 0) -> NoReturn:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    pynvml.nvmlInit = pynvml.nvmlInitWithFlags = no_library
