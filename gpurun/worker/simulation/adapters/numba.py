"""numba.cuda's device queries."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..device import Answers, SimulatedMachine


class _Capability(NamedTuple):
    major: int
    minor: int


def adapt(cuda: Any, profile: SimulatedMachine) -> None:
    gpus = [
        Answers(id=gpu.ordinal, name=gpu.name, uuid=gpu.uuid, compute_capability=_Capability(*gpu.capability))
        for gpu in profile.gpus
    ]
    cuda.is_available = cuda.detect = lambda: True
    cuda.gpus = gpus
    cuda.list_devices = lambda: gpus
    cuda.get_current_device = lambda: gpus[profile.current]
    cuda.current_context = lambda devnum=None: Answers(device=gpus[profile.gpu(devnum).ordinal])
