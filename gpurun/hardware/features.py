"""Which architectures have which instructions. Features do not grow with the version."""

import csv
import re
from pathlib import Path


def _read_table() -> dict[str, dict[int, str]]:
    """Cells are `yes`, `no`, or `a` and `f` for architecture- and family-specific targets."""
    with Path(__file__).with_name("features.csv").open(newline="") as file:
        return {
            row.pop("feature"): {int(column.removeprefix("sm_")): cell for column, cell in row.items()}
            for row in csv.DictReader(file)
        }


_TABLE = _read_table()
FEATURES = tuple(_TABLE)
TABULATED = tuple(_TABLE[FEATURES[0]])
# How PTX spells the features that some newer architecture lacks.
_MNEMONICS = {
    "wgmma": r"\bwgmma\.\w",
    "tcgen05": r"\btcgen05\.\w",
    "tcgen05_int8": r"\btcgen05\.mma\S*kind::i8",
    "cvt_rs": r"\bcvt\.rs\.\w",
}
_OPERANDS = r"""[\w.:]*(?:;|\s+[\[{]?\s*[$%]|\s+\w+,|\s*(?:\\n)?["']\s*$)"""  # so that prose about one is no use of it
_TARGET = re.compile(r"sm_(\d+)([af])")  # code that is built for one, such as sm_90a, counts as a feature too


PTX = "PTX"  # any instruction of it, which only NVIDIA's GPUs have
_ANY_INSTRUCTION = (
    r"\b(?:wgmma|tcgen05|cp\.async|mbarrier|ldmatrix|stmatrix|mma|griddepcontrol|fence)\.\w"
    r"|\b[a-z][a-z0-9]*(?:\.[\w:]+)*\.(?:[bfsu]|bf|tf)(?:8|16|32|64)(?:x2)?\b"
)


def has(sm: int, feature: str) -> bool:
    if target := _TARGET.fullmatch(feature):
        own = int(target[1])
        return sm == own or (target[2] == "f" and sm > own and sm // 10 == own // 10)
    row = _TABLE[feature]
    if sm in row:
        return row[sm] != "no"
    # An unknown architecture has only what an older one had and the newest still has in plain form.
    older = [known for known in row if known < sm]
    return bool(older) and row[max(older)] == row[max(row)] == "yes"


def first_with(feature: str) -> int:
    target = _TARGET.fullmatch(feature)
    return int(target[1]) if target else min(sm for sm in TABULATED if has(sm, feature))


def lack_as_rule(feature: str) -> str:
    """The expression that is true on a GPU without it."""
    if feature == PTX:
        return "gpu.vendor == 'amd'"
    if feature in FEATURES:
        return f"not gpu.has({feature!r})"
    return f"gpu.sm not in {[sm for sm in TABULATED if has(sm, feature)]}"


def withdrawn(sm: int, vendor: str = "nvidia") -> dict[str, str]:
    """The features that an older architecture has and this one lacks, each with a pattern for its use in PTX."""
    if vendor == "amd":
        return {PTX: f"(?:{_ANY_INSTRUCTION}){_OPERANDS}"}
    lacking = (feature for feature in _MNEMONICS if first_with(feature) < sm and not has(sm, feature))
    return {feature: _MNEMONICS[feature] + _OPERANDS for feature in lacking}
