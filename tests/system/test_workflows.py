"""The GitHub workflows that the docs show, and the pipeline of docs/ci.md."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

from support.docs import blocks, page
from support.needs import need_programs
from support.project import GPURUN


@pytest.mark.parametrize(
    "workflow", [block for block in blocks("yaml") if "runs-on" in block], ids=lambda b: b.split()[1]
)
def test_workflows_pass_actionlint(workflow, tmp_path):
    [actionlint] = need_programs("actionlint")
    (tmp_path / "labels.yaml").write_text("self-hosted-runner: { labels: [H100, B200] }")
    command = [actionlint, "-config-file", tmp_path / "labels.yaml", "-"]
    done = subprocess.run(command, input=workflow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scripts_of(job, **values):
    """What each `run` step of one job of the pipeline runs, with those of its expressions filled in that are given."""
    [text] = re.findall(rf"^  {job}:\n((?:    .*\n)+)", page("ci.md").partition("```yaml")[2], re.MULTILINE)
    text = re.sub(r"\$\{\{ \S*?(\w+) \}\}", lambda found: str(values.get(found[1], found[0])), text)
    steps = re.findall(r"^      [- ] run: ([>|]?)(.*\n(?: {10}.*\n)*)", text, re.MULTILINE)
    return [script if style == "|" else " ".join(script.split()) for style, script in steps]


def commands_of(job, **values):
    """The arguments of each `gpurun` command."""
    return [script.removeprefix("gpurun ") for script in scripts_of(job, **values) if script.startswith("gpurun ")]


MATRIX = re.search(r"```toml\n(.*?)```", page("ci.md"), re.DOTALL)[1]
CI = {"ci/matrix.toml": MATRIX, "ci/waives.txt": "", "ci/install.sh": "pip install gpurun"}
RUNS = "import pytest\ndef test_a(): assert __name__\ndef test_b(): assert __file__\n"
STOPPED = RUNS.replace("def test_b", "@pytest.mark.skip\ndef test_b")
NOTHING_RUNS = f"{RUNS}pytestmark = pytest.mark.skip"


@pytest.mark.parametrize(
    "base_ci, before, after, exit, said",
    [
        pytest.param({}, STOPPED, STOPPED, 0, "::warning file", id="it adds the job, beside an old finding"),
        pytest.param({}, RUNS, STOPPED, 4, "stopped_running", id="it adds the job, and a skip"),
        pytest.param(CI, NOTHING_RUNS, RUNS, 0, "Clean", id="it mends a red base"),
        pytest.param(CI | {"ci/matrix.toml": "tests = "}, RUNS, RUNS, 0, "without a baseline", id="it mends a matrix"),
    ],
)
def test_the_pull_request_job(project, base_ci, before, after, exit, said):
    need_programs("git")
    shell = replace(project, program="sh")
    project.write(".git/bin/pip", "#!/bin/sh\n")  # gpurun is here already
    (project.root / ".git/bin/pip").chmod(0o755)
    env = {"PATH": os.pathsep.join([f"{project.root}/.git/bin", os.path.dirname(GPURUN), os.environ["PATH"]])}

    def run(script):
        return shell.run(f"-e -c {shlex.quote(script)}", gpus=None, env=env, report=None)

    for files in (base_ci | {"tests/test_it.py": before}, CI | {"tests/test_it.py": after}):
        for name, text in files.items():
            project.write(name, text)
        assert run("git init && git add . && git -c user.name=t -c user.email=t@localhost commit -m t").exit == 0
    change = run("git checkout --quiet --detach && git rev-parse HEAD").output.strip()
    env |= {"GITHUB_ACTIONS": "true", "GITHUB_SHA": change, "GITHUB_OUTPUT": ".git/output"}

    for script in scripts_of("where")[:-1]:
        assert (base := run(script)).exit == 0 and "::error" not in base.output, base.output
    assert run('test "$(git rev-parse HEAD)" = "$GITHUB_SHA" && git diff --quiet HEAD').exit == 0
    outputs = {"option": ""} | dict(line.split("=", 1) for line in project.lines(".git/output"))
    checked = run(scripts_of("where", **outputs)[-1])
    assert checked.exit == exit and said in base.output + checked.output, checked.output


def test_the_pipeline_runs_as_it_is_written(project):
    project.write("ci/matrix.toml", MATRIX)
    project.write("ci/waives.txt", "full:H100/tests/test_it.py::test_blackwell SKIP (no tcgen05)")
    grid = "".join(f"@pytest.mark.parametrize('{name}', range(2))\n" for name in "abc")
    tests = f"""import device, os, pytest
{grid}def test_grid(a, b, c): assert a + b + c < 4
def test_blackwell(): assert device.capability() >= (10, 0)
def test_flaky(): assert os.path.exists("seen") or open("seen", "w").close()
"""
    project.write("tests/test_it.py", tests)

    def run(command, **options):
        result = project.run(command, report=None, **options)
        return result.exit, result.output

    status, output = run(*commands_of("sample", number=12))
    assert status == 0 and "This is a sample" in output and "1 flaky" in output

    for night in (1, 2):
        shutil.rmtree(project.root / "reports", ignore_errors=True)
        for gpu, shard in [("H100", 1), ("H100", 2), ("B200", 1), ("B200", 2)]:
            status, output = run(*commands_of("nightly", gpu=gpu, shard=shard), gpus=gpu.lower())
            assert status == 0 and ("last.json.gz is missing" in output) == (night == 1)
        status, output = run(*commands_of("fleet"), gpus=None)
        assert status == 0 and "19 ran, 1 skipped correctly" in output
    (project.root / "reports/B200-2.json.gz").unlink()
    status, output = run(*commands_of("fleet"), gpus=None)
    assert status == 3 and "lacks shard 2/2 of sm_100" in output
