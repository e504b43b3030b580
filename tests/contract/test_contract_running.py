"""Crashes, hangs, interrupts, workers and devices."""

import os
import signal
import time

import pytest

from support.project import gone, wait_until
from support.suites import GRID, REORDER, REORDER_MATRIX

WAITS = """
    import os, pathlib, time
    import pytest

    @pytest.mark.parametrize("n", range(6))
    def test_case(n):
        with open("runs.log", "a") as log:
            print(n, file=log)
        if n == 3 and not os.path.exists("waiting"):
            pathlib.Path("pid").write_text(str(os.getpid()))
            os.rename("pid", "waiting")
            time.sleep(80)
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_costs_one_case(project, jobs):
    project.write(
        "test_it.py",
        """
        import ctypes, os, signal
        import pytest

        @pytest.mark.parametrize("n", range(18))
        def test_case(n):
            if n % 6 == 1: ctypes.string_at(0)
            if n % 6 == 3: os._exit(0)
            if n % 6 == 5: os.kill(os.getpid(), signal.SIGKILL)
    """,
    )
    result = project.run(f"matrix.toml -j {jobs}").expect(1, ran=18)
    assert all(c["outcome"] == ("crashed" if c["params"]["n"] % 2 else "passed") for c in result.cases())


def test_a_native_hang_is_ended_with_its_children(project):
    project.write(
        "test_it.py",
        """
        import ctypes, pathlib, signal, subprocess

        def test_hangs():
            pathlib.Path("child").write_text(str(subprocess.Popen(["sleep", "80"]).pid))
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM, signal.SIGTERM, signal.SIGINT})
            ctypes.PyDLL(None).sleep(80)

        def test_after(): assert True
    """,
    )
    project.write("matrix.toml", 'tests = ["test_it.py"]\ntimeout = "2s"')
    result = project.finish(project.start("matrix.toml"), timeout=30).expect(1, ran=2)
    assert [result.case(n)["outcome"] for n in ("test_hangs", "test_after")] == ["timeout", "passed"]
    wait_until(lambda: gone(project.read("child")), 5)


def test_a_sticky_cuda_error_fails_one_case(project):
    project.write(
        "test_it.py",
        """
        import pytest
        broken = []

        @pytest.mark.parametrize("n", range(10))
        def test_case(n):
            if n == 2 or broken:
                broken.append(n)
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
    """,
    )
    assert [c["params"]["n"] for c in project.run().expect(1, ran=10).cases(outcome="failed")] == [2]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_finished(project, sent):
    project.write("test_it.py", WAITS)
    process = project.start("matrix.toml")
    wait_until((project.root / "waiting").exists)
    os.killpg(process.pid, sent)
    project.finish(process, timeout=20).expect(130, ran=3, not_run=3)
    wait_until(lambda: gone(project.read("waiting")), 5)


def test_resume_after_a_kill(project):
    project.write("test_it.py", WAITS)
    process = project.start("matrix.toml")
    wait_until((project.root / "waiting").exists)
    time.sleep(1)
    process.kill()
    wait_until(lambda: gone(project.read("waiting")), 10)
    project.run("matrix.toml --resume").expect(0, ran=6)
    assert project.read("runs.log").split() == list("0123345")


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
