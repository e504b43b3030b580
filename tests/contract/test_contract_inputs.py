"""Matrices as people save and type them, and input past the limits."""

import pytest

from support.suites import GRID

CLEAN = 'tests = ["test_it.py"]\n\n[axes]\narchitecture = ["sm_90"]\nn = [1, 2]\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace('"test_it.py"', r"'.\test_it.py'").encode(),
        *(CLEAN.replace('"sm_90"', a).encode() for a in ('"SM90"', '"sm_90a"', '" H100 "', "90", "9.0", '"Hopper"')),
        CLEAN.replace('["sm_90"]', '"sm_90"').encode(),
        CLEAN.replace("[1, 2]", "[1, 2, 2]").encode(),
    ],
    ids=lambda data: str(len(data)),
)
def test_ordinary_spellings_give_the_clean_result(project, data):
    project.write("test_it.py", GRID)
    (project.root / "matrix.toml").write_bytes(data)
    project.run().expect(0, ran=2)


@pytest.mark.parametrize(
    "text",
    [
        "",
        CLEAN.replace("[1, 2]", "[]"),
        CLEAN.replace('"test_it.py"', "“test_it.py”"),
        'timeout = "soon"\n' + CLEAN,
        CLEAN + '[[skip]]\nwhen = "n = 1"\nreason = "x"',
        CLEAN + '[[allow]]\nmessage = "("\nreason = "x"',
        CLEAN + '[[skip]]\nwhen = "' + "(" * 5000 + "1" + ")" * 5000 + '"',
        CLEAN + "".join(f'e{i} = {{ env = "E{i}", values = {list(range(10))} }}\n' for i in range(12)),
    ],
    ids=[
        "empty",
        "no-values",
        "curly-quotes",
        "duration",
        "assignment",
        "regex",
        "nesting",
        "trillion-cells",
    ],
)
def test_bad_matrices_are_refused_at_once(project, text):
    project.write("test_it.py", GRID)
    project.write("matrix.toml", text)
    project.finish(project.start("matrix.toml"), timeout=15).refused("matrix.toml")


def test_an_unwritable_report_is_refused_before_the_run(project):
    project.write("test_it.py", GRID)
    project.run("matrix.toml --json test_it.py/report.json", report=None).refused("test_it.py/report.json")
    assert not (project.root / "runs.log").exists()


def test_a_missing_interpreter(project):
    project.write("test_it.py", GRID)
    project.run("matrix.toml --python no/such/python").refused("no/such/python", exit=3)
