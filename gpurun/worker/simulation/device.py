"""The simulated machine, and the point past which it cannot be simulated."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import pytest

# For what a profile does not say. Guards that read these get the answers of a recent, large machine.
_CUDA, _DRIVER, _MEMORY_GB = "13.0", "580.0", 80


class DeviceUse(pytest.fail.Exception):  # type: ignore[misc, name-defined]
    """No Exception, so that a suite's `except Exception` does not take it for an answer."""


def use_device(*args: object, **kwargs: object) -> NoReturn:
    raise DeviceUse("the simulated device cannot be used", pytrace=False)


class Placeholder:
    """The value of a fixture that needed the device. It can be passed around, and no more."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        use_device()

    __bool__ = __call__ = __eq__ = __ne__ = __getitem__ = __iter__ = __len__ = use_device
    __hash__ = object.__hash__


@dataclass(frozen=True)
class SimulatedGpu:
    ordinal: int
    name: str
    uuid: str
    major: int
    minor: int
    memory: int  # bytes

    @property
    def capability(self) -> tuple[int, int]:
        return self.major, self.minor


class SimulatedMachine:
    def __init__(self, machine: dict[str, Any]) -> None:
        self.cuda: str = machine.get("cuda") or _CUDA
        self.driver: str = machine.get("driver") or _DRIVER
        self.gpus = [
            SimulatedGpu(
                ordinal,
                gpu["name"],
                gpu["uuid"] or f"GPU-{ordinal:08x}-0000-0000-0000-000000000000",
                gpu["sm"] // 10,
                gpu["sm"] % 10,
                int((gpu["memory_gb"] or _MEMORY_GB) * 1e9),
            )
            for ordinal, gpu in enumerate(machine["gpus"])
        ]
        self.current = 0
        self.in_body = False  # before then, allocations are let through as far as possible

    @property
    def cuda_number(self) -> int:
        major, minor = map(int, self.cuda.split(".")[:2])
        return 1000 * major + 10 * minor

    def gpu(self, ordinal: int | None = None) -> SimulatedGpu:
        ordinal = self.current if ordinal is None else ordinal
        if not 0 <= ordinal < len(self.gpus):
            raise RuntimeError(f"invalid device ordinal {ordinal}")
        return self.gpus[ordinal]


class Answers:
    """An object with the attributes that a profile knows. Reading any other needs the real device."""

    def __init__(self, **known: object) -> None:
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        return getattr(Placeholder(), name)
