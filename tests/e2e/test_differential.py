"""Made-up suites, with plain pytest as the reference. `DIFFERENTIAL_SEEDS=200` tries more of them."""

import json
import os
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from support.project import REPOSITORY, wait_until
from support.random_suites import RandomSuite

RECORDER = """
    import json, os, time

    def record(*fields):
        with open("reports.log", "a") as log:
            print(json.dumps(fields), file=log)

    def pytest_collectreport(report):
        if not report.passed:
            record(report.nodeid, report.nodeid, "error" if report.failed else "skipped")

    runs = []

    def pytest_runtest_logstart():
        runs.append(None)

    def pytest_runtest_logreport(report):
        outcome = "error" if report.failed and report.when != "call" else report.outcome
        if hasattr(report, "wasxfail") and not report.failed:
            outcome = "xfailed" if report.skipped else "xpassed"
        if report.when == "call" or not report.passed:
            record(len(runs), report.nodeid, outcome)
"""
STALLER = """
    import os, time
    runs = []

    def pytest_runtest_logstart():
        runs.append(None)
        if len(runs) == int(os.environ["STALL_AT"]):
            open("stalled", "w").close()
            time.sleep(100)
"""


def under_plain_pytest(project, *options):
    """Whether it is red, and how often each case had each outcome."""
    project.write("recorder.py", RECORDER)
    command = [sys.executable, "-m", "pytest", "-p", "recorder", "--continue-on-collection-errors", "suite", *options]
    env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    status = subprocess.run(command, cwd=project.root, env=env, capture_output=True).returncode
    runs = defaultdict(list)
    for run, nodeid, outcome in map(json.loads, project.lines("reports.log")):
        runs[run, nodeid].append(outcome)
    worst = {key: next((o for o in ("failed", "error") if o in found), found[0]) for key, found in runs.items()}
    return status not in (0, 5), Counter((nodeid, outcome) for (_, nodeid), outcome in worst.items())


def killed_and_resumed(project, seed):
    project.write("staller.py", STALLER)
    process = project.start("matrix.toml -j2", env={"PYTEST_PLUGINS": "staller", "STALL_AT": str(seed % 5 + 1)})
    wait_until(lambda: process.poll() is not None or (project.root / "stalled").exists())
    process.kill()
    project.finish(process)
    return project.run("matrix.toml --resume --allow-empty")


def in_shards(project):
    for number in (1, 2, 3):
        project.run(f"matrix.toml --shard {number}/3 --json shards/{number}.json", report=None)
    return project.run("report shards --allow-empty")


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIFFERENTIAL_SEEDS", 4))))
def test_the_same_cases_and_outcomes_and_red_whenever_pytest_is(project, seed):
    for name, text in RandomSuite(seed).files.items():
        project.write(name, text)
    project.write("matrix.toml", 'tests = "suite"\n[[allow]]')
    red, outcomes = under_plain_pytest(project)
    ways = {
        "one job": lambda: project.run("matrix.toml --allow-empty"),
        "two jobs": lambda: project.run("matrix.toml --allow-empty -j2"),
        "shards": lambda: in_shards(project),
        "resumed": lambda: killed_and_resumed(project, seed),
    }
    for way, run in ways.items():
        result = run()
        assert result.exit in (0, 1, 4), f"{way}: {result.output}"
        assert Counter((case["nodeid"], case["outcome"]) for case in result.cases()) == outcomes, way
        # gpurun is also red for a set-up error that an xfail mark hides from pytest.
        assert bool(result.exit) == (red or bool(result.findings("not_run"))), f"{way}: {result.output}"


@pytest.mark.second_tier
def test_compilers_see_the_suites_own_code(project):
    project.write("suite/test_it.py", (REPOSITORY / "tests/support/compiled_suite.py").read_text())
    project.write("matrix.toml", 'tests = "suite"')
    red, outcomes = under_plain_pytest(project, "--junit-xml=plain.xml", "-o", "junit_logging=system-out")
    result = project.run("audit suite").expect(1, ran=outcomes.total())
    assert red and Counter((case["nodeid"], case["outcome"]) for case in result.cases()) == outcomes
    assert len(result.cases(outcome="failed")) == 1 and not result.report["findings"]
    assert result.case("test_nothing_else_is_compiled")["output"].splitlines()[1] in project.read("plain.xml")


BRANCHES = """
    import contextlib, threading
    def positive(x):
        if x > 4:
            return
        assert x > 0
    def test_suppress():
        with contextlib.suppress(KeyError):
            assert positive(1) is None
            if not positive(1):
                positive(2)
    def test_loop():
        for n in (9, 1):
            if n > 4:
                continue
            positive(n)
    def test_thread():
        thread = threading.Thread(target=positive, args=[5])
        thread.start(), thread.join()
"""


@pytest.mark.parametrize("core", ["ctrace", "pytrace"])
def test_branch_coverage_is_pytests_and_a_hollow_pass_is_found_beside_it(project, core):
    project.write("suite/test_it.py", BRANCHES)
    project.write(".coveragerc", f"[run]\nbranch = true\ncore = {core}")
    project.write("matrix.toml", 'tests = "suite"')
    options = "-p pytest_cov.plugin -W error --cov=suite --cov-report=json:{}"
    under_plain_pytest(project, *options.format("plain.json").split())
    result = project.run(f"matrix.toml -- {options.format('ours.json')}").expect(0, ran=3)
    plain, ours = (json.loads(project.read(name))["files"] for name in ("plain.json", "ours.json"))
    assert ours == plain and plain["suite/test_it.py"]["missing_branches"]
    assert result.lines("checked_nothing") == [project.line_of("suite/test_it.py", "    return")]
