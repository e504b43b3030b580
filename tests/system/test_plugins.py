"""Beside the pytest plugins that GPU projects use."""

import json
import subprocess
import sys

import pytest

from support.suites import GRID

AUTOLOAD = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}


def installed_apart(tmp_path_factory, *packages):
    folder = tmp_path_factory.mktemp("plugins")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *packages]
    subprocess.run(command, check=True)
    return AUTOLOAD | {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def randomly(tmp_path_factory):
    """Kept out of our own environment, where it would shuffle every suite that gpurun is tried on."""
    return installed_apart(tmp_path_factory, "pytest-randomly")


def test_a_fake_file_system_does_not_cut_the_worker_off(project, tmp_path_factory):
    project.write(
        "test_it.py", "import os\ndef test_it(fs): assert not os.path.exists(__file__)\ndef test_next(): pass"
    )
    project.run(env=installed_apart(tmp_path_factory, "pyfakefs")).expect(0, ran=2)


def test_each_suite_is_held_to_its_own_coverage(project):
    for name, untested in (("a", ""), ("b", "def untested():\n    return 2\n")):
        project.write(f"lib_{name}.py", f"def tested():\n    return 1\n{untested}")
        project.write(f"test_{name}.py", f"import lib_{name}\ndef test_it(): assert lib_{name}.tested()")
    suite = '[[suite]]\nname = "{0}"\ntests = "test_{0}.py"\npytest_args = ["--cov=lib_{0}", "--cov-fail-under=100"]\n'
    project.write("matrix.toml", suite.format("a") + suite.format("b"))
    [finding] = project.run(env=AUTOLOAD).expect(4, ran=2).findings("low_coverage")
    assert finding["message"] == "Coverage is 75.00%, and --cov-fail-under is 100."


def test_one_job_keeps_the_order_that_pytest_randomly_chose(project, randomly):
    project.write("test_it.py", GRID)
    planned = [case["params"]["n"] for case in project.run("matrix.toml -- --randomly-seed=1", env=randomly).cases()]
    assert list(map(int, project.lines("runs.log"))) == planned != sorted(planned)


@pytest.mark.parametrize("jobs", [1, 2])
def test_all_of_them_at_once(project, randomly, jobs):
    project.write("pytest.ini", "[pytest]\naddopts = -n 2 --dist loadfile --lf --sw")
    project.write(
        "test_it.py",
        """
        import asyncio, os, time
        import pytest
        from hypothesis import given, strategies

        @pytest.mark.flaky(reruns=1)
        def test_flaky():
            first = not os.path.exists("tried")
            open("tried", "w").close()
            assert not first
        @pytest.mark.timeout(1)
        def test_slow(): time.sleep(30)
        @pytest.mark.asyncio
        async def test_async():
            await asyncio.sleep(0)
            if True: pytest.skip("async")
            assert True
        @given(strategies.integers())
        def test_property(n):
            if True: pytest.skip("property")
            assert n == n
    """,
    )
    result = project.run(f"audit -j{jobs}", env=randomly).expect(1, ran=2, skipped_wrongly=2)
    assert result.outcomes() == {
        "test_flaky": "passed",
        "test_slow": "failed",
        "test_async": "skipped",
        "test_property": "skipped",
    }
    assert "collected for itself" not in result.output


@pytest.mark.parametrize("cases, exit", [(12, 0), (11, 4)])
def test_coverage_from_all_workers_adds_up(project, cases, exit):
    project.write("library.py", "".join(f"def f{n}():\n    return {n}\n" for n in range(12)))
    tests = GRID.replace("n >= 0", "getattr(library, f'f{n}')() == n").replace("12", str(cases))
    project.write("test_it.py", "    import library" + tests)
    project.write(
        "pytest.ini",
        "[pytest]\naddopts = --cov=library --cov-fail-under=100 --cov-report=json --cov-report=term",
    )
    project.matrix("isolate = 'case'\njobs = 2" if exit else "jobs = 3")
    result = project.run(env=AUTOLOAD).expect(exit, ran=cases)
    assert json.loads(project.read("coverage.json"))["totals"]["covered_lines"] == 12 + cases
    assert "TOTAL" in result.output and bool(result.findings("low_coverage")) == bool(exit)


def test_plugins_that_write_a_file_for_the_run_have_every_case_once(project, tmp_path_factory):
    env = installed_apart(tmp_path_factory, "pytest-split", "pytest-reportlog", "pytest-benchmark", "py-cpuinfo2")
    project.write(
        "test_it.py", GRID + "\n    def test_speed(benchmark): assert benchmark(int) == 0 and benchmark.stats"
    )
    options = "-- --store-durations --report-log=log.jsonl --benchmark-max-time=0.01"
    result = project.run(f"matrix.toml -j2 {options}", env=env).expect(0, ran=13)
    project.run(f"where test_it.py --as H100 {options}", env=env)
    assert len(json.loads(project.read(".test_durations"))) == 13 and "Rounds" in result.output
    assert sum(json.loads(line).get("when") == "call" for line in project.lines("log.jsonl")) == 13
