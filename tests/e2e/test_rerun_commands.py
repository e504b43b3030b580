"""Every rerun command that a report prints is run in a shell. It must select that case, and give that result."""

import dataclasses
import json
import os
import re
import shlex
from pathlib import Path

import pytest

from support.project import GPURUN

CONFTEST = """
    import json, os
    def pytest_addoption(parser):
        parser.addoption("--backend", default="")
    def pytest_configure(config):
        global CONFIG
        CONFIG = config
    def pytest_runtest_logreport(report):
        if report.when == "call" or not report.passed:
            cell = [os.environ.get("LEVEL", ""), CONFIG.getoption("backend")]
            with open(os.environ["RECORD"], "a") as file:
                print(json.dumps([report.nodeid, report.outcome, *cell]), file=file)
"""
TESTS = r"""
    import os, pytest

    @pytest.mark.parametrize("text", ["two words", "it's $HOME `x` *", "a::b[0]", "é\n"])
    def test_odd_ids(text):
        assert " " not in text

    class TestClass:
        def test_skips(self):
            if os.environ.get("LEVEL") != "low":
                pytest.skip("only when low")
            assert os.sep
        def test_skips_later(self):
            if not os.environ.get("NEVER"):
                return
            assert os.sep

    def test_leaks(): os.environ["LEFT"] = "1"
"""
MATRICES = {
    "axes": """
        [axes]
        level = { env = "LEVEL", values = ["low", "very high"] }
        backend = { option = "--backend", values = ["a b"] }
    """,
    "configured": 'env = { LEVEL = "set by the matrix" }\npytest_args = ["--backend", "b"]',
}


def shell(project, command):
    """What pytest recorded while the command ran."""
    record = project.root / "record"
    record.unlink(missing_ok=True)
    env = {"RECORD": str(record), "PATH": f"{Path(GPURUN).parent}{os.pathsep}{os.environ['PATH']}"}
    done = dataclasses.replace(project, program="sh").run(shlex.join(["-c", command]), report=None, env=env)
    return done, [json.loads(line) for line in project.lines("record")]


def commands_of_cases(page):
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])
    templates = (data["rerun"]["values"][at] for at in data["rerun"]["at"])
    each = zip(templates, data["nodeid"], data["id"], strict=True)
    return [template.replace("\x01", nodeid).replace("\x02", id) for template, nodeid, id in each]


@pytest.mark.parametrize("way", ["audit", *MATRICES])
def test_of_a_run(project, way):
    project.write("my lib/conftest.py", CONFTEST)
    project.write("my lib/pytest.ini", "[pytest]")
    project.write("my lib/test_it.py", TESTS)
    project.write("matrix.toml", f'root = "my lib"\ntests = "test_it.py"\n{MATRICES.get(way, "")}')
    start = "audit 'my lib'" if way == "audit" else "matrix.toml"
    result = project.run(f"{start} -v --html r.html", env={"RECORD": str(project.root / "first")})
    cases, commands = result.cases(), commands_of_cases(project.read("r.html"))
    printed = re.findall(r"^  Rerun(?: one)?: (.*)", result.output, re.MULTILINE)
    assert len(printed) >= (3 if way == "audit" else 4) and set(printed) <= set(commands), result.output
    for finding in (finding for finding in result.report["findings"] if "rerun" in finding):
        assert finding["rerun"] == commands[finding["cases"][0]]

    first = [json.loads(line) for line in project.lines("first")]
    for case, command in zip(cases, commands, strict=True):
        done, recorded = shell(project, command)
        assert len(recorded) == 1 and recorded[0] in first, (command, done.output)
        nodeid, outcome, level, _ = recorded[0]
        assert case["nodeid"].endswith(nodeid) and outcome == case["outcome"], command
        assert level == case["cell"].get("level", level)


def test_of_a_simulation(project):
    project.write(
        "test_it.py",
        """
        import pynvml, pytest
        def test_other(): pass
        def test_it():
            pynvml.nvmlInit()
            if pynvml.nvmlDeviceGetCount() > 4:
                pytest.skip("too many")
        """,
    )
    [finding] = project.run("simulate matrix.toml --as H100 --as 8xB200", gpus=None).findings("skipped_wrongly")
    again = project.run(finding["rerun"].removeprefix("gpurun "), gpus=None)
    assert again.expect(4, skipped_wrongly=1).case("test_it")
