"""The GPU query. It goes through NVML, so it never creates a CUDA context."""

import os
from collections.abc import Callable, Iterator
from typing import TypeVar

import pynvml

from gpurun.base.errors import IncompleteError
from gpurun.hardware.machine import Gpu, Machine
from gpurun.hardware.visibility import Card, visible

T = TypeVar("T")
_NO_GPU = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
_UNKNOWN = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)


def query() -> Machine:
    """No library or no driver is a machine without a GPU. Any other failure is never taken for one."""
    try:
        if not _initialise():
            return Machine.of()
        try:
            return _describe()
        finally:
            pynvml.nvmlShutdown()
    except Exception as error:  # not all of pynvml's errors are NVMLError
        raise IncompleteError(
            f"The GPU query failed: {error} ({type(error).__name__}). Check that nvidia-smi works here."
        ) from None


def _initialise() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value in _NO_GPU:
            return False
        raise
    return True


def _describe() -> Machine:
    cards = [_card(index) for index in range(pynvml.nvmlDeviceGetCount())]
    cuda = _optional(pynvml.nvmlSystemGetCudaDriverVersion)
    return Machine.of(
        *visible(cards, os.environ),
        driver=pynvml.nvmlSystemGetDriverVersion(),
        cuda=f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
    )


def _card(index: int) -> Card:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)

    def describe(device: object, mig: bool) -> Gpu:
        memory = _optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(device).total)
        uuid, name = pynvml.nvmlDeviceGetUUID(device), pynvml.nvmlDeviceGetName(device)
        return Gpu(index, uuid, name, major * 10 + minor, round(memory / 1e9, 1) if memory else None, mig)

    if _optional(lambda: pynvml.nvmlDeviceGetMigMode(handle)[0]) != pynvml.NVML_DEVICE_MIG_ENABLE:
        return Card(describe(handle, mig=False))
    return Card(describe(handle, mig=False), tuple(describe(one, mig=True) for one in _instances(handle)))


def _instances(handle: object) -> Iterator[object]:
    for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
        except pynvml.NVMLError as error:
            if error.value not in (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION):
                raise


def _optional(ask: Callable[[], T]) -> T | None:
    try:
        return ask()
    except pynvml.NVMLError as error:
        if error.value in _UNKNOWN:
            return None
        raise
