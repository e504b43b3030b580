"""A matrix key is declared once, on the field that holds its value:

    fork: Annotated[bool, Key(shapes.FLAG, "false never forks workers after collection")] = True

The loader, the check for unknown keys and the JSON Schema all follow from that line.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from gpurun.matrix.table import Layers

Schema = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Shape:
    """A type of value: how it may be written, and how the key of a given name is read."""

    schema: Schema
    read: Callable[[Layers, str], object]


@dataclass(frozen=True, eq=False)
class Key:
    shape: Shape
    description: str = ""  # which editors show
    name: str = ""  # in the file, where that is not the field's

    @property
    def schema(self) -> Schema:
        return self.shape.schema | ({"description": self.description} if self.description else {})


@functools.cache
def _by_field(holder: type) -> dict[str, Key]:
    hints = get_type_hints(holder, include_extras=True)
    return {field: key for field, hint in hints.items() for key in getattr(hint, "__metadata__", ())}


def declared(holder: type) -> dict[str, Key]:
    """The keys that a class declares, by their names in the file."""
    return {key.name or field: key for field, key in _by_field(holder).items()}


def read(holder: type, layers: Layers) -> dict[str, Any]:
    """The values of those keys that the file sets, by field. The other fields keep their defaults."""
    named = ((field, key.name or field, key.shape) for field, key in _by_field(holder).items())
    return {field: shape.read(layers, name) for field, name, shape in named if name in layers}


def held_by(instance: object) -> dict[str, object]:
    """The value of each key, by its name in the file."""
    holder: type = type(instance)
    return {key.name or field: getattr(instance, field) for field, key in _by_field(holder).items()}


def table_schema(keys: Mapping[str, Key], nested: Mapping[str, Schema] | None = None) -> Schema:
    properties = {name: key.schema for name, key in keys.items()} | dict(nested or {})
    return {"type": "object", "properties": properties, "additionalProperties": False}
