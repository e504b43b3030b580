"""The [axes] table."""

import datetime
import enum
import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from gpurun.base import limits
from gpurun.hardware import architectures
from gpurun.hardware.architectures import Target
from gpurun.matrix import keys, shapes, values
from gpurun.matrix.keys import Key, Schema, Shape
from gpurun.matrix.source import Place
from gpurun.matrix.table import Layers, Table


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
    open: bool  # values that it does not list run too
    place: Place

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {identity(value): position for position, value in enumerate(self.values)}


@dataclass(frozen=True)
class _WrittenAxis:
    """An axis as a table. A bare list stands for its `values`."""

    values: Annotated[Any, Key(shapes.ANYTHING)]
    param: Annotated[str | None, Key(shapes.VARIABLE)] = None
    env: Annotated[str | None, Key(shapes.VARIABLE)] = None
    option: Annotated[str | None, Key(shapes.VARIABLE)] = None
    complete: Annotated[bool, Key(shapes.FLAG)] = True
    open: Annotated[bool, Key(shapes.FLAG)] = False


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


def _read_axes(layers: Layers, key: str) -> tuple[Axis, ...]:
    tables = layers.within(key)
    return tuple({name: _axis(t, name) for t in tables for name in t.data if name != "architecture"}.values())


def _written(axes: Table, name: str) -> _WrittenAxis:
    if not isinstance(axes.data[name], dict):
        return _WrittenAxis(axes.data[name])
    table = axes.table(name)
    table.only(keys.declared(_WrittenAxis), f"the axis {name!r}")
    if sum(kind.value in table.data for kind in AxisKind) > 1 or "values" not in table.data:
        raise table.place().error(f"the axis {name!r} needs values, and at most one of param, env and option.")
    return _WrittenAxis(**keys.read(_WrittenAxis, Layers(table)))


def _meaning(written: _WrittenAxis, name: str) -> tuple[AxisKind, str]:
    if written.env:
        return AxisKind.ENVIRONMENT, written.env
    if written.option:
        return AxisKind.OPTION, written.option if written.option.startswith("-") else f"--{written.option}"
    if name == "gpus" and not written.param:
        return AxisKind.GPUS, name
    return AxisKind.PARAMETER, written.param or name


def _axis(axes: Table, name: str) -> Axis:
    written = _written(axes, name)
    kind, target = _meaning(written, name)
    with axes.blaming(name):
        found = _values(written.values)
        if written.open and kind is not AxisKind.PARAMETER:
            raise ValueError("only a parameter's axis can be open, since gpurun sets the others. Remove `open`.")
        if kind is AxisKind.GPUS:
            found = list(map(values.whole(0, limits.GPUS), found))
        # A process sees "a" and "A" as two settings, where a parameter matches either.
        same = identity if kind is AxisKind.PARAMETER else values.word
        distinct: dict[Hashable, Any] = {}
        for value in found:
            distinct.setdefault(same(value), value)
    return Axis(name, kind, target, tuple(distinct.values()), written.complete, written.open, axes.place(name))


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


def _schema() -> Schema:
    names = [*map(str, architectures.KNOWN), "cpu", *architectures.FAMILIES]
    architecture = {"type": ["string", "number"], "examples": names}
    table = keys.table_schema(keys.declared(_WrittenAxis)) | {"required": ["values"]}
    return {
        "type": "object",
        "properties": {"architecture": {"anyOf": [architecture, {"type": "array", "items": architecture}]}},
        "additionalProperties": {"if": {"type": "object"}, "then": table, "minItems": 1},
    }


AXES = Shape(_schema(), _read_axes)
