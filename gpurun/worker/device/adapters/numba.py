"""numba.cuda's device queries."""

from typing import Any, NamedTuple

from ..machine import Answers, SimulatedMachine, answer


class _Capability(NamedTuple):
    major: int
    minor: int


def adapt(cuda: Any, machine: SimulatedMachine) -> None:
    gpus = [
        Answers(id=gpu.ordinal, name=gpu.name, uuid=gpu.uuid, compute_capability=_Capability(*gpu.capability))
        for gpu in machine.gpus
    ]
    cuda.gpus = gpus
    answer(
        cuda,
        is_available=lambda: True,
        detect=lambda: True,
        list_devices=lambda: gpus,
        get_current_device=lambda: gpus[machine.current],
        current_context=lambda devnum=None: Answers(device=gpus[machine.gpu(devnum).ordinal]),
    )
