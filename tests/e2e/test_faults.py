"""Crashes, hangs and poisoned contexts, in every phase."""

import os
import random
import signal
import time

import pytest

from support.project import gone, wait_until


def test_death_in_each_phase_costs_one_case(project):
    project.write("test_import.py", "import ctypes\nctypes.string_at(0)")
    project.write(
        "test_it.py",
        """
        import ctypes, os
        import pytest

        @pytest.fixture
        def dies_early(): os._exit(3)
        @pytest.fixture
        def dies_late():
            yield
            os.abort()

        def test_setup(dies_early): pass
        def test_call():
            print("last words")
            ctypes.string_at(0)
        def test_teardown(dies_late): pass
        def test_exit(): pytest.exit("enough")
        def test_interrupt(): raise KeyboardInterrupt
        def test_after(): pass
    """,
    )
    project.write("matrix.toml", 'tests = "test_*.py"')
    result = project.run().expect(1, ran=5, not_run=2)
    assert list(result.outcomes().values()) == ["crashed"] * 4 + ["error"] * 2 + ["passed"]
    call = result.case("test_call")
    assert call["failure"]["line"] == project.line_of("test_it.py", "string_at") and "last words" in call["output"]
    assert "SIGSEGV" in result.output and "in test_call" in result.output and "_pytest" not in call["failure"]["detail"]


def test_a_timeout_shows_its_stack_and_ends_even_a_daemon(project):
    project.write(
        "test_it.py",
        """
        import pathlib, subprocess, time
        def test_hangs():
            subprocess.run("setsid sh -c 'echo $$ > daemon; exec sleep 80' &", shell=True)
            time.sleep(80)
        def test_after():
            assert not pathlib.Path("/proc", open("daemon").read().strip(), "exe").exists()
    """,
    )
    result = project.run("matrix.toml --timeout 2s").expect(1, ran=2)
    assert result.outcomes() == {"test_hangs": "timeout", "test_after": "passed"}
    assert result.case("test_hangs")["failure"]["line"] == 4


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_probe_finds_a_poisoned_context_that_no_text_shows(project, driver, jobs):
    project.write(
        "test_it.py",
        """
        import pytest
        from driver import cuda

        @pytest.mark.parametrize("n", range(20))
        def test_it(n):
            cuda.cuInit(0)
            if n == 5:
                cuda.trip_assert()
            assert cuda.cuCtxSynchronize() == 0
    """,
    )
    assert len(project.run(f"matrix.toml -j{jobs}").expect(1, ran=20).cases(outcome="failed")) == 1


def test_an_ordinary_failure_keeps_its_worker(project):
    project.write(
        "test_it.py",
        """
        seen = []
        def test_a():
            seen.append("illegal memory access")
            assert 0
        def test_b(): assert seen
    """,
    )
    assert project.run().outcomes() == {"test_a": "failed", "test_b": "passed"}


def test_output_is_bounded(project):
    project.write("test_it.py", "def test_it():\n    print('start', 'x' * 10**7, 'end')\n    assert 0")
    output = project.run().cases()[0]["output"]
    assert "start" in output and output.endswith("end") and len(output) < 40_000


def test_a_worker_that_lacks_a_case_makes_the_run_incomplete(project):
    project.write("test_it.py", "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_it(n): pass")
    project.matrix("isolate = 'case'")
    assert "did not collect" in project.run().expect(3, not_run=1).output


def test_workers_that_cannot_start_end_the_run_with_every_case_accounted_for(project):
    project.write(
        "test_it.py",
        """
        import os
        if os.path.exists("broken"): os._exit(1)
        def test_a():
            open("broken", "w")
            os.abort()
        def test_b(): pass
    """,
    )
    assert "found no worker" in project.run().expect(3, ran=1, not_run=1).output


@pytest.mark.parametrize("seed, matrix", [(1, "jobs = 1"), (2, "jobs = 3"), (3, "jobs = 3\nfork = false")])
def test_workers_killed_at_random_lose_no_case(project, seed, matrix):
    project.write(
        "test_it.py",
        """
        import os, time
        import pytest

        @pytest.mark.parametrize("n", range(300))
        def test_it(n):
            with open("log", "a") as log:
                print(n, os.getpid(), os.getppid(), file=log)
            time.sleep(0.01 * (n % 3))
    """,
    )
    project.matrix(matrix)
    process, chance, killed = project.start("matrix.toml"), random.Random(seed), set()
    while process.poll() is None and len(killed) < 10:
        time.sleep(chance.uniform(0, 0.15))
        for line in project.lines("log")[-1:]:
            victim = int(line.split()[chance.choice([1, 1, 1, 2])])  # sometimes the template
            if victim not in (process.pid, 1, *killed) and is_a_worker_of(project, victim):
                os.kill(victim, signal.SIGKILL)
                killed.add(victim)
    result = project.finish(process)
    assert killed and [case["params"]["n"] for case in result.cases()] == list(range(300))
    crashed = result.cases(outcome="crashed")
    assert len(crashed) <= len(killed) and len(result.cases(outcome="passed")) == 300 - len(crashed)
    runs = [int(line.split()[0]) for line in project.lines("log")]
    assert len(runs) == len(set(runs))


def is_a_worker_of(project, pid):
    try:
        return os.readlink(f"/proc/{pid}/cwd") == str(project.root)
    except OSError:
        return False


def test_a_signal_that_reaches_the_worker_first_is_still_an_interrupt(project):
    project.write(
        "test_it.py",
        """
        import os, time
        def test_it():
            with open("pid", "w") as file:
                print(os.getpid(), file=file)
            time.sleep(80)
    """,
    )
    process = project.start("matrix.toml")
    wait_until(lambda: project.lines("pid"))
    os.kill(int(project.read("pid")), signal.SIGTERM)
    wait_until(lambda: gone(project.read("pid").strip()))
    process.terminate()
    project.finish(process).expect(130, not_run=1)


def test_nothing_outlives_a_killed_supervisor(project):
    project.write(
        "test_it.py",
        """
        import os, subprocess, time
        import pytest
        @pytest.mark.parametrize("n", range(2))
        def test_it(n):
            child = subprocess.Popen(["sleep", "80"], env={}, executable="/bin/sleep")
            with open("pids", "a") as log:
                print(os.getpid(), os.getppid(), child.pid, file=log)
            time.sleep(80)
    """,
    )
    process = project.start("matrix.toml -j2")
    wait_until(lambda: len(project.lines("pids")) == 2)
    process.kill()
    wait_until(lambda: all(map(gone, project.read("pids").split())), 10)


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
