"""The matrix's JSON Schema."""

import json

import jsonschema
import tomli

from gpurun.matrix.schema import schema
from support.project import REPOSITORY, SAMPLES


def test_matrices_fit_their_schema():
    validator = jsonschema.Draft202012Validator(schema())
    for path in (*REPOSITORY.glob("matrices/**/*.toml"), SAMPLES / "matrix-1.toml"):
        validator.validate(json.loads(json.dumps(tomli.loads(path.read_text()), default=str)))
    assert validator.is_valid({"tests": "t", "jobs": "gpu.count * 2", "timeout": "60 * gpus"})
    assert not validator.is_valid({"tests": "t", "skip": [{"wen": "1"}]})
