"""CI outputs, shards, merges and baselines."""

import json
import os
import subprocess
import xml.etree.ElementTree as ET

from support.project import GPURUN, INHERITED
from support.suites import GRID, REORDER, REORDER_FIXED, REORDER_MATRIX, ROUNDING, ROUNDING_MATRIX


def test_junit_and_github(project):
    project.write("test_it.py", REORDER)
    project.write("matrix.toml", REORDER_MATRIX)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    result = project.run("matrix.toml --junit-xml out/junit.xml", env=env)
    cases = list(ET.fromstring(project.read("out/junit.xml").encode()).iter("testcase"))
    assert len({(c.get("classname"), c.get("name")) for c in cases}) == len(cases) == 54
    assert [sum(c.find(tag) is not None for c in cases) for tag in ("failure", "skipped")] == [14, 3]
    [annotation] = [line for line in result.output.splitlines() if line.startswith("::error")]
    assert "file=test_it.py" in annotation and f"line={project.line_of('test_it.py', 'pytest.skip')}" in annotation
    assert "14" in project.read("summary.md")


def test_text_from_tests_stays_text(project):
    project.write(
        "test_it.py",
        r"""
        import pytest

        @pytest.mark.parametrize("kind", ["fp16-128"])
        def test_mm(kind):
            pytest.skip("[/tmp/x] <img src=x onerror=y> </script> \x1b[2J\x00 \udcff\n::warning::forged")
    """,
    )
    result = project.run("matrix.toml --html r.html --junit-xml r.xml --markdown r.md", env={"GITHUB_ACTIONS": "true"})
    result.expect(4, skipped_wrongly=1)
    assert "test_mm[fp16-128]" in result.output and "\x1b[2J" not in result.output and "\x00" not in result.output
    assert not any(line.strip().startswith("::warning::forged") for line in result.output.splitlines())
    assert "<img src=x" not in project.read("r.html")
    assert ET.fromstring(project.read("r.xml").encode()).find(".//failure") is not None


def test_json_alone_on_standard_output(project):
    project.write("test_it.py", "print('noise')\ndef test_ok(): print('more noise')")
    env = {k: v for k, v in os.environ.items() if not k.startswith(INHERITED)}
    done = subprocess.run([GPURUN, "matrix.toml", "--json", "-"], cwd=project.root, env=env, capture_output=True)
    assert json.loads(done.stdout)["summary"]["ran"] == 1


def test_shards_cover_every_case_once(project):
    project.write("test_it.py", GRID)
    for m in (1, 2, 3):
        assert project.run(f"matrix.toml --shard {m}/3", report=f"{m}.json").exit == 0
    assert sorted(map(int, project.read("runs.log").split())) == list(range(12))
    project.run("report 1.json 2.json 3.json").expect(0, ran=12)
    project.run("report 1.json 3.json").refused("2/3", exit=3)


def test_a_case_that_runs_on_no_machine(project):
    project.write("test_it.py", ROUNDING)
    project.write("matrix.toml", 'axes.architecture = ["sm_80", "sm_90", "sm_100"]\n' + ROUNDING_MATRIX)
    for card in ("a100", "h100", "b200"):
        assert project.run(gpus=card, report=f"{card}.json").exit == 0
    partial = project.run("report --fleet a100.json h100.json")
    assert partial.exit == 4 and sum(f["count"] for f in partial.findings("never_ran")) == 2
    assert "sm_100" in partial.findings("missing_architecture")[0]["message"]
    whole = project.run("report --fleet a100.json h100.json b200.json")
    assert whole.exit == 0 and len(whole.report["machines"]) == 3


def test_a_baseline_fails_only_what_is_new(project):
    project.write("test_it.py", REORDER + "\n    def test_other(): assert True\n")
    project.write("matrix.toml", REORDER_MATRIX)
    assert project.run(report="base.json").exit == 4
    project.write("test_it.py", "\n    # moves every line" + REORDER + "\n    def test_other(): assert True\n")
    assert project.run("matrix.toml --baseline base.json").exit == 0
    project.write("test_it.py", REORDER_FIXED)
    vanished = project.run("matrix.toml --baseline base.json")
    assert vanished.exit == 4 and sum(f["count"] for f in vanished.findings("stopped_running")) == 2


def test_a_file_that_no_suite_lists(project):
    project.write("test_it.py", GRID)
    project.write("test_forgotten.py", "def test_x(): assert 0")
    project.write("matrix.toml", 'tests = ["test_it.py"]\ncover = ["test_*.py"]')
    [finding] = project.run().expect(4, ran=12).findings("unlisted_file")
    assert finding["file"] == "test_forgotten.py"


def test_unreadable_reports(project):
    project.write("cut.json", '{"format": 1, "cases": [')
    project.write("later.json", '{"format": 99}')
    project.run("report cut.json").refused("cut.json")
    project.run("report later.json").refused("later.json", "99")
