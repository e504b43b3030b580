"""The types of value that matrix keys take, each with its converter beside its JSON Schema."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

from gpurun.base import limits
from gpurun.matrix import expression, paths, values
from gpurun.matrix.expression import Expression
from gpurun.matrix.keys import Schema, Shape
from gpurun.matrix.table import Layers
from gpurun.worker.messages.job import Autotune

T = TypeVar("T")
AUTOTUNE_MODES: tuple[Autotune, ...] = get_args(Autotune)
_TEXT: Schema = {"type": "string"}
_TEXTS = {"type": ["string", "array"], "items": _TEXT}
_COUNT = {"type": "integer", "minimum": 1}
_SETTINGS = {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}
_JOBS_EXAMPLE = "'auto' if gpu.sm >= 90 else 2"
_TIMEOUT_EXAMPLE = "'10m' if gpu.sm >= 90 else '30m'"
_SIGN_OF_AN_EXPRESSION = re.compile(r"[(\[<>=*/+]|\bif\b|[a-z]\.[a-z]")


def plain(convert: Callable[[Any], object], schema: Schema) -> Shape:
    """A value that a suite's own replaces whole."""
    return Shape(schema, lambda layers, name: layers.get(name, convert, None))


def count(most: int, least: int = 1) -> Shape:
    return plain(values.whole(least, most), _COUNT | {"minimum": least})


def one_of(*words: str) -> Shape:
    return plain(values.one_of(*words), {"enum": list(words)})


def _rooted(convert: Callable[[Any, Path], object], schema: Schema) -> Shape:
    return Shape(schema, lambda layers, name: layers.get(name, lambda value: convert(value, layers.root), None))


def _environment(layers: Layers, name: str) -> dict[str, str]:
    settings = {}
    for table in layers.within(name):
        for variable, value in table.data.items():
            with table.blaming(variable):
                # PYTHONPATH = "${root}/src:${PYTHONPATH}" extends a variable that need not be set.
                settings[variable] = paths.expanded(value, layers.root, optional=values.variable(variable))
    return settings


def _options(layers: Layers, name: str) -> dict[str, str]:
    tables = layers.within(name)
    return {option.lstrip("-"): table.get(option, values.word, "") for table in tables for option in table.data}


def _devices(value: Any) -> int | Expression:
    if isinstance(value, str) and not value.strip().isdigit():
        return expression.parse(value)
    return values.whole(0, limits.GPUS)(value)


def _condition(value: Any) -> bool | Expression:
    return value if isinstance(value, bool) else expression.parse_condition(value)


def _autotune(value: Any) -> str | Expression:
    """A word that is no mode is far more likely a slip than the name of a parameter."""
    if value is False:
        return "off"
    if not isinstance(value, str) or value.strip().isidentifier():
        return values.one_of(*AUTOTUNE_MODES)(value)
    return expression.parse(value)


def _fixed_or_expression(value: Any, fixed: Callable[[Any], T], example: str) -> T | Expression:
    """What has no sign of an expression is far more likely a slip in a fixed value."""
    try:
        if not isinstance(value, str) or not _SIGN_OF_AN_EXPRESSION.search(value):
            return fixed(value)
        parsed = expression.parse(value)
        for result in expression.literal_results(parsed.tree):
            fixed(result)
    except ValueError as error:
        raise ValueError(f'{error} An expression is written as in "{example}".') from None
    return parsed


def _jobs(value: Any) -> int | str | Expression:
    jobs = _fixed_or_expression(value, values.jobs, _JOBS_EXAMPLE)
    if isinstance(jobs, Expression) and jobs.reads.tests:
        raise ValueError(
            "workers start before the tests are collected, so this can read only gpu, architecture, cuda and driver."
            f' Write it as in "{_JOBS_EXAMPLE}", and use `exclusive` for cases that must run alone.'
        )
    return jobs


def _timeout(value: Any) -> float | Expression:
    return _fixed_or_expression(value, values.seconds, _TIMEOUT_EXAMPLE)


ANYTHING = plain(lambda value: value, {})
TEXT = plain(values.text, _TEXT)
TEXTS = plain(values.texts, _TEXTS)
NAME = plain(lambda value: values.text(value).strip(), _TEXT)
REMARK = plain(lambda value: values.word(value) or None, _TEXT)
REFERENCE = plain(values.word, {"type": ["string", "integer"]})
VARIABLE = plain(values.variable, _TEXT)
PATTERN = plain(values.pattern, _TEXT)
FLAG = plain(values.flag, {"type": "boolean"})
JOBS = plain(_jobs, {"anyOf": [_COUNT, _TEXT], "examples": ["auto", _JOBS_EXAMPLE]})
TIMEOUT = plain(_timeout, {"type": ["string", "number"], "examples": ["90s", "30m", _TIMEOUT_EXAMPLE]})
DURATION = plain(values.seconds, {"type": ["string", "number"], "examples": ["90s", "30m"]})
SLURM_DURATION = plain(values.slurm_seconds, _TEXT)
SIZE = plain(values.gigabytes, _TEXT | {"examples": ["10GB"]})
DATE = plain(values.date, {"examples": ["2027-03-31"]})
EXPRESSION = plain(expression.parse_condition, {"type": ["string", "boolean"]})
CONDITION = plain(_condition, {"type": ["boolean", "string"]})
AUTOTUNE = plain(_autotune, _TEXT | {"examples": list(AUTOTUNE_MODES)})
DEVICES = plain(_devices, {"type": ["integer", "string"]})
ENTRIES = _rooted(paths.entries, _TEXTS)
PROGRAM = _rooted(paths.program, _TEXT)
ARGUMENTS = _rooted(paths.arguments, {"type": ["string", "array"], "items": {"type": ["string", "number"]}})
ROOT = Shape(_TEXT, lambda layers, _: layers.root)
ENVIRONMENT = Shape(_SETTINGS, _environment)
OPTIONS = Shape(_SETTINGS, _options)
