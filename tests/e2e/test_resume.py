"""What a run leaves for the next: --resume, --last-failed and durations."""

import os
import signal
import subprocess
import time

import pytest

from support.needs import need_programs
from support.project import gone, wait_until
from support.suites import GRID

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


@pytest.mark.parametrize(
    "change, word",
    [("test_it.py", "test_it.py"), ("helper.py", "helper.py"), ("matrix", "matrix"), ("gpu", "GPU")],
)
def test_resume_refuses_once_something_has_changed(project, change, word):
    project.write("helper.py", "")
    project.write("test_it.py", "    import helper" + GRID.replace("n >= 0", "n != 2"))
    project.run("matrix.toml -x")
    if change == "matrix":
        project.matrix("repeat = 2")
    elif change != "gpu":
        project.write(change, project.read(change) + "\n# changed")
    project.run("matrix.toml --resume", gpus="a100" if change == "gpu" else "h100").refused(word, "changed")


def test_resume_survives_a_cut_journal(project):
    project.write("test_it.py", GRID)
    project.run()
    journal = project.root / ".gpurun/journal"
    written = journal.read_bytes()
    journal.write_bytes(written[: written.rindex(b"JournalEntry") + 30])
    project.run("matrix.toml --resume").expect(0, ran=12)
    assert project.lines("runs.log")[12:] == ["11"]


def test_last_failed_is_what_made_the_run_red(project):
    project.write("test_it.py", GRID.replace("assert n >= 0", "assert n != 1 and (n != 2 or pytest.skip())"))
    project.write("test_late.py", "import moved_away\ndef test_late(): pass")
    project.write("matrix.toml", 'tests = "test_*.py"')
    project.run()
    project.write("moved_away.py", "")
    assert list(project.run("matrix.toml --last-failed").outcomes()) == [
        "test_case[1]",
        "test_case[2]",
        "test_late",
    ]


def test_a_state_folder_that_cannot_be_written_costs_no_result(project):
    project.write("test_it.py", GRID)
    assert "--resume" in project.run("matrix.toml --state-dir test_it.py/state").expect(0, ran=12).output


def test_a_failure_whose_retry_was_given_up_is_run_again(project):
    project.write("test_it.py", "\n".join(f"def test_{n}(): assert {n} < 0" for n in range(23)))
    assert "Retrying was stopped" in project.run("audit --retries 1 -j2").expect(1, ran=23).output
    project.run("audit --retries 1 -j2 --resume").expect(1, ran=23)


def test_without_the_case_that_broke_another(project):
    project.write("test_it.py", "USED = []\ndef test_a(): USED.append(1)\ndef test_b(): assert not USED")
    assert project.run("audit").expect(1, ran=2).findings("order_dependent")
    project.run("audit --resume -k test_b").expect(1, ran=1)


READS = """
    import ctypes, functools, os, subprocess, pytest
    def log(name): print(name, file=open("../runs.log", "a"))
    @functools.cache
    def golden(): return int(open("golden.txt").read())
    AT_IMPORT = open("shapes.txt").read()
    def test_first(): log("first"); assert AT_IMPORT
    def test_library(): log("library"); assert ctypes.CDLL("./libouter.so").outer() == 1
    def test_variable(): log("variable"); assert os.environ["WANTED"] == "1"
    def test_file(): log("file"); assert golden() == 1
    def test_cached(): log("cached"); assert golden() == 1
"""


@pytest.mark.parametrize(
    "change, first, failed",
    [
        ("nothing", None, []),
        ("golden.txt", "file", ["file", "cached"]),
        ("WANTED", "variable", ["variable"]),
        ("inner.c", "library", ["library"]),
        ("NATIVE_SWITCH", "library", ["library"]),
        ("shapes.txt", "first", []),
        ("CUDA_LAUNCH_BLOCKING", "first", []),
    ],
)
def test_resume_runs_again_what_a_change_can_affect(project, change, first, failed):
    def build(answer):
        project.write(
            "suite/inner.c", f'#include <stdlib.h>\nint inner(void) {{ return {answer} + !!getenv("NATIVE_SWITCH"); }}'
        )
        subprocess.run([cc, "-shared", "-fPIC", "-o", "libinner.so", "inner.c"], cwd=suite, check=True)

    [cc], suite, env = need_programs("cc"), project.root / "suite", {"WANTED": "1"}
    files = {
        "test_it.py": READS,
        "golden.txt": "1",
        "shapes.txt": "1",
        "outer.c": "int inner(); int outer() { return inner(); }",
    }
    for name, text in files.items():
        project.write(f"suite/{name}", text)
    build(1)
    subprocess.run([cc, "-shared", "-fPIC", "-o", "libouter.so", "outer.c", "./libinner.so"], cwd=suite, check=True)
    project.matrix("root = 'suite'")
    project.run(env=env | {"SLURM_JOB_ID": "1", "UNREAD": "1"}).expect(0, ran=5)
    names = project.lines("runs.log")
    build(2) if change == "inner.c" else project.write(f"suite/{change}", "2") if "." in change else None
    result = project.run("matrix.toml --resume", env=env | ({change: "2"} if change.isupper() else {}))
    assert project.lines("runs.log")[5:] == (names[names.index(first) :] if first else [])
    assert [case["nodeid"].rpartition("_")[2] for case in result.cases(outcome="failed")] == failed


def test_resume_asks_a_guard_and_a_child_again_once_anything_has_changed(project):
    project.write(
        "test_it.py",
        """
        import os, subprocess, sys, pytest
        def test_child(): subprocess.run([sys.executable, "-c", "assert open('data').read() == '1'"], check=True)
        def test_guarded():
            if not os.path.exists("golden"): pytest.skip("no data")
            assert False
        """,
    )
    project.write("data", "1")
    project.run().expect(4, ran=1, skipped_wrongly=1)
    project.write("data", "2"), project.write("golden", "")
    assert len(project.run("matrix.toml --resume").cases(outcome="failed")) == 2


def test_resume_remembers_a_failure_that_was_waiting_for_its_retry(project):
    project.write(
        "test_it.py",
        """
        import os, time
        def test_unsteady():
            first = not os.path.exists("tried")
            open("tried", "a").close()
            assert not first
        def test_waits():
            if not os.path.exists("waiting"):
                open("waiting", "w").close()
                time.sleep(80)
        """,
    )
    process = project.start("matrix.toml --retries 1")
    wait_until(
        lambda: (project.root / "waiting").exists() and b"unsteady" in (project.root / ".gpurun/journal").read_bytes()
    )
    process.kill()
    project.finish(process)
    result = project.run("matrix.toml --retries 1 --resume").expect(0, ran=2)
    assert [one["outcome"] for one in result.case("test_unsteady")["attempts"]] == ["failed", "passed"]
    assert result.findings("flaky")


def test_two_runs_at_once_leave_nothing_to_resume(project):
    project.write("test_it.py", WAITS)
    first = project.start("matrix.toml", report=None)
    wait_until((project.root / "waiting").exists)
    assert "at once" in project.run("matrix.toml --resume").expect(0, ran=6).output
    first.kill()
    project.finish(first, report=None)
    assert "at once" in project.run("matrix.toml --resume").expect(0, ran=6).output
    assert "6 results came from the last run" in project.run("matrix.toml --resume").output
    assert project.read("runs.log").split() == list("0123" + "012345" * 2)
