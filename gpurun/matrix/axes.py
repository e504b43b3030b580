"""The [axes] table."""

import datetime
import enum
import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpurun.base import limits
from gpurun.hardware import architectures
from gpurun.hardware.architectures import Target
from gpurun.matrix import values
from gpurun.matrix.source import Place
from gpurun.matrix.table import Table

KEYS = ("param", "env", "option", "values", "complete")


class AxisKind(enum.Enum):
    PARAMETER = "param"
    ENVIRONMENT = "env"
    OPTION = "option"
    GPUS = "gpus"


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    kind: AxisKind
    target: str  # the parameter, variable or option that it stands for
    values: tuple[Any, ...]
    complete: bool
    place: Place

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {identity(value): position for position, value in enumerate(self.values)}


def identity(value: object) -> Hashable:
    """Equal for values that match: text in any case, "none" and None, but never True and 1."""
    if isinstance(value, str):
        return value.casefold()
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, (list, tuple)):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((name, identity(one)) for name, one in value.items())
    return "none" if value is None else value


def read_architectures(table: Table) -> tuple[Target, ...]:
    def convert(value: Any) -> tuple[Target, ...]:
        spellings = value["values"] if isinstance(value, dict) and list(value) == ["values"] else value
        return tuple({target.label: target for target in map(architectures.parse, _values(spellings))}.values())

    return table.get("architecture", convert, ())


def read_axes(table: Table) -> dict[str, Axis]:
    return {name: _axis(table, name) for name in table.data if name != "architecture"}


def _axis(axes: Table, name: str) -> Axis:
    place = axes.place(name)
    kind, target, complete = AxisKind.GPUS if name == "gpus" else AxisKind.PARAMETER, name, True
    if isinstance(axes.data[name], dict):
        table = axes.table(name)
        table.only(KEYS, f"the axis {name!r}")
        kinds = [AxisKind(key) for key in ("param", "env", "option") if key in table.data]
        if len(kinds) > 1 or "values" not in table.data:
            raise place.error(f"the axis {name!r} needs values, and at most one of param, env and option.")
        if kinds:
            [kind] = kinds
            target = table.get(kind.value, values.variable, name)
        if kind is AxisKind.OPTION and not target.startswith("-"):
            target = f"--{target}"
        complete = table.get("complete", values.flag, True)
    with axes.blaming(name):
        written = axes.data[name]
        found = _values(written["values"] if isinstance(written, dict) else written)
        if kind is AxisKind.GPUS:
            found = list(map(values.whole(0, limits.GPUS), found))
        # A process sees "a" and "A" as two settings, where a parameter matches either.
        same = identity if kind is AxisKind.PARAMETER else values.word
        distinct: dict[Hashable, Any] = {}
        for value in found:
            distinct.setdefault(same(value), value)
    return Axis(name, kind, target, tuple(distinct.values()), complete, place)


def _values(written: Any) -> list[Any]:
    if written == []:
        raise ValueError("an axis needs at least one value. Give it some, or remove it.")
    return [_plain(value, 0) for value in values.several(written)]


def _plain(value: Any, depth: int) -> Any:
    if depth > limits.VALUE_DEPTH:
        raise ValueError(f"a value is nested more than {limits.VALUE_DEPTH} deep.")
    if isinstance(value, list):
        return [_plain(one, depth + 1) for one in value]
    if isinstance(value, dict):
        return {name: _plain(one, depth + 1) for name, one in value.items()}
    beyond_json = isinstance(value, float) and not math.isfinite(value)
    return str(value) if beyond_json or isinstance(value, (datetime.date, datetime.time)) else value
