"""Parameters and other values as plain data, running as little of the suite's own code as possible."""

import collections
import contextlib
import enum
import inspect
import itertools
import json
import math
import os
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from .results import clipped

ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+|0x[0-9a-fA-F]{9,}(?=[>)])")
_DEPTH = 8
_TEXT = 1000


def serialize(value: object, budget: int = 2000, asked: Container[str] = ()) -> Any:
    """`budget` bounds the number of values visited, since a parameter may be a whole model.

    A field that its class keeps out of its repr is left out, unless a matrix has `asked` for it.
    """
    return value if value is None or type(value) is bool else _Walk(budget, asked).visit(value, 0)


class _Walk:
    def __init__(self, budget: int, asked: Container[str]) -> None:
        self.budget, self.asked = budget, asked

    def visit(self, value: Any, depth: int) -> Any:
        self.budget -= 1
        try:
            return self._convert(value, depth)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a __repr__ may even skip
            return type(value).__name__

    def _convert(self, value: Any, depth: int) -> Any:
        kind = type(value)  # not isinstance, which a proxy or a mock can answer for
        if value is None or kind is bool:
            return value
        if issubclass(kind, enum.Enum) or hasattr(kind, "__members__"):  # pybind11's enums too
            return value.name or str(value)
        if issubclass(kind, str):
            return clipped(str.__str__(value), _TEXT)
        if issubclass(kind, int):
            return int(value) if value.bit_length() <= 1024 else hex(value)[:_TEXT]
        if issubclass(kind, float):
            return float(value) if math.isfinite(value) else str(float(value))
        if issubclass(kind, type) or inspect.isroutine(value) or inspect.ismodule(value):
            return str(value.__name__)
        if kind.__name__.lower().endswith("dtype") and not hasattr(value, "__dataclass_fields__"):
            return str(getattr(value, "name", value)).rpartition(".")[2]
        if issubclass(kind, os.PathLike) or kind.__name__ in ("device", "Version"):
            return str(value)
        if kind.__module__ in ("numpy", "ml_dtypes") and getattr(value, "shape", None) == ():
            return self.visit(value.item(), depth + 1) if depth < _DEPTH else str(value)
        if depth >= _DEPTH or self.budget <= 0:
            return kind.__name__
        return self._compound(value, depth + 1)

    def _compound(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        if issubclass(kind, (list, tuple, range, collections.deque)):
            return [self.visit(one, depth) for one in self._affordable(value)]
        if issubclass(kind, (set, frozenset)):
            return sorted((self.visit(one, depth) for one in self._affordable(value)), key=_as_text)
        if issubclass(kind, Mapping):
            pairs = self._affordable(value.items())
            return {_as_text(self.visit(key, depth)): self.visit(one, depth) for key, one in pairs}
        if hasattr(kind, "shape") and hasattr(kind, "dtype"):  # an array, whose data may be on the device
            return {"shape": self.visit(tuple(value.shape), depth), "dtype": self.visit(value.dtype, depth)}
        if public := _public_attributes(value):
            withheld = [name for name in _kept_out_of_repr(kind) if name not in self.asked]
            shown = (pair for pair in public.items() if pair[0] not in withheld)
            return {name: self.visit(one, depth) for name, one in self._affordable(shown)}
        return kind.__name__ if kind.__repr__ is object.__repr__ else clipped(ADDRESS.sub("0x", repr(value)), _TEXT)

    def _affordable(self, values: Iterable[Any]) -> Iterable[Any]:
        return itertools.takewhile(lambda _: self.budget > 0, values)


def _public_attributes(value: object) -> dict[str, Any]:
    found = {}
    for base in reversed(type(value).__mro__[:-1]):
        for name, member in vars(base).items():
            if inspect.ismemberdescriptor(member) or not (callable(member) or hasattr(member, "__get__")):
                with contextlib.suppress(AttributeError):
                    found[name] = object.__getattribute__(value, name)
    found.update(getattr(value, "__dict__", {}))
    return {name: one for name, one in found.items() if not name.startswith("_")}


def _kept_out_of_repr(kind: type) -> list[str]:
    """By dataclasses, pydantic or attrs."""
    fields = {**getattr(kind, "__dataclass_fields__", {}), **getattr(kind, "__pydantic_fields__", {})}
    fields.update((field.name, field) for field in getattr(kind, "__attrs_attrs__", ()))
    return [name for name, field in fields.items() if field.repr is False]


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, (str, bool)):
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
