"""The matrix as a JSON Schema, for completion in editors. The loader has the last word."""

from typing import Any

from gpurun.hardware import architectures
from gpurun.matrix import axes, cluster, load, rules

Schema = dict[str, Any]
_TEXT, _FLAG, _COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer", "minimum": 1}
_TEXTS = {"type": ["string", "array"], "items": _TEXT}
_WORDS = {"type": ["string", "array"], "items": {"type": ["string", "number"]}}
_TIME = {"type": ["string", "number"], "examples": ["90s", "30m"]}
_SETTINGS = {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}
_KEYS: dict[str, tuple[Schema, str]] = {
    "tests": (_TEXTS, "Paths, globs or node ids"),
    "name": (_TEXT, "The suite's name, unique in a run"),
    "root": (_TEXT, "pytest's working folder, from the matrix file"),
    "tags": (_TEXTS, "For --tag"),
    "pytest_args": (_WORDS, "Passed to pytest"),
    "env": (_SETTINGS, "Set before the interpreter starts"),
    "python": (_TEXT, "The tests' interpreter"),
    "timeout": (_TIME, "For each case"),
    "challenge_timeout": (_TIME, "For each challenge"),
    "jobs": ({"anyOf": [_COUNT, {"const": "auto"}]}, "Workers"),
    "gpus": ({"type": ["integer", "string"]}, "Devices that a case gets: a number or an expression"),
    "memory": ({**_TEXT, "examples": ["10GB"]}, "GPU memory that a case needs"),
    "exclusive": ({"type": ["boolean", "string"]}, "Run with nothing beside it: true or an expression"),
    "isolate": ({"enum": ["none", "file", "case"]}, "A fresh process for each file or case"),
    "launcher": (_WORDS, "Runs pytest once for each rank"),
    "repeat": (_COUNT, "Runs of each case"),
    "fork": (_FLAG, "false never forks workers after collection"),
    "preload": (_TEXTS, "Modules to import once, before workers are forked to collect"),
    "adapters": (_TEXTS, "Modules that answer the project's own device queries in a simulation"),
    "cover": (_TEXTS, "Globs of test files that some suite must list"),
    "when": ({"type": ["string", "boolean"]}, "An expression; true if left out"),
    "reason": (_TEXT, "Why, for whoever reads a finding"),
    "message": (_TEXT, "A regular expression that the skip's message must contain"),
    "max": ({"type": ["integer", "string"], "examples": [20, "5%"]}, "The most skips that the rule allows"),
    "until": ({"examples": ["2027-03-31"]}, "The last day on which the rule holds"),
    "issue": ({"type": ["string", "integer"]}, "Where the work is tracked"),
    "required": (_TEXTS, "Functions that a passing case must call, as module:qualified.name"),
    "forbidden": (_TEXTS, "Functions that it must not call"),
    "partition": (_TEXT, "Slurm's --partition"),
    "account": (_TEXT, "Slurm's --account"),
    "constraint": (_TEXT, "Slurm's --constraint"),
    "gres": (_TEXT, "Slurm's --gres"),
    "time": (_TEXT, "Each job's time limit"),
    "wait": (_TEXT, "How long a job may wait in the queue"),
    "shards": (_COUNT, "Jobs for each architecture"),
    "cpus": (_COUNT, "Slurm's --cpus-per-task"),
    "setup": (_TEXTS, "Shell lines that each job runs first"),
    "options": (_SETTINGS, "Further options for sbatch"),
}
_AXIS_KEYS: dict[str, Schema] = {"param": _TEXT, "env": _TEXT, "option": _TEXT, "values": {}, "complete": _FLAG}


def schema() -> Schema:
    names = [*map(architectures.label, architectures.KNOWN), "cpu", *architectures.FAMILIES]
    architecture = {"type": ["string", "number"], "examples": names}
    axis = {"if": {"type": "object"}, "then": _table(axes.KEYS, _AXIS_KEYS) | {"required": ["values"]}, "minItems": 1}
    nested: dict[str, Schema] = {kind.value: _several(_table(keys, {})) for kind, keys in rules.KEYS.items()}
    nested["axes"] = {
        "type": "object",
        "properties": {"architecture": {"anyOf": [architecture, {"type": "array", "items": architecture}]}},
        "additionalProperties": axis,
    }
    nodes = {"type": "object", "additionalProperties": _table(cluster.NODE_KEYS, {})}
    top = {"suite": _several(_table(load.SUITE_KEYS, nested)), "slurm": _table(cluster.KEYS, {"architectures": nodes})}
    return {"title": "gpurun matrix", **_table(load.FILE_KEYS, nested | top)}


def _table(keys: tuple[str, ...], nested: dict[str, Schema]) -> Schema:
    properties = {k: nested[k] if k in nested else _KEYS[k][0] | {"description": _KEYS[k][1]} for k in keys}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _several(table: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": table}, table]}
