"""Suites that know of xdist, and hooks that write a file for the whole run."""

import json

import pytest

SLOW = """
    import logging, os, time, pytest
    @pytest.mark.parametrize("n", range(6))
    def test_it(n):
        time.sleep(0.2)
        logging.warning("case %d", n)
        assert n != int(os.environ.get("FAILS", -1))
        n == int(os.environ.get("CRASHES", -1)) and os.abort()
    @pytest.mark.skip(reason="once broken")
    def test_skipped(): assert os.name
"""
RESULTS = """
    import json
    seen = []
    def pytest_sessionstart(): open("rows.txt", "w").close()
    def pytest_runtest_logreport(report):
        if report.when == "call":
            seen.append([report.nodeid[-2], report.outcome])
            print(report.nodeid[-2], file=open("log.txt", "a"))
    def pytest_terminal_summary(terminalreporter):
        json.dump(sorted(seen), open("results.json", "w"))
        terminalreporter.line(f"the hook saw {len(seen)} of {len(terminalreporter.stats.get('passed', []))}")
"""


def results(project):
    return json.loads(project.read("results.json"))


@pytest.fixture(autouse=True)
def suite(project):
    project.write("test_it.py", SLOW)
    project.matrix("allow = [{}]")


@pytest.mark.parametrize("settings", ["jobs = 1", "jobs = 2", "jobs = 2\nfork = false", "isolate = 'case'"])
def test_a_hook_sees_every_case_once_and_its_summary_is_shown_once(project, settings):
    project.write("conftest.py", RESULTS)
    project.matrix(f"allow = [{{}}]\n{settings}")
    result = project.run("matrix.toml --html r.html").expect(0, ran=6, skipped_correctly=1)
    assert results(project) == [[str(n), "passed"] for n in range(6)] and sorted(project.lines("log.txt")) == [
        *"012345"
    ]
    assert result.report["runs"][0]["summaries"] == ["the hook saw 6 of 6"]
    assert "the hook saw 6 of 6" in result.output and "the hook saw 6 of 6" in project.read("r.html")


@pytest.mark.parametrize("jobs", [1, 2])
def test_it_hears_of_a_crash_and_of_only_the_last_try(project, jobs):
    project.write("sub/conftest.py", RESULTS)
    project.write("sub/test_it.py", SLOW)
    project.write("matrix.toml", "tests = '.'\nallow = [{}]\npytest_args = ['--ignore=test_it.py']")
    project.run(f"matrix.toml -j{jobs} --retries 1", env={"FAILS": "1", "CRASHES": "4"})
    assert results(project) == [[str(n), "failed" if n in (1, 4) else "passed"] for n in range(6)]


def test_simulations_plans_and_trials_leave_those_files_alone(project):
    clears = "import shutil, os\ndef pytest_configure():\n    shutil.rmtree('out', True), os.makedirs('out')\n"
    project.write("conftest.py", RESULTS)
    project.write("pytest.ini", "[pytest]\nlog_file = run.log")
    project.run("audit test_it.py", env={"FAILS": "2"}).expect(1, ran=6, skipped_wrongly=1)
    assert len(results(project)) == len(project.lines("log.txt")) == project.read("run.log").count("case") == 6
    project.write("conftest.py", project.read("conftest.py") + clears)
    for name in ("out/kept", "rows.txt"):
        project.write(name, "from the last run")
    names = "results.json", "log.txt", "run.log", "out/kept", "rows.txt"
    before = list(map(project.read, names))
    for command in ("where test_it.py --as H100 --as B200", "plan matrix.toml"):
        assert project.run(command).exit == 0 and list(map(project.read, names)) == before


@pytest.mark.parametrize("options", ["-j2", "--retries 1"])
def test_pytests_log_file_has_every_case_of_this_run_alone(project, options):
    project.write("pytest.ini", "[pytest]\nlog_file = run.log")
    project.write("run.log", "an earlier run")
    project.run(f"matrix.toml {options}", env={"FAILS": "0"})
    assert {line.partition("case ")[2] for line in project.lines("run.log")} == {*"012345"}


def test_a_hook_that_needs_the_items_is_left_to_the_workers(project):
    project.write(
        "conftest.py",
        """
        import json, os
        seen = {}
        def pytest_runtest_protocol(item): seen[item.nodeid] = {}
        def pytest_runtest_logreport(report): seen[report.nodeid][report.when] = report.outcome
        def pytest_terminal_summary():
            earlier = json.load(open("results.json")) if os.path.exists("results.json") else {}
            json.dump(earlier | seen, open("results.json", "w"))
        """,
    )
    project.run("matrix.toml -j2").expect(0, ran=6, skipped_correctly=1)
    assert len(results(project)) == 7


def test_a_hook_that_judges_the_whole_run_is_heard(project):
    project.write(
        "conftest.py",
        """
        def pytest_sessionfinish(session):
            if len(session.config.pluginmanager.get_plugin("terminalreporter").stats.get("passed", [])) > 5:
                session.exitstatus = 1  # here
        """,
    )
    result = project.run("matrix.toml -j2").expect(4, ran=6, skipped_correctly=1)
    assert result.lines("session_failed") == project.marked("conftest.py")


NAMES = """
    import os, time, pytest
    {at_import}
    @pytest.mark.parametrize("n", range(6))
    def test_it(n, worker_id, testrun_uid, request):
        time.sleep(0.3)
        assert worker_id == os.environ["PYTEST_XDIST_WORKER"] == globals().get("AT_IMPORT", worker_id)
        assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2" and testrun_uid == os.environ["PYTEST_XDIST_TESTRUNUID"]
        print(worker_id, testrun_uid, file=open("names", "a"))
"""


@pytest.mark.parametrize(
    "at_import",
    [
        "MANY, COPIES = os.getenv('PYTEST_XDIST_WORKER') is not None, [dict(os.environ), {**os.environ}]",
        "AT_IMPORT = os.getenv('PYTEST_XDIST_WORKER')",
    ],
)
def test_each_worker_has_its_own_id_from_the_moment_that_it_asks(project, at_import):
    project.plugins = ["xdist.plugin", "pytest_rerunfailures", "pytest_cov.plugin"]
    project.write("test_it.py", NAMES.format(at_import=at_import))
    result = project.run("matrix.toml -j2").expect(0, ran=6)
    names, runs = map(set, zip(*map(str.split, project.lines("names")), strict=True))
    assert (names, len(runs)) == ({"gw0", "gw1"}, 1) and ("asked for its worker's id" in result.output) == (
        "AT_IMPORT" in at_import
    )


def test_one_worker_is_plain_pytest(project):
    project.plugins = ["xdist.plugin"]
    project.write("test_it.py", "def test_it(worker_id): assert worker_id == 'master'")
    project.run().expect(0, ran=1)


def test_the_controller_sets_up_first_and_gathers_what_the_workers_send(project):
    project.plugins = ["xdist.plugin"]
    project.write(
        "conftest.py",
        """
        import json, os, pytest
        counts = {}
        def pytest_configure(config):
            if hasattr(config, "workerinput"):
                assert os.path.exists(config.workerinput["shared"])
            else:
                open("made", "x").close()
        def pytest_configure_node(node): node.workerinput["shared"] = "made"
        def pytest_runtest_call(item): item.config.workeroutput["ran"] = item.config.workeroutput.get("ran", 0) + 1
        def pytest_testnodedown(node): counts[node.gateway.id] = node.workeroutput["ran"]
        def pytest_unconfigure(config):
            if not hasattr(config, "workerinput"):
                os.remove("made")
                json.dump(counts, open("results.json", "w"))
        """,
    )
    project.run("matrix.toml -j2").expect(0, ran=6, skipped_correctly=1)
    assert set(results(project)) == {"gw0", "gw1"} and sum(results(project).values()) == 6
    assert not (project.root / "made").exists()


def test_pytests_own_list_of_the_slowest_is_of_all_workers(project):
    [summary] = project.run("matrix.toml -j2 -- --durations=6").report["runs"][0]["summaries"]
    assert summary.count("s call ") == 6


def test_a_test_sees_the_users_arguments_and_none_of_ours(project):
    project.write(
        "test_it.py",
        """
        import sys
        def test_it(pytestconfig): assert sys.argv[1:] == [*pytestconfig.invocation_params.args] == ["test_it.py", "-q"]
        """,
    )
    project.run("matrix.toml -- -q").expect(0, ran=1)
