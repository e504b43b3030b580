"""What `make test` does on a machine that lacks a part."""

import os
import subprocess
import sys

import pytest

from support.project import REPOSITORY

TESTS = """
    import pytest
    from support.needs import need_programs

    @pytest.mark.parametrize("name", ["python3.10", "python3.10", "chromium", "git", "actionlint"])
    def test_it(name): need_programs(name)
"""
PROGRAMS = {"python3.10": "#!/bin/sh\nexit 127", "chromium": "#!/no/such/shell", "git": "#!/bin/sh\nexit 0"}


@pytest.fixture
def run_tests(project):
    project.write("conftest.py", (REPOSITORY / "tests/conftest.py").read_text())
    project.write("test_it.py", TESTS)
    for name, script in PROGRAMS.items():
        project.write(f"bin/{name}", script)
        (project.root / "bin" / name).chmod(0o755)

    def run_tests(ci):
        env = {"CI": ci, "PATH": str(project.root / "bin"), "PYTHONPATH": str(REPOSITORY / "tests")}
        env = os.environ | env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [sys.executable, "-m", "pytest"], cwd=project.root, env=env, capture_output=True, text=True
        )
        return done.stdout

    return run_tests


def test_a_program_that_does_not_run_is_left_out_with_its_remedy(run_tests):
    ending = run_tests(ci="").partition("= left out =")[2]
    python, chromium, actionlint = [line for line in ending.splitlines() if "is missing" in line]
    assert "1 passed, 4 skipped" in ending
    assert python == "  2 tests: Python 3.10 is missing: put a python3.10 that can make a venv on the PATH"
    assert chromium == "  1 test:  Chromium is missing: apt install chromium" and "actionlint is missing" in actionlint


def test_ci_leaves_nothing_out(run_tests):
    assert "4 failed, 1 passed" in run_tests(ci="true")
