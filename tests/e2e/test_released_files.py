"""What earlier releases saved still opens."""

import json
import shutil

from support.project import SAMPLES


def test_format_1_files_still_open_whole(project):
    shutil.copytree(SAMPLES, project.root, dirs_exist_ok=True)
    saved = json.loads(project.read("report-1.json"))
    reread = project.run("report report-1.json").report
    for key in ("exit_code", "machines", "summary", "cases", "runs"):
        assert reread[key] == saved[key]
    planned = project.run("plan matrix-1.toml --as profile-1.json", gpus=None)
    assert {case["id"] for case in planned.cases()} == {case["id"] for case in saved["cases"]}
