"""JSON Schemas for a report and a matrix."""

import json
from typing import Any

import msgspec

from gpurun.audit.report import Report
from gpurun.matrix import schema as matrix

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def render(kind: str) -> str:
    return json.dumps({"$schema": _DIALECT, **(matrix.schema() if kind == "matrix" else _report())}, indent=2)


def _report() -> dict[str, Any]:
    schema: dict[str, Any] = msgspec.json.schema(Report)
    case = schema["$defs"]["Case"]
    # A plan's cases have `expected` in place of these two.
    case["required"] = [name for name in case["required"] if name not in ("outcome", "verdict")]
    case["anyOf"] = [{"required": ["outcome", "verdict"]}, {"required": ["expected"]}]
    return schema
