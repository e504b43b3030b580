"""What earlier releases saved still opens."""

import json
import shutil
from collections import Counter, defaultdict

import pytest

from gpurun.matrix import load
from gpurun.plan.selection import Selection
from gpurun.run.options import Options
from gpurun.run.pipeline import Pipeline
from gpurun.run.state import State
from support.project import SAMPLES


def test_format_1_files_still_open_whole(project):
    shutil.copytree(SAMPLES, project.root, dirs_exist_ok=True)
    saved = json.loads(project.read("report-1.json"))
    reread = project.run("report report-1.json").report
    for key in ("exit_code", "machines", "summary", "cases", "runs"):
        assert reread[key] == saved[key]
    planned = project.run("plan matrix-1.toml --as profile-1.json", gpus=None)
    assert {case["id"] for case in planned.cases()} == {case["id"] for case in saved["cases"]}


@pytest.fixture
def interrupted(project):
    """The project as the first release left it, part-way through a run."""
    sample = SAMPLES / "state-1"
    for name in ("matrix.toml", "interrupted_suite.py"):
        shutil.copy(sample / name, project.root)
    for saved in (sample / "state").iterdir():
        project.write(f".gpurun/{saved.name}", saved.read_text().replace("@ROOT@", str(project.root)))
    return project


def started(project):
    """The cases that each worker began, in order."""
    by_worker = defaultdict(list)
    for pid, name in map(str.split, project.lines("runs.log")):
        by_worker[pid].append(name)
    return list(by_worker.values())


def test_resume_keeps_what_the_first_release_finished(interrupted):
    result = interrupted.run("matrix.toml --resume").expect(1, ran=12, skipped_wrongly=2)
    assert started(interrupted) == [["test_interrupted", "test_never_began"]]
    assert {name: outcome for name, outcome in result.outcomes().items() if outcome != "passed"} == {
        "test_fails": "failed",
        "test_skips": "skipped",
        "test_challenged": "skipped",
    }
    assert result.case("test_fails")["failure"]["line"] == interrupted.line_of("interrupted_suite.py", '"other"')
    skip = result.case("test_skips")["skip"]
    assert (skip["file"], skip["line"]) == ("interrupted_suite.py", interrupted.line_of(skip["file"], "too small"))
    assert (skip["message"], skip["condition"], skip["values"]) == ("too small", "size < 4", {"size": 3})
    assert result.case("test_long")["duration"] >= 1


def test_resume_challenges_only_the_guard_that_the_first_release_had_not(interrupted):
    result = interrupted.run("matrix.toml --resume --challenge")
    assert started(interrupted) == [["test_interrupted", "test_never_began"], ["test_skips"]]
    assert [result.case(name)["challenge"] for name in ("test_skips", "test_challenged")] == ["failed", "passed"]


def test_last_failed_is_what_the_first_release_found_red(interrupted):
    interrupted.run("matrix.toml --last-failed").expect(1, ran=1, skipped_wrongly=2, unselected=11)
    assert started(interrupted) == [["test_fails", "test_skips", "test_challenged"]]


def test_the_case_that_the_first_release_found_long_starts_first(interrupted):
    interrupted.run("matrix.toml -j2").expect(1, ran=12, skipped_wrongly=2)
    assert "test_long" in [names[0] for names in started(interrupted)]


def test_a_report_is_salvaged_from_what_the_first_release_left(interrupted):
    pipeline = Pipeline("run", [load.load(interrupted.root / "matrix.toml")], Selection(), Options(), None)
    report = pipeline.salvage(State(interrupted.root / ".gpurun"))
    assert Counter(case.verdict for case in report.cases) == {"ran": 10, "skipped_wrongly": 2, "not_run": 2}
