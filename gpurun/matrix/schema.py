"""The matrix as a JSON Schema, for completion in editors. The loader has the last word."""

from gpurun.matrix import keys
from gpurun.matrix.keys import Schema
from gpurun.matrix.rules import RuleKind
from gpurun.matrix.suite import Matrix, Suite


def schema() -> Schema:
    rules = {kind.value: _several(keys.table_schema(kind.keys)) for kind in RuleKind}
    suites = {"suite": _several(keys.table_schema(keys.declared(Suite), rules))}
    return {"title": "gpurun matrix", **keys.table_schema(keys.declared(Suite) | keys.declared(Matrix), rules | suites)}


def _several(table: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": table}, table]}
