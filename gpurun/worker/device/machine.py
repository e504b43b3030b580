"""The simulated machine, and the point past which it cannot be simulated."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import pytest

from ..messages.job import Simulate
from ..source import influences
from ..source.influences import Influence

# For what a profile does not say. Guards that read these get the answers of a recent machine.
_CUDA, _DRIVER, _HIP = "13.0", "580.0", "7.0.51831-a3e329ad8"
_NEEDS_THE_DEVICE = Influence("unsimulated", "tries to use the device")


class DeviceUse(pytest.fail.Exception):  # type: ignore[misc, name-defined]
    """No Exception, so that a suite's `except Exception` does not take it for an answer."""


def use_device(*args: object, **kwargs: object) -> NoReturn:
    influences.note(_NEEDS_THE_DEVICE)  # a bare `except` may swallow it all the same
    raise DeviceUse("the simulated device cannot be used", pytrace=False)


def query(answer: Callable[..., Any]) -> Callable[..., Any]:
    """A function that answers for the profile, and notes who asked."""

    @functools.wraps(answer)
    def answering(*args: Any, **kwargs: Any) -> Any:
        influences.note(influences.DEVICE)
        return answer(*args, **kwargs)

    return answering


def answer(owner: object, **answers: Callable[..., Any]) -> None:
    for name, function in answers.items():
        setattr(owner, name, query(function))


class Placeholder:
    """A value that needed the device. It can be passed around, and no more."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        use_device()

    __bool__ = __call__ = __eq__ = __ne__ = __getitem__ = __iter__ = __len__ = use_device
    __hash__ = object.__hash__


@dataclass(frozen=True)
class SimulatedGpu:
    ordinal: int
    uuid: str
    major: int
    minor: int
    gfx: str | None  # on AMD
    figures: Mapping[str, Any]  # its name is one
    guessed: list[str]  # those of the figures that the profile does not give

    @property
    def capability(self) -> tuple[int, int]:
        return self.major, self.minor

    @property
    def gcn_name(self) -> str:
        """An Instinct's has the features that it usually runs with. On NVIDIA, torch gives the GPU's name here."""
        return self.gfx + ":sramecc+:xnack-" * (self.major == 9) if self.gfx else str(self.figure("name"))

    def figure(self, name: str) -> Any:
        """A guess lets the library import. Only a guard that reads it is left undecided."""
        if name in self.guessed:
            how = f"reads the GPU's {name.removeprefix('nvml_').replace('_', ' ')}, which the profile does not give"
            influences.note(Influence("unsimulated", how))
        return self.figures[name]

    def later(self, **names: str) -> dict[str, "OnReading"]:
        """Figures under a library's own names for them."""
        return {theirs: OnReading(self.figure, ours) for theirs, ours in names.items()}


class SimulatedMachine:
    def __init__(self, settings: Simulate) -> None:
        machine = settings.machine
        self.cuda: str = machine.get("cuda") or _CUDA
        self.driver: str = machine.get("driver") or _DRIVER
        self.gpus = [
            SimulatedGpu(
                ordinal,
                gpu["uuid"] or f"GPU-{ordinal:08x}-0000-0000-0000-000000000000",
                figures["major"],
                figures["minor"],
                gpu.get("gfx"),
                {**figures, "name": gpu["name"]},
                guessed,
            )
            for ordinal, (gpu, (figures, guessed)) in enumerate(zip(machine["gpus"], settings.figures, strict=True))
        ]
        self.hip = _HIP if self.gpus and self.gpus[0].gfx else None  # its version, on AMD
        self.current = 0
        self.in_case = False  # during a case's set-up or its body
        self.in_body = False
        self.has_triton = False  # the project has defined a kernel
        self.compiles = False  # kernels, in a dry run
        self.allocated = False  # the current body has made tensors that only seem to be on the device

    @property
    def cuda_number(self) -> int:
        major, minor = map(int, self.cuda.split(".")[:2])
        return 1000 * major + 10 * minor

    @property
    def hip_number(self) -> int:
        major, minor, patch = map(int, _HIP.partition("-")[0].split("."))
        return 10**7 * major + 10**5 * minor + patch

    def gpu(self, ordinal: int | None = None) -> SimulatedGpu:
        ordinal = self.current if ordinal is None else ordinal
        if not 0 <= ordinal < len(self.gpus):
            raise RuntimeError(f"invalid device ordinal {ordinal}")
        return self.gpus[ordinal]


class OnReading(functools.partial[Any]):
    """An answer that is worked out as it is read, so that only a guard which reads a guess is in doubt."""


class Answers:
    """An object with the attributes that a profile knows. Reading any other needs the real device."""

    def __init__(self, **known: object) -> None:
        self._known = known

    def __getattr__(self, name: str) -> Any:
        if name not in (known := vars(self).get("_known", ())):
            return getattr(Placeholder(), name)
        return known[name]() if isinstance(known[name], OnReading) else known[name]


class GpuProperties(dict[str, Any]):
    """The same, for a library that gives them as keys too."""

    def __getitem__(self, name: str) -> Any:
        found = super().__getitem__(name) if name in self else use_device()
        return found() if isinstance(found, OnReading) else found

    def get(self, name: str, default: object = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]
