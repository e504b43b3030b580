"""A machine, as the tests will see it."""

import re

import msgspec

from gpurun.base.words import counted
from gpurun.hardware import products
from gpurun.hardware.architectures import CPU, Architecture


class Gpu(msgspec.Struct, frozen=True, omit_defaults=True):
    index: int  # NVML's absolute number, or that of ROCm's runtime, and never CUDA's ordinal
    uuid: str | None
    name: str
    sm: int  # 0 unless it is NVIDIA's
    memory_gb: float | None  # decimal; unknown is never zero
    mig: bool = False
    exclusive: bool = False  # it takes one process at a time
    known_as: str | None = None  # to CUDA, where that does not count GPUs as NVML does
    gfx: str | None = None  # AMD's name for its architecture

    @classmethod
    def imagined(cls, index: int, name: str, architecture: Architecture, memory_gb: float | None = None) -> "Gpu":
        gfx = architecture.name if architecture.vendor == "amd" else None
        return cls(index, None, name, architecture.sm, memory_gb, gfx=gfx)

    @property
    def architecture(self) -> Architecture:
        return Architecture.named(self.gfx) if self.gfx else Architecture.of(self.sm)

    @property
    def title(self) -> str:
        """One that a profile only names is called as in that profile."""
        product = None if self.uuid else products.named_in(self.name)
        return product.title if product else self.name

    @property
    def selector(self) -> str:
        """Its entry in CUDA_VISIBLE_DEVICES, under PCI_BUS_ID order. Some libraries break on UUIDs."""
        return self.known_as or (self.uuid if self.mig and self.uuid else str(self.index))


class Machine(msgspec.Struct, frozen=True, rename={"label": "architecture"}):
    label: str  # its architecture's name
    simulated: bool
    gpus: tuple[Gpu, ...]  # the visible ones, in visible order
    driver: str | None = None
    cuda: str | None = None

    @classmethod
    def of(cls, *gpus: Gpu, driver: str | None = None, cuda: str | None = None, simulated: bool = False) -> "Machine":
        return cls((gpus[0].architecture if gpus else CPU).name, simulated, gpus, driver, cuda)

    @property
    def architecture(self) -> Architecture:
        return self.gpus[0].architecture if self.gpus else CPU

    @property
    def product(self) -> str:
        """As in `H100`. A profile that names only an architecture has that."""
        return re.sub("^(NVIDIA|AMD( Instinct)?) ", "", self.gpus[0].title) if self.gpus else self.label

    @property
    def title(self) -> str:
        """As in `sm_90 (8 × NVIDIA H100)`."""
        names = [gpu.title for gpu in self.gpus]
        cards = [f"{names.count(n)} × {n}" if names.count(n) > 1 else n for n in dict.fromkeys(names)]
        if set(names) == {self.label}:
            cards = [counted(len(names), "GPU")]
        return f"{self.architecture} ({', '.join(cards) or 'no GPU'}{', simulated' if self.simulated else ''})"


class Survey(msgspec.Struct, frozen=True):
    """A machine, with what holds of it only at the moment."""

    machine: Machine
    taken: dict[Gpu, float] = {}  # the GB that other processes keep from us
    notes: list[str] = []
    fault: str | None = None  # a visible GPU does not answer, and is not among the machine's
