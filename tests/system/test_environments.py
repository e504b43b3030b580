"""Installed as users install it, on other Pythons and with other pytests. These reach the package index."""

import os
import shutil
import subprocess
import sys

import pytest

from support import changed_suite
from support.needs import need_programs
from support.project import REPOSITORY
from support.suites import EVERY_OUTCOME, REORDER, REORDER_MATRIX


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, python, *packages):
    call(python, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "--quiet", *packages)
    return folder / "bin"


@pytest.fixture
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(REPOSITORY / "gpurun", folder / "gpurun", symlinks=True)
    shutil.copytree(REPOSITORY / "docs", folder / "docs")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


@pytest.mark.parametrize("way, python", [("wheel", "python3.10"), ("sdist", "python3.14"), ("git", ""), ("pipx", "")])
def test_installed_outside_the_checkout(project, checkout, way, python):
    [python] = need_programs(python) if python else [sys.executable]
    home = project.root / "installed"
    if way == "pipx":
        places = {f"PIPX_{name}": str(home / name) for name in ("HOME", "MAN_DIR")} | {
            "PIPX_BIN_DIR": str(home / "bin")
        }
        call(python, "-m", "pipx", "install", checkout, env=os.environ | places)
    elif way == "git":
        need_programs("git")
        call(
            "git init && git add . && git -c user.name=t -c user.email=t@localhost commit -m t",
            shell=True,
            cwd=checkout,
        )
        environment(home, python, f"git+file://{checkout}")
    else:
        call(sys.executable, "-m", "build", f"--{way}", cwd=checkout)
        environment(home, python, *checkout.glob("dist/*"))
    shutil.rmtree(checkout)
    project.program = str(home / "bin/gpurun")
    project.write("test_it.py", REORDER)
    project.write("matrix.toml", REORDER_MATRIX)
    project.run("matrix.toml -j2 --html r.html").expect(4, ran=37, skipped_correctly=3, skipped_wrongly=14)
    assert "To fix it" in project.run("explain flaky", report=None).output


@pytest.mark.parametrize("python, release", [("python3.10", "7.4.*"), ("", "8.2.*"), ("python3.14", "")])
def test_an_environment_with_only_pytest_gives_the_same_results(project, tmp_path_factory, python, release):
    [python] = need_programs(python) if python else [sys.executable]
    other = environment(tmp_path_factory.mktemp("other"), python, f"pytest=={release}" if release else "pytest")
    project.write(
        "test_it.py",
        EVERY_OUTCOME
        + """
    def test_supplied(n):
        import importlib.util, json
        assert json.dumps(n) and not importlib.util.find_spec("msgspec") or n
    """,
    )
    project.write("broken/conftest.py", "import pytest\npytest.importorskip('moved_away')")
    project.write("broken/test_x.py", "def test_x(): pass")
    project.write(
        "matrix.toml",
        """
        tests = ["test_it.py", "broken"]
        jobs = 2
        repeat = 2
        axes.n = [0, 1]
        calls = [{ when = "n == 1 or test.name == 'test_passes'", required = "json:dumps" }]
    """,
    )

    def essence(command, env):
        result = project.run(command, env=env)
        return {
            c["nodeid"]: (c["outcome"], c["verdict"], c["challenge"], c["skip"] and c["skip"]["line"])
            for c in result.cases()
        }

    for command in ("matrix.toml --challenge", "simulate matrix.toml --as sm_90"):
        ours, theirs = essence(command, {}), essence(command, {"VIRTUAL_ENV": str(other.parent)})
        if "simulate" not in command:  # it passes only where gpurun's packages are absent
            assert [seen.pop("test_it.py::test_supplied[0]")[0] for seen in (ours, theirs)] == [
                "failed",
                "passed",
            ]
        assert ours == theirs


def test_an_interpreter_without_pytest(project):
    call(sys.executable, "-m", "venv", "--without-pip", project.root / "bare")
    project.run("matrix.toml --python bare").refused("bare/bin/python", "pytest", exit=3)


@pytest.mark.parametrize("python, release", [("python3.10", "7.4.*"), ("python3.14", "")])
def test_selection_by_change_with_a_profile_function_and_with_monitoring(project, tmp_path_factory, python, release):
    python, _ = need_programs(python, "cc")
    other = environment(tmp_path_factory.mktemp("other"), python, f"pytest=={release}" if release else "pytest")
    project.write("matrix.toml", 'tests = "."\nallow = [{}]')
    changed_suite.check(project, changed_suite.CORNERS.values(), f"--python {other / 'python'}")
