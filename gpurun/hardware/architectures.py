"""Architectures, in every usual spelling."""

import difflib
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

    @property
    def sm(self) -> int:
        """NVIDIA's number for it, which grows with the years. It is 0 for any other."""
        return int(self.name.removeprefix("sm_")) if self.vendor == "nvidia" else 0

    def __str__(self) -> str:
        return self.name


CPU = Architecture("none", "cpu")
KNOWN = tuple(map(Architecture.of, (50, 52, 53, 60, 61, 62, *TABULATED)))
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
        return (
            other in self.members or other.sm // 10 == self.major or (self.or_newer and other.sm > self.members[0].sm)
        )


def parse(spelling: object) -> Target:
    """Raises ValueError, with the nearest valid word, for anything else."""
    text = " ".join(str(spelling).casefold().split())
    bare = text.removeprefix(">=").removesuffix("+").strip()
    target = _closed(bare)
    if target is None or (bare != text and target.members == (CPU,)):
        raise ValueError(f"unknown architecture {spelling!r}. {_hint(bare)}")
    if bare == text:
        return target
    oldest = target.members[0]
    return Target(f"{oldest}+", tuple(one for one in KNOWN if one.sm >= oldest.sm), or_newer=True)


def _closed(text: str) -> Target | None:
    if text == "cpu":
        return Target("cpu", (CPU,))
    if text in FAMILIES:
        return Target(text, tuple(map(Architecture.of, FAMILIES[text])))
    if number := _NUMBER.fullmatch(text):
        major, any_minor, minor = number.groups()
        if any_minor:
            members = tuple(one for one in KNOWN if one.sm // 10 == int(major))
            return Target(f"sm_{major}x", members, major=int(major)) if members else None
        one = Architecture.of(int(major + minor))
        return Target(one.name, (one,)) if one in KNOWN else None
    # "H100, A100" in one string is a mistake, and must not be read as its first half.
    if (product := products.named_in(text)) and not re.search(r"[,;/|]|^\d+ ?[x×*]", text):
        return Target((one := Architecture.of(product.sm)).name, (one,), product=product)
    return None


def _hint(text: str) -> str:
    """A name that is one digit away from a GPU's is another GPU, so only words are corrected."""
    if re.fullmatch(r"\d|1\d", text) and Architecture.of(int(text) * 10) in KNOWN:
        return f"Did you mean 'sm_{text}0'?"
    if _NUMBER.fullmatch(text):
        return f"The known ones are {', '.join(map(str, KNOWN))}."
    if words := difflib.get_close_matches(text, ["cpu", *FAMILIES], n=1):
        return f"Did you mean {words[0]!r}?"
    return f"Give the GPU's architecture, as in sm_86, or one of these products: {', '.join(products.NAMES)}."
