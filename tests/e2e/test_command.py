"""The command line: its help, and the input that it refuses before any case runs."""

import os
import subprocess
import sys

import click.testing
import pytest

from gpurun.cli import commands
from support.project import GPURUN
from support.suites import GRID


def test_help_is_quick_to_import_and_has_examples():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gpurun", "--help"], capture_output=True, text=True
    )
    assert "gpurun audit tests/" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {
        "rich",
        "msgspec",
        "pynvml",
        "pytest",
    }


def test_help_groups_commands_and_options_by_task(project):
    commands, options = (project.run(f"{words} --help", report=None).output for words in ("", "run"))
    assert "Read the results:\n  report " in commands and "Commands:" not in commands
    assert "What makes it red:\n  --allow-empty" in options
    assert options.partition("Other options:\n")[2].split("\n\n")[0].split()[0] == "-h"


@pytest.mark.parametrize("command", ["", *commands.gpurun.commands])
def test_short_help_fits_one_screen(command):
    said = click.testing.CliRunner().invoke(commands.gpurun, [*command.split(), "-h"], terminal_width=80)
    assert said.exit_code == 0 and 5 < len(said.output.splitlines()) <= 24


@pytest.mark.parametrize(
    "words, idle",
    [
        ("matrix.toml --challenge-limit 2", "--challenge-limit has no effect without --challenge"),
        ("matrix.toml --challenge-timeout 9", "--challenge-timeout"),
        ("matrix.toml -x --maxfail 2", "--maxfail"),
        ("matrix.toml --lf --case 1", "--case"),
        ("plan matrix.toml --timings last.json", "--timings"),
        ("audit test_it.py --suite matrix", "--suite"),
        ("where --axis n=1", "--axis"),
        ("init -o new.toml --adapter mine", "--adapter"),
        ("report last.json -- -k fast", "what follows `--`"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(project, words, idle):
    project.write("test_it.py", "def test_it(): open('ran', 'w')")
    result = project.run(words, report=None)
    assert result.exit == 2 and idle in result.output and "no effect" in result.output and not project.lines("ran")


def test_an_audit_of_a_matrix_does_all_that_one_of_paths_does_and_its_rules_judge(project):
    project.write(
        "test_it.py",
        """
        import pytest
        left = []
        def test_leaves(): left.append(1)
        def test_victim(): assert not left
        @pytest.mark.parametrize("n", [1, 2])
        def test_guarded(n):
            if n: pytest.skip()
            assert n
        """,
    )
    project.matrix('[[skip]]\nwhen = "n == 1"')
    assert "gpurun audit --matrix matrix.toml" in project.run("audit matrix.toml").output
    result = project.run("audit --matrix matrix.toml").expect(1, ran=2, skipped_correctly=1, skipped_wrongly=1)
    kinds = [finding["kind"] for finding in result.report["findings"]]
    assert kinds == ["skipped_wrongly", "order_dependent", "needless_skip"]
    assert result.case("test_leaves")["kernels"] == []
    assert project.run("report report.json", report="again.json").report["findings"] == result.report["findings"]


def test_where_takes_one_suite_of_a_matrix_and_plan_a_severity(project):
    project.write("test_it.py", "def test_a(): pass\ndef test_b(): pass")
    suites = "".join(f'[[suite]]\nname = "{n}"\ntests = "test_it.py::test_{n}"\n' for n in "ab")
    project.write("matrix.toml", f'{suites}[[suite.allow]]\nwhen = "False"')
    assert [case["suite"] for case in project.run("where --matrix matrix.toml --suite b --as H100").cases()] == ["b"]
    assert project.run("plan matrix.toml").exit == 0
    assert project.run("plan matrix.toml --severity unused_rule=error").exit == 4


def test_where_and_init_take_an_adapter(project):
    project.write("native.py", "def sm(): raise OSError('no driver')")
    project.write("mine.py", "import native\ndef simulate(machine): native.sm = lambda: machine['gpus'][0]['sm']")
    project.write("test_it.py", "import native, pytest\ndef test_it():\n    if native.sm() < 90: pytest.skip()")
    project.run("where test_it.py --as A100 --as H100 --adapter mine").expect(0, skipped=1, ran=1)
    project.run("init test_it.py -o new.toml --as A100 --as H100 --adapter mine")
    project.run("simulate new.toml --as A100 --as H100").expect(0, skipped_correctly=1, ran=1)


def test_the_rest_of_a_long_report_can_be_seen_without_running_again(project):
    project.write("test_it.py", "\n".join(f"def test_{n}(): assert {n} < 0" for n in range(40)))
    short = project.run(report=None).output
    assert len(short.splitlines()) < 120 and "assert 39 < 0" not in short
    assert "gpurun report .gpurun/last-report.json with -v" in short
    assert "assert 39 < 0" in project.run("report .gpurun/last-report.json -v").expect(1, ran=40).output


@pytest.mark.parametrize("words, offer", [("gpurun sim", "simulate"), ("gpurun matrix.toml --jun", "--junit-xml")])
def test_shell_completion(words, offer):
    env = {"_GPURUN_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert f"plain,{offer}" in subprocess.check_output(GPURUN, env=os.environ | env, text=True)


@pytest.mark.parametrize(
    "text, hint",
    [
        ('tests = ["test_it.py"]\ntimout = 5', "timeout"),
        ('tests = ["test_it.py"]\naxes.stripes = [1]', "stripes"),
        ('tests = ["test_it.py"]\nskip = [{ when = "typo > 1", reason = "x" }]', "typo"),
    ],
)
def test_mistakes_are_named_before_anything_runs(project, text, hint):
    project.write("test_it.py", GRID)
    project.write("matrix.toml", text)
    project.run().refused("matrix.toml", hint)
    assert not (project.root / "runs.log").exists()


@pytest.mark.parametrize(
    "options, word",
    [
        *(
            ("--suite matrx", "'matrix'"),
            ("--tag x", "--tag"),
            ("--axis m=1", "--axis"),
            ("--axis n=99", "99"),
        ),
        *(
            ("--shard 0/2", "0/2"),
            ("-j many", "many"),
            ("-k 'a and'", "a and"),
            ("-- --no-such", "--no-such"),
        ),
        *(("--html report.json", "report.json"), ("--html test_it.py", "overwrite"), ("--slurm", "[slurm")),
    ],
)
def test_bad_options_are_refused(project, options, word):
    project.write("test_it.py", GRID)
    project.matrix("axes.n = [1]")
    project.run(f"matrix.toml {options}").refused(word)
    assert not project.lines("runs.log")


def test_an_unwritable_report_is_refused_before_the_run(project):
    project.write("test_it.py", GRID)
    project.run("matrix.toml --json test_it.py/report.json", report=None).refused("test_it.py/report.json")
    assert not (project.root / "runs.log").exists()


def test_a_missing_interpreter(project):
    project.write("test_it.py", GRID)
    project.run("matrix.toml --python no/such/python").refused("no/such/python", exit=3)


def test_the_debug_log_says_what_was_decided_and_why(project):
    project.write("conftest.py", "def pytest_unconfigure(): pass")
    project.write("test_it.py", "def test_it(): pass")
    project.matrix("gpus = 1")
    project.run("matrix.toml -j2 --debug-log out/debug.log", env={"TOKEN": "hunter2"}).expect(0, ran=1)
    log = project.read("out/debug.log")
    for words in ("not forked after collection, because conftest.py", "CUDA_VISIBLE_DEVICES=0", "GPUs [0]", "Finished"):
        assert words in log
    assert "hunter2" not in log
    project.run("matrix.toml --debug-log test_it.py").refused("overwrite")


@pytest.mark.parametrize("words", ["where --as ''", "matrix.toml --require ''", "plan matrix.toml --as H100 --as ' '"])
def test_a_variable_that_ci_left_empty_is_refused(project, words):
    project.write("test_it.py", GRID)
    project.run(words).refused("is empty")
