"""Whenever the exit code is not 0, every output that was asked for says so."""

import json
import xml.etree.ElementTree as ET

import pytest

from support.project import wait_until
from support.suites import GRID

OUTPUTS = "--json r.json --junit-xml j.xml --markdown s.md --html r.html"


def assert_all_red(project, exit_code, why):
    saved = json.loads(project.read("r.json"))
    assert saved["exit_code"] == exit_code and why in saved["problems"][0]
    assert why in next(ET.parse(project.root / "j.xml").iter("error")).get("message")
    assert all(why in project.read(name) and "gpurun: clean" not in project.read(name) for name in ("s.md", "r.html"))


@pytest.mark.parametrize(
    "arguments, exit_code, why",
    [
        ("matrix.toml --require B200", 3, "B200"),
        ("absent.toml", 2, "absent.toml"),
        ("matrix.toml --no-such-flag", 2, "No such option"),
        ("matrix.toml --maxfail many", 2, "maxfail"),
        ("where test_it.py --as Z9", 2, "Z9"),
        ("report absent.json", 2, "absent.json"),
    ],
)
def test_a_command_that_cannot_start_replaces_the_last_runs_files(project, arguments, exit_code, why):
    for name in ("r.json", "j.xml", "s.md", "r.html"):
        project.write(name, "gpurun: clean")
    project.write("test_it.py", GRID)
    project.run(f"{arguments} {OUTPUTS}", report=None).refused(why, exit=exit_code)
    assert_all_red(project, exit_code, why)


def test_a_killed_run_leaves_no_green_file_and_its_report_is_neither_merged_nor_a_baseline(project):
    project.write("test_it.py", GRID)
    project.run(f"matrix.toml {OUTPUTS}", report=None)
    project.run(report="good.json")
    project.write("test_it.py", "import time\nopen('started', 'w').close()\ntime.sleep(60)")
    process = project.start(f"matrix.toml {OUTPUTS}", report=None)
    wait_until((project.root / "started").exists)
    process.kill()
    assert_all_red(project, 3, "has not ended")
    assert "r.json has no results" in project.run("report good.json r.json").expect(3, ran=12).output
    project.run("report r.json").expect(3)
    project.run("matrix.toml --baseline r.json").refused("r.json is no baseline")


def test_a_file_that_the_command_reads_is_not_replaced_by_a_refusal(project):
    project.write("test_it.py", GRID)
    project.run(report="last.json")
    before = project.read("last.json")
    project.run("matrix.toml --baseline last.json --json last.json --require B200", report=None).refused(exit=3)
    project.run("report last.json --json last.json --severity flakey=off", report=None).refused("flakey")
    project.run("matrix.toml --json test_it.py", report=None).refused("overwrite")
    assert project.read("last.json") == before and "test_case" in project.read("test_it.py")


def test_a_report_that_cannot_be_written_turns_the_others_red(project):
    project.write("test_it.py", GRID)
    result = project.run("matrix.toml --junit-xml j.xml --markdown /dev/full").expect(2, ran=12)
    assert "/dev/full" in result.report["problems"][0] and "/dev/full" in project.read("j.xml")


@pytest.mark.parametrize("edit", ["def (", "import pytest; pytest.importorskip('tritonn')", "import not_here"])
def test_a_case_that_can_no_longer_be_decided_has_stopped_running(project, edit):
    project.write("test_it.py", "def test_a(): assert __name__\ndef test_b(): assert __name__\n")
    project.write("test_other.py", GRID)
    project.run("where . --as H100 --as B200", report="main.json", gpus=None)
    project.write("test_it.py", project.read("test_it.py") + edit)
    [finding] = project.run("where . --as H100 --as B200 --baseline main.json", gpus=None).findings("stopped_running")
    assert (finding["severity"], finding["count"], finding["file"], finding["line"]) == ("error", 2, "test_it.py", 3)


SUBTESTS = """
    import unittest, pytest
    class TestGemm(unittest.TestCase):
        def test_some(self):
            for dtype in ("fp16", "fp8"):
                with self.subTest(dtype=dtype):
                    if dtype != "fp16":
                        self.skipTest("needs sm_90")  # here
                    self.assertTrue(dtype)
        @pytest.mark.xfail(reason="overflows")
        def test_marked(self):
            with self.subTest(): self.assertTrue(0)
    def test_one_fails(subtests):
        with subtests.test(): pytest.skip("no")
        with subtests.test(): assert 0
"""


def test_a_guard_that_skips_some_subtests_is_judged_unless_one_failed(project):
    project.write("test_it.py", SUBTESTS)
    for command in ("matrix.toml", "audit test_it.py"):
        result = project.run(command).expect(1, ran=2, skipped_wrongly=1)
        assert result.outcomes() == {"test_some": "passed", "test_marked": "xfailed", "test_one_fails": "failed"}
        assert [one["line"] for one in result.report["findings"]] == project.marked()
        assert "only some subtests" in result.output
    project.matrix("allow = [{}]")
    project.run("matrix.toml -k test_some").expect(0, skipped_correctly=1, unselected=2)
    simulated = project.run("where test_it.py --as H100 -k test_some", gpus=None)
    assert not simulated.expect(0, skipped=1, unselected=2).report["findings"]
