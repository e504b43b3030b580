"""The main job: a matrix and a suite give each case its verdict."""

import pytest

from support.suites import REORDER, REORDER_FIXED, REORDER_MATRIX, ROUNDING, ROUNDING_MATRIX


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
