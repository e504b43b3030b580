"""Every output against its schema and its limits."""

import json
import os
import pty
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import jsonschema
import pytest
import xmlschema

from gpurun.matrix.schema import schema as matrix_schema
from support.needs import JUNIT_SCHEMA, need, need_programs
from support.project import GPURUN, INHERITED
from support.suites import (
    EVERY_OUTCOME,
    GRID,
    HOSTILE,
    REORDER,
    REORDER_MATRIX,
)


def schema(kind):
    return json.loads(subprocess.run([GPURUN, "schema", kind], capture_output=True, check=True).stdout)


def test_junit_fits_jenkinss_schema_and_counts_true(project):
    published = Path(sys.prefix, "share/junit-10.xsd")
    need(published.exists(), JUNIT_SCHEMA)
    project.write("test_it.py", EVERY_OUTCOME)
    project.run("matrix.toml --maxfail 5 --junit-xml r.xml")
    document = xmlschema.XMLSchema(published).to_dict(project.root / "r.xml")
    cases = document["testsuite"][0]["testcase"]
    assert [case["@name"] for case in cases if not {"failure", "error", "skipped"} & set(case)] == [
        "test_passes",
        "test_xpasses",
    ]
    assert (int(document["@tests"]), int(document["@failures"]), int(document["@errors"])) == (14, 5, 6)


@pytest.mark.parametrize("command", ["run matrix.toml", "plan matrix.toml", "audit", "simulate matrix.toml --as B200"])
def test_reports_fit_their_schema(project, command):
    project.write("test_it.py", EVERY_OUTCOME)
    report, validator = project.run(command).report, jsonschema.Draft202012Validator(schema("report"))
    validator.validate(report)
    report["cases"][0]["verdict"] = "maybe"
    assert not validator.is_valid(report)


def test_annotations_are_from_the_repository_and_within_githubs_limits(project):
    (project.root / ".git").mkdir()
    project.write(
        "a,b/test_it.py",
        "import pytest\n" + "".join(f"def test_{n}(): pytest.skip('{'%' * 5000}')\n" for n in range(300)),
    )
    project.write("a,b/m.toml", 'tests = "test_it.py"')
    project.prefix = ["env", "--chdir=a,b"]
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    project.write("summary.md", "earlier\n")
    lines = [line for line in project.run("m.toml", env=env, report=None).output.splitlines() if line.startswith("::")]
    assert len(lines) == 10 and max(map(len, lines)) < 4096 and "291 more" in lines[-1]
    assert lines[0].startswith("::error file=a%2Cb/test_it.py,line=2,")
    assert project.read("summary.md").startswith("earlier\n## gpurun") and len(project.read("summary.md")) < 65_536


def test_text_from_tests_is_inert_in_logs_and_markdown(project):
    project.write("test_it.py", HOSTILE)
    output = project.run("matrix.toml --markdown r.md", env={"PYTHONIOENCODING": "ascii"}).output
    assert not re.search(r"^\s*::|##\[|\x1b|\r", output, re.MULTILINE) and "Traceback" not in output
    prose = re.sub(r"<pre>.*?</pre>", "", project.read("r.md"), flags=re.DOTALL)
    assert "<img" not in project.read("r.md") and not re.search(r"@everyone|(?<!\\)\]\(|(?<!\\)`", prose)


def test_a_full_disk_leaves_a_whole_file_that_is_not_green(project):
    project.write("test_it.py", GRID.replace("range(12)", "range(400)"))
    project.run(report="kept.json")
    before = project.read("kept.json")
    project.prefix = [*need_programs("prlimit"), f"--fsize={len(before) // 2}"]
    result = project.run("matrix.toml --json kept.json --markdown r.md", report=None)
    result.refused("kept.json", "400 ran")
    assert json.loads(project.read("kept.json"))["exit_code"] == 3 and "400 ran" in project.read("r.md")
    assert not list(project.root.glob(".*.tmp"))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_of_80_columns(project, no_color):
    project.write("test_it.py", GRID.replace("assert n >= 0", "if n % 2: pytest.skip('a long reason ' * 9 + str(n))"))
    project.matrix(f"axes.n = {list(range(6))}")
    leader, follower = pty.openpty()
    env = os.environ | {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": no_color}
    with (
        subprocess.Popen([GPURUN, "matrix.toml"], cwd=project.root, env=env, stdout=follower),
        open(leader, "rb") as screen,
    ):
        os.close(follower)
        shown = b""
        with pytest.raises(OSError):  # how a terminal says that it has closed
            while True:
                shown += screen.read1()
    assert bool(re.search(rb"\x1b\[[\d;]*3\dm", shown)) == (not no_color) and b"Collecting" in shown
    lines = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()).splitlines()
    assert [line for line in lines if len(line) > 80 and "pytest.skip" not in line] == []


def test_a_closed_pipe_is_no_traceback(project):
    project.write("test_it.py", GRID)
    done = subprocess.run(
        f"{GPURUN} matrix.toml --json r.json | true", shell=True, cwd=project.root, capture_output=True
    )
    assert done.stderr == b"" and json.loads(project.read("r.json"))["summary"]["ran"] == 12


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


def test_the_command_prints_the_matrix_schema():
    assert schema("matrix") == {"$schema": "https://json-schema.org/draft/2020-12/schema", **matrix_schema()}
