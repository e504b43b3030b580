"""numba.cuda's device queries."""

import sys
from typing import Any, NamedTuple

from ..machine import Answers, OnReading, SimulatedGpu, SimulatedMachine, answer, query

_FIGURES = {"MULTIPROCESSOR_COUNT": "multiprocessors", "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": "shared_memory_per_block"}


class _Capability(NamedTuple):
    major: int
    minor: int


class _Memory(NamedTuple):
    free: int
    total: int


def adapt(cuda: Any, machine: SimulatedMachine) -> None:
    def name(gpu: SimulatedGpu) -> Any:
        """numba's own back end gives bytes, and the package numba-cuda gives text."""
        return gpu.figure("name") if "numba_cuda" in sys.modules else gpu.figure("name").encode()

    def device(gpu: SimulatedGpu) -> Answers:
        known = {"id": gpu.ordinal, "uuid": gpu.uuid, "name": OnReading(name, gpu), **gpu.later(**_FIGURES)}
        return Answers(**known, compute_capability=_Capability(*gpu.capability), supports_float16=True, WARP_SIZE=32)

    def context(devnum: int | None = None) -> Answers:
        gpu = machine.gpu(devnum)
        return Answers(device=gpus[gpu.ordinal], get_memory_info=lambda: _Memory(*[gpu.figure("memory")] * 2))

    def select(device_id: int) -> Answers:
        machine.current = machine.gpu(device_id).ordinal
        return gpus[device_id]

    class Gpus(list[Answers]):
        current = property(query(lambda self: self[machine.current]))
        __len__ = query(list.__len__)

    cuda.gpus = gpus = Gpus(map(device, machine.gpus))
    answer(cuda, is_available=lambda: True, detect=lambda: True, list_devices=lambda: gpus)
    answer(cuda, get_current_device=lambda: gpus.current, current_context=context, select_device=select)
