"""The main job: query, expand, run, audit."""

import pytest

from support.suites import GRID, REORDER, REORDER_FIXED, REORDER_MATRIX, ROUNDING, ROUNDING_MATRIX


def test_wrong_axis_guard(project):
    project.write("test_it.py", REORDER)
    project.write("matrix.toml", REORDER_MATRIX)
    result = project.run().expect(4, ran=37, skipped_correctly=3, skipped_wrongly=14, unselected=27)
    wrong = result.cases(verdict="skipped_wrongly")
    assert {c["cell"]["layout"] for c in wrong} == {"sbhd"}
    level_one = {(c["cell"]["cp_size"], c["cell"]["stripe_size"]) for c in wrong if c["cell"]["level"] == "L1"}
    assert level_one == {(4, 1), (8, 1), (2, 4), (4, 4), (8, 4)}
    assert {c["skip"]["values"]["seq_len"] for c in wrong} == {3, 4, 1}
    assert "seq_len < cp_size * stripe_size" in wrong[0]["skip"]["condition"]
    [finding] = result.findings("skipped_wrongly")
    line = project.line_of("test_it.py", "pytest.skip")
    assert (finding["count"], finding["file"], finding["line"]) == (14, "test_it.py", line)
    assert f"test_it.py:{line}" in result.output
    assert result.findings("outside_axes")

    project.write("test_it.py", REORDER_FIXED)
    project.run().expect(0, ran=51, skipped_correctly=3)


@pytest.mark.parametrize(
    "card, exit, counts",
    [
        ("h100", 0, {"ran": 1, "skipped_correctly": 2}),
        ("b200", 0, {"ran": 3}),
        ("thor", 1, {"ran": 1, "ran_wrongly": 2}),
        ("rtx5090", 1, {"ran": 1, "ran_wrongly": 2}),
        ("future", 1, {"ran": 1, "ran_wrongly": 2}),
    ],
)
def test_features_are_not_forward_compatible(project, card, exit, counts):
    project.write("test_it.py", ROUNDING)
    project.write("matrix.toml", ROUNDING_MATRIX)
    result = project.run(gpus=card).expect(exit, **counts)
    assert bool(result.findings("unknown_architecture")) == (card == "future")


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


def test_every_form_of_skip(project):
    project.write("test_whole.py", "import pytest\npytest.importorskip('moved_away')\ndef test_x(): assert 0")
    project.write(
        "test_it.py",
        """
        import unittest
        import pytest

        @pytest.fixture
        def device():
            pytest.skip("from a fixture")

        def test_fixture(device): assert 0
        @pytest.mark.skipif(True, reason="from a mark")
        def test_mark(): assert 0
        def test_imperative_xfail(): pytest.xfail("unsupported")
        @pytest.mark.xfail
        def test_known_failure(): assert 0
        @pytest.mark.parametrize("x", [])
        def test_empty(x): assert 0

        class TestOld(unittest.TestCase):
            def test_method(self): self.skipTest("from a method")
            def test_raise(self): raise unittest.SkipTest("raised")
            @unittest.skipIf(True, "from a decorator")
            def test_decorated(self): assert 0
    """,
    )
    project.write("matrix.toml", 'tests = ["test_*.py"]')
    result = project.run().expect(4, ran=1, skipped_wrongly=7, missing=1)
    assert result.case("test_fixture")["skip"]["line"] == project.line_of("test_it.py", "from a fixture")
    assert result.case("test_raise")["skip"]["file"] == "test_it.py"
    assert result.case("test_whole.py")["verdict"] == "skipped_wrongly"


def test_allow_rules_expire_and_check_the_message(project):
    project.write(
        "test_it.py",
        """
        import pytest
        def test_ok(): assert True
        def test_waived(): pytest.skip("no kernel yet")
        def test_lapsed(): pytest.skip("no kernel yet")
        def test_other_cause(): pytest.skip("out of memory")
    """,
    )
    project.write(
        "matrix.toml",
        """
        tests = ["test_it.py"]
        [[allow]]
        when = "test.name != 'test_lapsed'"
        message = "no kernel"
        reason = "in progress"
        until = 2999-01-01
        [[allow]]
        when = "test.name == 'test_lapsed'"
        reason = "in progress"
        until = 2020-01-01
    """,
    )
    result = project.run().expect(4, ran=1, skipped_correctly=1, skipped_wrongly=2)
    assert result.case("test_waived")["verdict"] == "skipped_correctly"
    assert result.findings("expired_rule")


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


def test_fixture_lifetimes_and_order_are_pytests(project):
    project.write(
        "test_it.py",
        """
        import pytest

        def note(text):
            with open("events", "a") as log:
                print(text, file=log)

        @pytest.fixture(scope="session")
        def context():
            note("up")
            yield
            note("down")

        @pytest.mark.parametrize("n", [3, 1, 2])
        def test_case(context, n):
            note(n)
    """,
    )
    project.run().expect(0, ran=3)
    assert project.read("events").split() == ["up", "3", "1", "2", "down"]


def test_errors_before_the_test_body(project):
    project.write("test_broken.py", "import moved_away")
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture
        def broken(): raise RuntimeError("no device")
        def test_setup(broken): assert 0
        def test_ok(): assert True
    """,
    )
    project.write("matrix.toml", 'tests = ["test_broken.py", "test_it.py"]')
    result = project.run().expect(1, ran=1, not_run=2)
    assert len(result.cases(outcome="error")) == 2 and "moved_away" in result.output


def test_the_gpu_query(project):
    project.write("test_it.py", "def test_ok(): assert True")

    def machine(**options):
        return project.run(**options).expect(0, ran=1).report["machines"][0]

    assert machine(gpus=None)["architecture"] == "cpu"
    assert machine(gpus="spark")["gpus"][0]["memory_gb"] is None
    assert machine(env={"CUDA_VISIBLE_DEVICES": ""})["architecture"] == "cpu"
    narrowed = machine(gpus="t4 h100 h100", env={"CUDA_VISIBLE_DEVICES": "2,1,-1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert narrowed["architecture"] == "sm_90" and [g["index"] for g in narrowed["gpus"]] == [2, 1]
    project.run(env={"FAKE_INIT_RC": "18"}).refused(exit=3)
    project.run("matrix.toml --require sm_90", gpus=None).refused("sm_90", exit=3)
    project.run("matrix.toml --require 2xH100", gpus="h100 h100").expect(0, ran=1)


@pytest.mark.parametrize(
    "text, hint",
    [
        ('tests = ["test_it.py"]\ntimout = 5', "timeout"),
        ('tests = ["test_it.py"]\naxes.stripes = [1]', "stripes"),
        ('tests = ["test_it.py"]\naxes.architecture = ["hoper"]', "hopper"),
        ('tests = ["test_it.py"]\nskip = [{ when = "gpu.has(\'cvt_sr\')", reason = "x" }]', "cvt_rs"),
        ('tests = ["test_it.py"]\nskip = [{ when = "typo > 1", reason = "x" }]', "typo"),
        ('tests = ["test_it.py"]\nskip = [{ when = "n.__class__", reason = "x" }]', "__class__"),
        ('tests = ["test_it.py"]' + "\n" * 46 + "jobs = = 2", "47"),
    ],
)
def test_mistakes_are_named_before_anything_runs(project, text, hint):
    project.write("test_it.py", GRID)
    project.write("matrix.toml", text)
    project.run().refused("matrix.toml", hint)
    assert not (project.root / "runs.log").exists()


def test_plan_runs_nothing(project):
    project.write("test_it.py", GRID)
    project.write("matrix.toml", 'tests = ["test_it.py"]\nskip = [{ when = "n < 4 and gpu.sm < 100", reason = "x" }]')
    result = project.run("plan matrix.toml --as H100 --as sm_100", gpus=None)
    assert result.exit == 0 and not (project.root / "runs.log").exists()
    assert [len(result.cases(machine=m, expected="skip")) for m in (0, 1)] == [4, 0]
    assert len(result.cases(expected="run")) == 20
