"""Scheduling and placement."""

import itertools
import os

import pytest

from support.needs import need_programs
from support.suites import GRID, LOGS, MEET, REORDER, REORDER_MATRIX

TIMED = (
    LOGS
    + """
    @pytest.mark.parametrize("n", range(6))
    def test_it(n):
        start = time.time()
        log("workers", os.getpid())
        while len(set(open("workers"))) < int(os.environ.get("AT_LEAST", 1)):
            time.sleep(0.01)
        time.sleep(0.4)
        log("use", n, os.environ.get("CUDA_VISIBLE_DEVICES"), start, time.time())
"""
)


def overlaps(project):
    uses = [line.split() for line in project.lines("use")]
    return [
        (a, b) for a, b in itertools.combinations(uses, 2) if float(a[2]) < float(b[3]) and float(b[2]) < float(a[3])
    ]


def test_an_expensive_fixture_is_set_up_once(project):
    for name in "abc":
        project.write(
            f"test_{name}.py",
            LOGS
            + """
    @pytest.fixture(scope="module")
    def model():
        log("models", __name__)
        time.sleep(1)

    @pytest.mark.parametrize("n", range(8))
    def test_it(model, n): pass
        """,
        )
    project.write("matrix.toml", 'tests = "test_*.py"')
    project.run("matrix.toml -j2").expect(0, ran=24)
    assert sorted(project.lines("models")) == ["test_a", "test_b", "test_c"]


def test_long_cases_start_first_the_next_time(project):
    project.write(
        "test_it.py",
        LOGS
        + """
    @pytest.mark.parametrize("n", range(40))
    def test_it(n):
        log("order", os.getpid(), n)
        time.sleep(0.6 if n == 39 else 0.005)
    """,
    )
    project.run()
    (project.root / "order").unlink()
    project.run("matrix.toml -j2").expect(0, ran=40)
    assert "39" in dict(line.split() for line in reversed(project.lines("order"))).values()


def test_an_xdist_group_stays_in_one_worker(project):
    project.write("pytest.ini", "[pytest]\nmarkers = xdist_group")
    project.write("test_it.py", TIMED + "\n    pytestmark = pytest.mark.xdist_group('one')")
    project.run("matrix.toml -j3").expect(0, ran=6)
    assert not overlaps(project)


@pytest.mark.parametrize(
    "jobs, env, expected",
    [(1, {}, "None None"), (64, {}, "1 false"), (64, {"OMP_NUM_THREADS": "7"}, "7 false")],
)
def test_threads_and_preallocation_are_capped_unless_set(project, monkeypatch, jobs, env, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    project.prefix = [*need_programs("taskset"), "--cpu-list", str(min(os.sched_getaffinity(0)))]
    project.write(
        "test_it.py",
        LOGS
        + """
    def test_it(): log("seen", os.getenv("OMP_NUM_THREADS"), os.getenv("XLA_PYTHON_CLIENT_PREALLOCATE"))
    """,
    )
    project.run(f"matrix.toml -j{jobs}", env=env).expect(0, ran=1)
    assert project.lines("seen") == [expected]


@pytest.mark.parametrize("memory, fitting", [("50GB", 1), ("40GB", 2)])
def test_cases_share_a_device_only_while_they_fit(project, memory, fitting):
    project.write("test_it.py", TIMED)
    project.matrix(f"gpus = 1\nmemory = '{memory}'\ntimeout = 20")
    project.run("matrix.toml -j6", gpus="h100 h100", env={"AT_LEAST": str(2 * fitting)}).expect(0, ran=6)
    uses = [(device, float(start), float(end)) for _, device, start, end in map(str.split, project.lines("use"))]
    most = {
        device: max(sum(on == device and start <= moment < end for on, start, end in uses) for _, moment, _ in uses)
        for device in "01"
    }
    assert most == {"0": fitting, "1": fitting}


def test_an_exclusive_case_has_nothing_beside_it(project):
    project.write("test_it.py", TIMED)
    project.matrix("exclusive = 'n == 2'")
    project.run("matrix.toml -j3", env={"AT_LEAST": "2"}).expect(0, ran=6)
    assert overlaps(project) and all("2" not in (a[0], b[0]) for a, b in overlaps(project))


def test_out_of_memory_beside_others_is_tried_again_alone(project):
    project.write(
        "test_it.py",
        LOGS
        + """
    @pytest.mark.parametrize("n", range(2))
    def test_it(n):
        first = not os.path.exists(f"tried{n}")
        log(f"tried{n}")
        if first or n:
            raise RuntimeError("CUDA out of memory.")
    """,
    )
    result = project.run("matrix.toml -j2").expect(1, ran=2)
    assert [case["outcome"] for case in result.cases()] == ["passed", "failed"]
    assert all("alone" in case["note"] for case in result.cases()) and len(project.lines("tried1")) == 2
    assert "run again alone" in result.output


def test_only_a_skip_that_caught_such_an_error_is_tried_again(project):
    project.write(
        "test_it.py",
        LOGS
        + """
    def test_caught():
        log("runs", "caught")
        try: raise RuntimeError("CUDA out of memory.")
        except RuntimeError: pytest.skip("too large")
    def test_worded():
        log("runs", "worded")
        pytest.skip("would run out of memory")
    """,
    )
    project.run("matrix.toml -j2").expect(4, skipped_wrongly=2)
    assert sorted(project.lines("runs")) == ["caught", "caught", "worded"]


def test_isolated_files_are_never_imported_together(project):
    for name in "ab":
        project.write(
            f"test_{name}.py",
            "import sys\nassert not hasattr(sys, 'taken')\nsys.taken = 1\ndef test_it(): pass",
        )
    project.write("matrix.toml", 'tests = "test_*.py"\nisolate = "file"')
    project.run().expect(0, ran=2)


@pytest.mark.parametrize("jobs", [1, 2])
def test_repeats_rebuild_only_what_belongs_to_the_case(project, jobs):
    project.write(
        "test_it.py",
        LOGS
        + """
    import unittest
    @pytest.fixture(scope="module")
    def wide(): log("events", "wide")
    @pytest.fixture
    def narrow(wide): log("events", "narrow")
    class TestIt:
        def test_it(self, narrow):
            assert not vars(self)
            self.used = True
    class TestOld(unittest.TestCase):
        def test_old(self): log("old")
    """,
    )
    project.matrix("repeat = 3")
    project.run(f"matrix.toml -j{jobs}").expect(0, ran=2)
    assert project.lines("events") == ["wide", "narrow", "narrow", "narrow"] and len(project.lines("old")) == 3


def test_workers_do_not_wipe_each_others_basetemp(project):
    project.write(
        "test_it.py",
        MEET.replace("test_it(n):", "test_it(n, tmp_path):") + "        assert tmp_path.exists()",
    )
    project.matrix("pytest_args = '--basetemp=scratch --junitxml=theirs.xml'\njobs = 2\ntimeout = 20")
    project.run().expect(0, ran=2)
    assert len(list(project.root.glob("scratch/*"))) == 2 and not (project.root / "theirs.xml").exists()


def test_fail_fast_accounts_for_the_rest(project):
    project.write("test_it.py", GRID.replace("n >= 0", "n != 2"))
    project.run("matrix.toml -x").expect(1, ran=3, not_run=9)


def test_workers_do_not_change_verdicts(project):
    project.write("test_it.py", REORDER)
    project.write("matrix.toml", REORDER_MATRIX)
    one, many = ([(c["id"], c["verdict"]) for c in project.run(f"matrix.toml -j {j}").cases()] for j in (1, 3))
    assert one == many and len(one) == 54


def test_isolation_and_repeats(project):
    project.write(
        "test_it.py",
        """
        import os
        import pytest
        seen = []

        @pytest.mark.parametrize("n", range(3))
        def test_alone(n):
            seen.append(n)
            assert set(seen) == {n}

        def test_unsteady():
            with open("count", "a") as log:
                log.write("x")
            assert os.path.getsize("count") != 2
    """,
    )
    project.write("matrix.toml", 'tests = ["test_it.py"]\nisolate = "case"\nrepeat = 3')
    assert [c["nodeid"] for c in project.run().expect(1, ran=4).cases(outcome="failed")] == [
        "test_it.py::test_unsteady"
    ]


def test_cases_get_their_own_devices_from_the_callers(project):
    project.write(
        "test_it.py",
        """
        import os, time

        def test_case(cp_size, turn):
            start = time.time()
            time.sleep(0.3)
            with open("use.log", "a") as log:
                print(cp_size, os.environ["CUDA_VISIBLE_DEVICES"], start, time.time(), file=log)
    """,
    )
    project.write(
        "matrix.toml",
        """
        tests = ["test_it.py"]
        gpus = "cp_size"
        axes = { cp_size = [2, 4, 8], turn = [0, 1, 2] }
    """,
    )
    project.run("matrix.toml -j 4", gpus="h100 " * 8, env={"CUDA_VISIBLE_DEVICES": "7,5,3,2"}).expect(
        0, ran=6, elsewhere=3
    )
    uses = [
        (int(n), set(d.split(",")), float(a), float(b))
        for n, d, a, b in map(str.split, project.read("use.log").splitlines())
    ]
    assert all(len(devices) == n and devices <= set("7532") for n, devices, _, _ in uses)
    assert not any(p[1] & q[1] and p[2] < q[3] and q[2] < p[3] for i, p in enumerate(uses) for q in uses[:i])


def test_the_projects_addopts(project):
    project.plugins = ["xdist.plugin"]
    project.write("test_it.py", GRID.replace("n >= 0", "n != 2"))
    project.write("pytest.ini", "[pytest]\naddopts = -n 2 -x --strict-markers")
    assert len(project.run().expect(1, ran=12).cases(outcome="failed")) == 1
    assert len(project.read("runs.log").split()) == 12


def test_jobs_and_timeout_follow_the_gpu_and_the_case(project):
    project.write("test_it.py", "import time\ndef test_hangs(): time.sleep(60)\ndef test_passes(): assert time")
    project.matrix("""
        jobs = "{'sm_90': 2}[architecture]"
        timeout = "'0.2s' if gpu.sm >= 90 and test.name == 'test_hangs' else '1h'"
    """)
    result = project.run().expect(1, ran=2)
    assert result.outcomes() == {"test_hangs": "timeout", "test_passes": "passed"} and "within 0.2 s" in result.output
    assert result.report["runs"][0]["workers"] == 2
    project.run(gpus="a100").refused("matrix.toml:3: jobs", "sm_80")
    assert project.run("plan matrix.toml --as H100", gpus=None).exit == 0
