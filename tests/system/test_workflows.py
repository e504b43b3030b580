"""The GitHub workflows that the docs show."""

import subprocess

import pytest

from support.docs import blocks
from support.needs import need_programs


@pytest.mark.parametrize(
    "workflow", [block for block in blocks("yaml") if "runs-on" in block], ids=lambda b: b.split()[1]
)
def test_workflows_pass_actionlint(workflow, tmp_path):
    [actionlint] = need_programs("actionlint")
    (tmp_path / "labels.yaml").write_text("self-hosted-runner: { labels: [H100, B200] }")
    command = [actionlint, "-config-file", tmp_path / "labels.yaml", "-"]
    done = subprocess.run(command, input=workflow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
