"""Architectures and products, in every usual spelling."""

import re
from dataclasses import dataclass

from gpurun.base.errors import suggest
from gpurun.hardware.features import TABULATED

CPU = 0
KNOWN = (50, 52, 53, 60, 61, 62, *TABULATED)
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
class Product:
    name: str
    sm: int
    memory_gb: float | None = None  # nominal, of the largest usual model; None if shared with the host

    def is_named(self, device: str) -> bool:
        """By whole words, since an A10 is no A100 and a GH200 no H200."""
        words = r"[ _-]?".join(map(re.escape, self.name.split()))
        return re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", device, re.IGNORECASE) is not None


PRODUCTS = (
    Product("V100", 70, 32),
    Product("T4", 75, 16),
    Product("A30", 80, 24),
    Product("A100", 80, 80),
    Product("A10", 86, 24),
    Product("A10G", 86, 24),
    Product("L4", 89, 24),
    Product("L40S", 89, 48),
    Product("RTX 4090", 89, 24),
    Product("H100", 90, 80),
    Product("H200", 90, 141),
    Product("GH200", 90, 96),
    Product("B200", 100, 180),
    Product("GB200", 100, 186),
    Product("B300", 103, 288),
    Product("GB300", 103, 288),
    Product("Thor", 110),
    Product("RTX 5090", 120, 32),
    Product("RTX PRO 6000", 120, 96),
    Product("GB10", 121),
)


@dataclass(frozen=True)
class Target:
    """A set of architectures: one, a family, a major version, or one and all that are newer."""

    label: str
    members: tuple[int, ...]
    major: int | None = None
    or_newer: bool = False
    product: Product | None = None

    def admits(self, sm: int) -> bool:
        return sm in self.members or sm // 10 == self.major or (self.or_newer and sm > self.members[0])


def label(sm: int) -> str:
    return f"sm_{sm}" if sm else "cpu"


def parse(spelling: object) -> Target:
    """Raises ValueError, with the nearest valid word, for anything else."""
    text = " ".join(str(spelling).casefold().split())
    bare = text.removeprefix(">=").removesuffix("+").strip()
    target = _closed(bare)
    if target is None or (bare != text and target.members == (CPU,)):
        valid = ["cpu", *map(label, KNOWN), *FAMILIES, *(product.name for product in PRODUCTS)]
        guess = f"sm_{bare}0" if re.fullmatch(r"\d|1\d", bare) else bare
        raise ValueError(f"unknown architecture {spelling!r}. {suggest(guess, valid)}")
    if bare == text:
        return target
    oldest = target.members[0]
    return Target(f"{label(oldest)}+", tuple(sm for sm in KNOWN if sm >= oldest), or_newer=True)


def _closed(text: str) -> Target | None:
    if text == "cpu":
        return Target("cpu", (CPU,))
    if text in FAMILIES:
        return Target(text, FAMILIES[text])
    if number := _NUMBER.fullmatch(text):
        major, any_minor, minor = number.groups()
        if any_minor:
            members = tuple(sm for sm in KNOWN if sm // 10 == int(major))
            return Target(f"sm_{major}x", members, major=int(major)) if members else None
        sm = int(major + minor)
        return Target(label(sm), (sm,)) if sm in KNOWN else None
    named = [product for product in PRODUCTS if product.is_named(text)]
    # "H100, A100" in one string is a mistake, and must not be read as its first half.
    if len(named) == 1 and not re.search(r"[,;/|]|^\d+ ?[x×*]", text):
        return Target(label(named[0].sm), (named[0].sm,), product=named[0])
    return None
