"""Architectures, in every usual spelling."""

import difflib
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from gpurun.hardware import products
from gpurun.hardware.features import TABULATED
from gpurun.hardware.products import Product


class Architecture(NamedTuple):
    vendor: str
    name: str

    @classmethod
    def of(cls, sm: int) -> "Architecture":
        return cls("nvidia", f"sm_{sm}") if sm else CPU

    @classmethod
    def named(cls, name: str) -> "Architecture":
        return cls("amd", name) if name.startswith("gfx") else cls.of(int(name.partition("_")[2] or 0))

    @property
    def sm(self) -> int:
        """NVIDIA's number for it, which grows with the years. It is 0 for any other."""
        return int(self.name.removeprefix("sm_")) if self.vendor == "nvidia" else 0

    @property
    def capability(self) -> tuple[int, int]:
        """As torch reports it. A gfx name ends in a digit for the minor version and one for the stepping."""
        return (int(self.name[3:-2]), int(self.name[-2], 16)) if self.vendor == "amd" else divmod(self.sm, 10)

    @property
    def is_instinct(self) -> bool:
        return self.vendor == "amd" and self.capability[0] == 9

    def minus(self, other: "Architecture") -> float:
        """Above 0 if this is the newer. Not a number across vendors, or between an Instinct and a Radeon."""
        if CPU not in (self, other) and (self.vendor, self.is_instinct) != (other.vendor, other.is_instinct):
            return math.nan
        mine, theirs = (int(one.name[3:], 16) if one.vendor == "amd" else one.sm for one in (self, other))
        return mine - theirs

    def __str__(self) -> str:
        return self.name


CPU = Architecture("none", "cpu")
VENDOR_NAMES = ("nvidia", "amd", CPU.vendor)
_OF_AMD = {
    "cdna1": ("gfx908",),
    "cdna2": ("gfx90a",),
    "cdna3": ("gfx942",),
    "cdna4": ("gfx950",),
    "rdna2": ("gfx1030",),
    "rdna3": ("gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151"),
    "rdna4": ("gfx1200", "gfx1201"),
}
GFX = tuple(Architecture.named(name) for names in _OF_AMD.values() for name in names)
KNOWN = (*map(Architecture.of, (50, 52, 53, 60, 61, 62, *TABULATED)), *GFX)
FAMILIES = {
    "maxwell": (50, 52, 53),
    "pascal": (60, 61, 62),
    "volta": (70, 72),
    "turing": (75,),
    "ampere": (80, 86, 87, 88),
    "ada": (89,),
    "lovelace": (89,),
    "ada lovelace": (89,),
    "hopper": (90,),
    "blackwell": (100, 101, 103, 110, 120, 121),
}
_NUMBER = re.compile(r"(?:sm|compute|cc)?[ _-]?(\d{1,2})(?:\.?(x)|\.?(\d)[af]?)(?:\+ptx|-real|-virtual)?")


@dataclass(frozen=True)
class Target:
    """A set of architectures: one, a family, a major version, or one and all that are newer."""

    label: str
    members: tuple[Architecture, ...]
    major: int | None = None
    or_newer: bool = False
    product: Product | None = None

    def admits(self, other: Architecture) -> bool:
        is_newer = self.or_newer and other.minus(self.members[0]) > 0
        return other in self.members or other.sm // 10 == self.major or is_newer


def parse(spelling: object) -> Target:
    """Raises ValueError, with the nearest valid word, for anything else."""
    text = " ".join(str(spelling).casefold().split())
    text = re.sub(r"(:(sramecc|xnack)[+-])+$", "", text)  # as in torch's `gcnArchName`
    bare = text.removeprefix(">=").removesuffix("+").strip()
    target = _closed(bare)
    if target is None or (bare != text and target.members == (CPU,)):
        raise ValueError(f"unknown architecture {spelling!r}. {_hint(bare)}")
    if bare == text:
        return target
    oldest = target.members[0]
    return Target(f"{oldest}+", tuple(one for one in KNOWN if one.minus(oldest) >= 0), or_newer=True)


def _closed(text: str) -> Target | None:
    if text == "cpu":
        return Target("cpu", (CPU,))
    if text in FAMILIES:
        return Target(text, tuple(map(Architecture.of, FAMILIES[text])))
    if text in _OF_AMD or text in ("amd", "rocm"):
        return Target(text, tuple(map(Architecture.named, _OF_AMD[text])) if text in _OF_AMD else GFX)
    if (gfx := Architecture("amd", text)) in GFX:
        return Target(text, (gfx,))
    if number := _NUMBER.fullmatch(text):
        major, any_minor, minor = number.groups()
        if any_minor:
            members = tuple(one for one in KNOWN if one.sm // 10 == int(major))
            return Target(f"sm_{major}x", members, major=int(major)) if members else None
        one = Architecture.of(int(major + minor))
        return Target(one.name, (one,)) if one in KNOWN else None
    # "H100, A100" in one string is a mistake, and must not be read as its first half.
    if (product := products.named_in(text)) and not re.search(r"[,;/|]|^\d+ ?[x×*]", text):
        return Target((one := Architecture.named(product.architecture)).name, (one,), product=product)
    return None


def _hint(text: str) -> str:
    """A name that is one digit away from a GPU's is another GPU, so only words are corrected."""
    if re.fullmatch(r"\d|1\d", text) and Architecture.of(int(text) * 10) in KNOWN:
        return f"Did you mean 'sm_{text}0'?"
    if _NUMBER.fullmatch(text) or text.startswith("gfx"):
        return f"The known ones are {', '.join(one.name for one in KNOWN if (one in GFX) == text.startswith('gfx'))}."
    if words := difflib.get_close_matches(text, ["cpu", *FAMILIES, *_OF_AMD], n=1):
        return f"Did you mean {words[0]!r}?"
    return f"Give the GPU's architecture, as in sm_86 or gfx942, or one of these products: {', '.join(products.NAMES)}."
