"""Axes, rules and selection."""

import pytest

from support.suites import GRID

SKIPS = GRID.replace("assert n >= 0", "if n < 3: pytest.skip('small')")


def test_option_environment_and_gpus_axes(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--backend')")
    project.write(
        "test_it.py",
        """
        import os
        def test_it(pytestconfig):
            with open("log", "a") as log:
                print(pytestconfig.option.backend, os.environ["CUDA_VISIBLE_DEVICES"], file=log)
    """,
    )
    project.matrix("axes = { backend = { option = '--backend', values = ['a', 'b'] }, gpus = [1, 2, 8] }")
    project.run(gpus="h100 h100").expect(0, ran=4, elsewhere=1)
    assert project.lines("log") == ["a 0", "a 0,1", "b 0", "b 0,1"]


def test_axis_values_match_loosely_but_a_boolean_is_no_number(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.mark.parametrize("v", [None, "FP16", True, 2.0])
        def test_it(v): pass
    """,
    )
    project.matrix("axes.v = ['none', 'fp16', 1, 2]")
    result = project.run().expect(4, ran=3, missing=1, unselected=1)
    assert [case["cell"]["v"] for case in result.cases()] == ["none", "fp16", 2, 1]


def test_an_incomplete_axis_needs_each_value_only_once(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.mark.parametrize("n", [1])
        def test_a(n): pass
        @pytest.mark.parametrize("n", [2])
        def test_b(n): pass
    """,
    )
    project.matrix("axes.n = { values = [1, 2, 3], complete = false }")
    assert project.run().expect(4, ran=2, missing=1).cases(verdict="missing")[0]["cell"] == {"n": 3}


def test_a_supplied_axis_reaches_a_wider_fixture(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture(scope="module")
        def mesh(cp_size): return cp_size
        def test_it(mesh): assert mesh in (2, 4)
    """,
    )
    project.matrix("axes.cp_size = [2, 4]")
    project.run().expect(0, ran=2)


def test_what_selection_leaves_out_is_never_missing(project):
    project.write("test_it.py", GRID.replace("range(12)", "[0, 1, pytest.param(2, marks=pytest.mark.slow)]"))
    project.write("pytest.ini", "[pytest]\nmarkers = slow\naddopts = -m 'not slow'")
    project.matrix("axes.n = [0, 1, 2, 3]")
    project.run().expect(4, ran=2, missing=1, unselected=1)
    project.run("matrix.toml -k 1").expect(0, ran=1)
    project.run("matrix.toml --axis n=0,2").expect(0, ran=1)
    project.run("matrix.toml -m slow").expect(5)


@pytest.mark.parametrize("most, wrong", [("3", 0), ("2", 3), ("'25%'", 0), ("'24%'", 3)])
def test_past_its_max_an_allow_allows_none(project, most, wrong):
    project.write("test_it.py", SKIPS)
    project.matrix(f"allow = [{{ max = {most} }}]")
    project.run().expect(4 if wrong else 0, ran=9, skipped_wrongly=wrong, skipped_correctly=3 - wrong)


def test_a_share_is_of_all_cases_however_few_are_selected(project):
    project.write("test_it.py", SKIPS)
    project.matrix("allow = [{ max = '25%' }]")
    project.run("matrix.toml -k 2 --allow-empty").expect(0, skipped_correctly=1)


def test_a_skip_for_another_reason_is_wrong_unless_another_rule_fits(project):
    project.write("test_it.py", SKIPS)
    project.matrix("skip = [{ when = 'n < 3', message = 'large' }, { when = 'n == 0', message = 'sm.ll' }]")
    assert "another message" in project.run().expect(4, ran=9, skipped_correctly=1, skipped_wrongly=2).output


def test_rules_that_fail_or_are_idle(project):
    project.write("test_it.py", GRID)
    project.matrix("""
        skip = [
            { when = "gpu.memory_gb < 40" },
            { when = "n > 99" },
            { when = "gpu.sm < 80" },
        ]
    """)
    findings = project.run(gpus="spark").expect(4, ran=12).report["findings"]
    assert [(f["kind"], f["file"], f["line"]) for f in findings] == [
        ("rule_error", "matrix.toml", 4),
        ("unused_rule", "matrix.toml", 5),
    ]


def test_a_name_is_no_mistake_while_a_file_that_may_have_it_is_skipped(project):
    project.write("test_it.py", "import pytest\npytest.importorskip('moved_away')")
    project.matrix("axes.n = [1]\nskip = [{ when = 'm > 1' }, { when = \"not installed('moved_away')\" }]")
    project.run("matrix.toml --allow-empty").expect(0, skipped_correctly=1)


def test_constants_packages_and_variables_are_the_tests_own(project):
    project.write("test_it.py", "LIMIT = {'n': 3}\n" + SKIPS.replace("\n    ", "\n"))
    project.matrix("""
        env.MINE = 1
        skip = [{ when = "n < module.LIMIT.n and env('MINE') == '1' and version('pytest') > '7' and installed('device')" }]
    """)
    project.run().expect(0, ran=9, skipped_correctly=3)


def test_more_memory_than_the_machine_has_is_elsewhere(project):
    project.write("test_it.py", "def test_it(): pass")
    project.matrix("memory = '40GB'")
    project.run(gpus="t4").expect(5, elsewhere=1)
    project.run(gpus="spark").expect(0, ran=1)


def test_other_architecture_is_not_imported(project):
    project.write("test_it.py", "open('imported', 'w')")
    project.write("matrix.toml", 'tests = "test_it.py"\naxes.architecture = ["sm_10x"]')
    project.run().expect(5, elsewhere=1)
    project.run("matrix.toml --allow-empty").expect(0, elsewhere=1)
    assert not (project.root / "imported").exists()


def test_supplied_axes_and_missing_cells(project):
    project.write(
        "test_it.py",
        """
        import pytest

        def test_supplied(cp_size, layout):
            assert cp_size in (2, 4, 8) and layout in ("bshd", "thd")

        @pytest.mark.parametrize("cp_size", [2, 4])
        def test_forgot_eight(cp_size):
            assert cp_size
    """,
    )
    project.write(
        "matrix.toml",
        """
        tests = ["test_it.py"]
        axes = { cp_size = [2, 4, 8], layout = ["bshd", "thd"] }
        exclude = [{ when = "layout == 'thd' and cp_size == 2", reason = "not built" }]
    """,
    )
    result = project.run().expect(4, ran=7, missing=1)
    assert result.case("test_forgot_eight")["cell"] == {"cp_size": 8}


def test_suites_and_selection(project):
    project.write("tests/test_it.py", GRID)
    project.write(
        "ci/matrix.toml",
        """
        root = ".."
        tests = ["tests"]
        [[suite]]
        name = "quick"
        tags = ["pre-merge"]
        axes.n = [0, 1, 2]
        [[suite]]
        name = "full"
    """,
    )
    assert project.run("ci").expect(0, ran=15).cases()[0]["nodeid"].startswith("tests/test_it.py::")
    project.run("run ci/matrix.toml --tag pre-merge").expect(0, ran=3)
    project.run("ci/matrix.toml --suite quick --axis n=1,2").expect(0, ran=2)
    project.run("ci/matrix.toml --suite full -k 11").expect(0, ran=1)


def test_plan_runs_nothing(project):
    project.write("test_it.py", GRID)
    project.write("matrix.toml", 'tests = ["test_it.py"]\nskip = [{ when = "n < 4 and gpu.sm < 100", reason = "x" }]')
    result = project.run("plan matrix.toml --as H100 --as sm_100", gpus=None)
    assert result.exit == 0 and not (project.root / "runs.log").exists()
    assert [len(result.cases(machine=m, expected="skip")) for m in (0, 1)] == [4, 0]
    assert len(result.cases(expected="run")) == 20


def test_a_file_that_no_suite_lists(project):
    project.write("test_it.py", GRID)
    project.write("test_forgotten.py", "def test_x(): assert 0")
    project.write("matrix.toml", 'tests = ["test_it.py"]\ncover = ["test_*.py"]')
    [finding] = project.run().expect(4, ran=12).findings("unlisted_file")
    assert finding["file"] == "test_forgotten.py"
