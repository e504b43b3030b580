"""What fails pytest outside its cases, and what pytest would have shown."""

import os
import signal
import subprocess

import pytest

from support.project import GPURUN, gone, wait_until
from support.suites import GRID

PASSING = "def test_a(): assert 1 + 1 == 2\ndef test_b(): assert 2 + 2 == 4"
WARNS = """
    import warnings, pytest
    warnings.warn("at import")
    @pytest.mark.parametrize("n", range(8))
    def test_it(n):
        warnings.warn("using the slow path", RuntimeWarning)
"""


@pytest.mark.parametrize(
    "hook, jobs, line",
    [
        ("def pytest_sessionfinish(session):\n    session.exitstatus = 5", 1, 2),
        ("def pytest_sessionfinish():\n    print('ok')\n    assert False, 'leaked'", 2, 3),
        ("def pytest_runtest_teardown(item):\n    item.session.testsfailed += 1", 2, 2),
        ("def pytest_terminal_summary():\n    raise RuntimeError", 2, 2),
        ("def pytest_runtest_teardown(item):\n    item.session.shouldstop = 'enough'", 1, None),
        ("import atexit, os\natexit.register(os.abort)", 1, None),
    ],
    ids=["status", "assert", "count", "summary", "stop", "abort"],
)
def test_a_session_that_fails_outside_its_cases(project, hook, jobs, line):
    project.write("test_it.py", PASSING)
    project.write("plugin.py", hook)
    project.matrix("pytest_args = '-p plugin'")
    [finding] = project.run(f"matrix.toml -j{jobs}").expect(4, ran=2).findings("session_failed")
    assert (finding["file"], finding["line"]) == (line and "plugin.py", line)
    project.run("matrix.toml --resume --junit-xml r.xml").expect(4, ran=2)
    assert '<error type="session_failed"' in project.read("r.xml")


def test_a_hook_that_fails_an_empty_session_is_not_held_against_a_worker_that_only_collected(project):
    project.write("test_it.py", PASSING)
    project.write(
        "conftest.py",
        """
        def pytest_sessionfinish(session):
            if not session.config.pluginmanager.get_plugin("terminalreporter").stats.get("passed"):
                session.exitstatus = 1
    """,
    )
    project.matrix("isolate = 'file'")
    project.run("matrix.toml -j2").expect(0, ran=2)


@pytest.mark.parametrize("where", ["test_it.py", "conftest.py"])
def test_an_exit_during_collection_gives_its_reason_and_its_line(project, where):
    project.write("test_it.py", PASSING)
    hook = "def pytest_collection_modifyitems(): " * (where == "conftest.py")
    project.write(where, f"import pytest\n{hook}pytest.exit('no driver')")
    [case] = project.run().expect(1, not_run=1).cases(outcome="error")
    assert "no driver" in case["failure"]["message"] and (case["failure"]["file"], case["failure"]["line"]) == (
        where,
        2,
    )


def test_a_conftests_own_loop_runs_each_case_once_between_its_start_and_its_end(project):
    project.write("test_it.py", GRID)
    project.write(
        "conftest.py",
        """
        def pytest_runtestloop(session):
            open("runs.log", "a").write("start\\n")
            for item in session.items:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
            open("runs.log", "a").write("end\\n")
            return True
    """,
    )
    project.run().expect(0, ran=12)
    assert project.lines("runs.log") == ["start", *map(str, range(12)), "end"]


def test_warnings_are_kept_and_their_limit_is_for_all_workers_and_shards(project):
    project.write("test_it.py", WARNS)
    result = project.run("matrix.toml -j2 --html r.html --markdown r.md -- --max-warnings=9").expect(0, ran=8)
    groups = [(one["category"], one["file"], one["line"], one["count"]) for one in result.report["warnings"]]
    assert groups == [("RuntimeWarning", "test_it.py", 5, 8), ("UserWarning", "test_it.py", 2, 1)]
    assert all("the slow path" in text for text in (result.output, project.read("r.html"), project.read("r.md")))
    for number in (1, 2):
        assert project.run(f"matrix.toml --shard {number}/2 -- --max-warnings=8", report=f"{number}.json").exit == 0
    merged = project.run("report 1.json 2.json").expect(4, ran=8)
    assert "9 warnings" in merged.findings("session_failed")[0]["message"]
    assert [one["count"] for one in merged.report["warnings"]] == [8, 1]


def test_expected_failures_and_reruns_are_counted_and_placed(project):
    project.plugins = ["pytest_rerunfailures"]
    project.write(
        "test_it.py",
        """
        import pytest
        tries = []
        @pytest.mark.xfail(reason="overflows")
        @pytest.mark.parametrize("n", range(2))
        def test_marked(n): assert n
        @pytest.mark.flaky(reruns=2)
        def test_flaky():
            tries.append(1)
            assert len(tries) == 2, "lost the race"
    """,
    )
    result = project.run().expect(0, ran=3)
    assert {f["kind"]: f["line"] for f in result.report["findings"]} == {"unexpected_pass": 3, "flaky": 9}
    attempts = result.case("test_flaky")["attempts"]
    assert [one["outcome"] for one in attempts] == ["failed", "passed"] and "race" in attempts[0]["failure"]["message"]
    assert "1 xfailed, 1 xpassed, 1 flaky" in result.output.splitlines()[-1]


@pytest.mark.parametrize("addopts, arguments", [("", "-- --debug"), ("--debug", ""), ("--debug", "-- test_it.py")])
def test_an_option_with_an_optional_value_takes_no_test_file(project, addopts, arguments):
    project.write("test_it.py", PASSING)
    project.write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    project.run(f"matrix.toml {arguments}").expect(0, ran=2)
    assert project.read("test_it.py") == PASSING


def test_a_state_folder_with_other_peoples_files_is_refused(project):
    project.write("test_it.py", PASSING)
    project.write("ci/.gitignore", "theirs")
    project.run("matrix.toml --state-dir ci").expect(0, ran=2)
    project.run("matrix.toml --state-dir ci --resume").expect(0, ran=2)
    project.write("other/durations.json", "{}")
    project.run("matrix.toml --state-dir other").refused("other/durations.json")
    assert (project.read("ci/.gitignore"), project.read("other/durations.json")) == ("theirs", "{}")


def test_a_child_with_its_own_environment_and_session_does_not_outlive_the_run(project):
    project.write(
        "test_it.py",
        """
        import subprocess
        def test_it():
            with open("pid", "w") as file:
                file.write(str(subprocess.Popen(["/bin/sleep", "60"], env={}, start_new_session=True).pid))
    """,
    )
    project.run().expect(0, ran=1)
    wait_until(lambda: gone(project.read("pid")), 5)


@pytest.mark.second_tier
def test_a_worker_that_hangs_once_pytest_has_finished_is_a_warning(project):
    project.write(
        "test_it.py", "import threading\ndef test_it(): threading.Thread(target=threading.Event().wait).start()"
    )
    assert "hung" in project.run().expect(0, ran=1).findings("unclean_exit")[0]["message"]


def test_an_interrupt_while_the_first_worker_starts(project):
    project.write("slow-python", "#!/bin/sh\ntouch starting\nsleep 30")
    (project.root / "slow-python").chmod(0o755)
    process = project.start("matrix.toml --python ./slow-python")
    wait_until((project.root / "starting").exists)
    process.terminate()
    project.finish(process).expect(130)


@pytest.mark.parametrize("command", ["audit test_it.py", "simulate matrix.toml --as A100 --as H100"])
def test_an_interrupted_report_says_so_and_shows_its_guards(project, command):
    project.write(
        "test_it.py",
        """
        import contextlib, os, time, pytest
        def test_a(): pytest.skip("early")
        def test_b():
            if "GPURUN_AUDIT" not in os.environ:
                with contextlib.suppress(FileExistsError), open("once", "x"):  # two simulations may be here at once
                    pytest.skip("late")
            open("waiting", "w").close()
            time.sleep(80)
            pytest.skip("a simulation ends after the last guard")
    """,
    )
    process = project.start(command, env={"GPURUN_AUDIT": "1"} if "audit" in command else {})
    wait_until((project.root / "waiting").exists)
    process.send_signal(signal.SIGINT)
    result = project.finish(process)
    assert result.exit == result.report["exit_code"] == 130 and "skipped cases" in result.output


def test_standard_output_on_a_full_disk_costs_no_report(project):
    project.write("test_it.py", PASSING)
    with open("/dev/full", "w") as full:
        command = [GPURUN, "matrix.toml", "--json", "r.json"]
        done = subprocess.run(command, cwd=project.root, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (0, "The rest of the output is lost: No space left on device.\n")
    assert '"ran":2' in project.read("r.json")


def test_no_usable_temporary_folder(project):
    project.write("test_it.py", PASSING)
    project.prefix = ["prlimit", "--fsize=0"]
    project.run(report=None, env={"TMPDIR": os.devnull}).refused("temporary folder", "TMPDIR", exit=3)
