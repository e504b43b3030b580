"""The [severity] table. Which kinds of finding exist is for the audit to say."""

from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from gpurun.matrix import values
from gpurun.matrix.keys import Shape
from gpurun.matrix.source import Place
from gpurun.matrix.table import Layers

Level = Literal["error", "warning", "off"]
LEVELS: tuple[Level, ...] = get_args(Level)  # strictest first


@dataclass(frozen=True)
class LevelSetting:
    level: Level
    place: Place


def level(value: Any) -> Level:
    return cast(Level, values.one_of(*LEVELS)(value))


def _read(layers: Layers, name: str) -> dict[str, LevelSetting]:
    return {
        kind: LevelSetting(table.get(kind, level, LEVELS[0]), table.place(kind))
        for table in layers.within(name)
        for kind in table.data
    }


SEVERITY = Shape({"type": "object", "additionalProperties": {"enum": list(LEVELS)}}, _read)
