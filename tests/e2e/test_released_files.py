"""What earlier releases saved still opens."""

import json
import shutil
from collections import defaultdict

import pytest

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


def test_resume_starts_again_after_another_releases_run(interrupted):
    result = interrupted.run("matrix.toml --resume").expect(1, ran=12, skipped_wrongly=2)
    assert len(started(interrupted)[0]) == 14 and "another version of gpurun" in result.output


def test_last_failed_is_what_the_first_release_found_red(interrupted):
    interrupted.run("matrix.toml --last-failed").expect(1, ran=1, skipped_wrongly=2, unselected=11)
    assert started(interrupted) == [["test_fails", "test_skips", "test_challenged"]]


def test_the_case_that_the_first_release_found_long_starts_first(interrupted):
    interrupted.run("matrix.toml -j2").expect(1, ran=12, skipped_wrongly=2)
    assert "test_long" in [names[0] for names in started(interrupted)]
