"""Reads JSON into the worker's types."""

from typing import Any, TypeVar

import msgspec

from gpurun.worker.messages.tagged import ByType, Tagged

T = TypeVar("T")


def decoder(shape: type[T]) -> msgspec.json.Decoder[T]:
    return msgspec.json.Decoder(shape, dec_hook=_tagged_values)


def _tagged_values(shape: type, fields: dict[str, Any]) -> ByType:
    return ByType.of(*(msgspec.convert(values, Tagged.classes[name]) for name, values in fields.items()))
