"""GPUs by the names under which they are sold. The first row of a name in products.csv is its usual model."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path

_SIZE = re.compile(r"(?<![a-z0-9.])(\d{1,4}) ?g(?:i?b)?(?![a-z0-9.])", re.IGNORECASE)
_SIZE_TOLERANCE = 0.1  # a "48 GB" card has 45 GiB with ECC on
_MODEL = re.compile(r"(?<![a-z0-9])(PCIe|NVL|3e|Laptop|Ti|SUPER)(?![a-z0-9])", re.IGNORECASE)
_SOLD_APART = ("B200", "H20")  # TensorRT-LLM's lists name each model of these


@dataclass(frozen=True)
class Product:
    name: str
    model: str  # as in PCIe. The usual one has none
    architecture: str
    size: int | None = None  # the GB in its name
    mib: int | None = None  # as NVML reports them; None if it shares the host's memory
    cuda_mib: int | None = None  # as torch does, which on NVIDIA is a little less
    multiprocessors: int | None = None
    l2_mb: int | None = None
    device_name: str = ""  # as the driver gives it, where that is known
    is_sized: bool = False  # it was asked for by its size

    @property
    def label(self) -> str:
        name = f"{self.name} {self.model}".strip()
        return f"{name}-{self.size}GB" if self.is_sized else name

    @property
    def short_name(self) -> str:
        """With its size only if that is not the usual one."""
        usual = next((one for one in PRODUCTS if (one.name, one.model) == (self.name, self.model)), self)
        return replace(self, is_sized=self.mib != usual.mib).label

    @property
    def title(self) -> str:
        return f"{'AMD' if self.architecture.startswith('gfx') else 'NVIDIA'} {self.short_name}"

    @property
    def memory_gb(self) -> float | None:
        return round(self.mib * 2**20 / 1e9, 1) if self.mib else None

    def is_named(self, device: str) -> bool:
        """By whole words, since an A10 is no A100 and a GH200 no H200."""
        words = r"[ _-]?".join(map(re.escape, self.name.split()))
        return re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", device, re.IGNORECASE) is not None

    def is_the_card(self, device: str, memory_gb: float | None, *, as_waived: bool = False) -> bool:
        """A name with no model stands for all its models."""
        is_exact = self.model or (as_waived and self.name in _SOLD_APART)
        if not self.is_named(device) or (is_exact and _model_in(device).lower() != self.model.lower()):
            return False
        if not self.is_sized or str(self.size) in _SIZE.findall(device):
            return True
        return bool(memory_gb and self.memory_gb and abs(memory_gb / self.memory_gb - 1) < _SIZE_TOLERANCE)


def _model_in(text: str) -> str:
    return found[1] if (found := _MODEL.search(text)) else ""


def _read() -> tuple[Product, ...]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    products = []
    for name, model, architecture, *numbers, device_name in rows:
        size, mib, cuda_mib, count, cache = (int(text) if text else None for text in numbers)
        products.append(Product(name, model, architecture, size, mib, cuda_mib, count, cache, device_name))
    return tuple(products)


PRODUCTS = _read()
NAMES = tuple(dict.fromkeys(product.name for product in PRODUCTS))


def named_in(text: str) -> Product | None:
    """The one product that a text names, in the model and the size that it gives."""
    rows = [product for product in PRODUCTS if product.is_named(text)]
    if len({row.name for row in rows}) != 1:
        return None
    if model := _model_in(text):
        untabulated = Product(rows[0].name, model, rows[0].architecture)
        rows = [row for row in rows if row.model.lower() == model.lower()] or [untabulated]
    if not (given := _SIZE.search(text)):
        return rows[0]
    size = int(given[1])
    untabulated = replace(rows[0], size=size, mib=size * 1024, cuda_mib=None, device_name="")
    return replace(next((row for row in rows if row.size == size), untabulated), is_sized=True)
