"""One declaration gives a key its loading, its default, its errors and its schema."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest

from gpurun.base.errors import InputError
from gpurun.matrix import keys, load, shapes
from gpurun.matrix.keys import Key
from gpurun.matrix.source import Source
from gpurun.matrix.table import Layers, Table
from support.project import SAMPLES


@dataclass
class Settings:
    tries: Annotated[int, Key(shapes.count(9), "Further runs", name="retries")] = 1
    strict: Annotated[bool, Key(shapes.FLAG)] = False
    derived: str = ""


def read(*tables):
    layers = Layers(*(Table(Source(Path("m.toml"), data, {}), (), data) for data in tables))
    return Settings(**keys.read(Settings, layers))


def test_the_last_layer_wins_and_the_rest_is_default():
    assert read({}) == Settings(1, False)
    assert read({"retries": 2, "strict": True}, {"retries": "3"}) == Settings(3, True)


def test_values_are_found_again_by_their_names_in_the_file():
    assert keys.held_by(read({"retries": 2})) == {"retries": 2, "strict": False}


def test_a_replaced_value_is_still_checked():
    with pytest.raises(InputError, match="retries: expected a whole number from 1 to 9"):
        read({"retries": 10}, {"retries": 3})


def test_the_schema_has_the_declared_keys_and_no_others():
    assert keys.table_schema(keys.declared(Settings))["properties"] == {
        "retries": {"type": "integer", "minimum": 1, "description": "Further runs"},
        "strict": {"type": "boolean"},
    }


def test_nodes_take_the_clusters_partition_unless_they_name_one(tmp_path):
    (tmp_path / "m.toml").write_text("tests = 't'\n[slurm]\npartition = 'gpu'\narchitectures.sm_80 = {}")
    clusters = [load.load(path).cluster for path in (tmp_path / "m.toml", SAMPLES / "matrix-1.toml")]
    assert [(one.nodes[0].partition, one.wait) for one in clusters] == [("gpu", 6 * 3600), ("hopper", 7200)]
