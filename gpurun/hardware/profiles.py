"""Profiles: a machine named by an architecture or a product, or saved in a file."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpurun.base import documents, files, limits
from gpurun.base.errors import IncompleteError, InputError
from gpurun.base.words import listed
from gpurun.hardware import architectures
from gpurun.hardware.architectures import CPU, Target
from gpurun.hardware.machine import Gpu, Machine

FORMAT = 1


class _Saved(Machine, frozen=True):
    format: int = FORMAT


@dataclass(frozen=True)
class Profile:
    text: str
    target: Target
    count: int
    saved: Machine | None = None

    def imagine(self) -> Machine:
        """The machine that this profile stands for."""
        if self.saved:
            return Machine.of(*self.saved.gpus, driver=self.saved.driver, cuda=self.saved.cuda, simulated=True)
        if len(self.target.members) > 1:
            choices = listed(map(str, self.target.members))
            raise InputError(f"Profile {self.text!r} is several architectures. Name one of {choices}.")
        [architecture], product = self.target.members, self.target.product
        name = product.device_name or product.title if product else self.target.label
        memory = product.memory_gb if product else None
        return Machine.of(
            *(Gpu.imagined(index, name, architecture, memory) for index in range(self.count)), simulated=True
        )

    def is_met_by(self, machine: Machine, *, as_waived: bool = False) -> bool:
        """The first visible GPU must fit, and at least `count` in all."""
        product = self.target.product
        fits = [
            product.is_the_card(gpu.name, gpu.memory_gb, as_waived=as_waived)
            if product
            else self.target.admits(gpu.architecture)
            for gpu in machine.gpus
        ]
        return fits[0] and sum(fits) >= self.count if fits else self.count == 0

    def require(self, machine: Machine) -> None:
        if not self.is_met_by(machine):
            sized = self.target.product and self.target.product.is_sized and machine.gpus and machine.gpus[0].memory_gb
            memory = f", with {machine.gpus[0].memory_gb:g} GB" if sized else ""
            raise IncompleteError(f"--require {self.text}: this machine is {machine.title}{memory}.")


def parse(text: str) -> Profile:
    path = Path(files.portable(text))
    if path.suffix in (".json", ".gz") or "/" in str(path):
        return _load(text, path)
    try:
        return named(text)
    except InputError:
        if path.is_file():
            return _load(text, path)
        raise


def named(text: str) -> Profile:
    """By an architecture or a product, and perhaps a count."""
    counted = re.fullmatch(r"\s*(\d{1,9})\s*[x×*]\s*(\w.*)", text, re.IGNORECASE)
    try:
        target = architectures.parse(counted[2] if counted else text)
    except ValueError as error:
        raise InputError(f"Profile {text!r}: {error}") from None
    count = int(counted[1]) if counted else 1
    if not 1 <= count <= limits.GPUS:
        raise InputError(f"Profile {text!r}: the count must be from 1 to {limits.GPUS}. For no GPU, say 'cpu'.")
    return Profile(text, target, 0 if target.members == (CPU,) else count)


def encode(machine: Machine) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_Saved(*msgspec.structs.astuple(machine)))) + b"\n"


def _load(text: str, path: Path) -> Profile:
    saved = documents.load(path, _Saved, kind="profile", newest=FORMAT, limit=limits.PROFILE_BYTES)
    alike = sum(gpu.architecture == saved.architecture for gpu in saved.gpus)
    return Profile(text, Target(saved.label, (saved.architecture,)), alike, saved)
