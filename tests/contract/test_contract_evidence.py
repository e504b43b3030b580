"""Challenges, first matrices and call rules."""

from support.suites import REORDER, REORDER_FIXED, REORDER_MATRIX


def test_audit_finds_the_wrong_axis_without_a_matrix(project):
    project.write("test_it.py", REORDER)
    before = project.read("test_it.py")
    result = project.run("audit test_it.py", env={"TEST_LEVEL": "L2"}).expect(
        4, ran=42, skipped_wrongly=9, undetermined=3
    )
    assert {c["challenge"] for c in result.cases(verdict="undetermined")} == {"failed"}
    assert project.read("test_it.py") == before
    project.write("test_it.py", REORDER_FIXED)
    project.run("audit test_it.py", env={"TEST_LEVEL": "L2"}).expect(0, ran=51, undetermined=3)


def test_each_form_of_guard_is_lifted_or_declined(project):
    project.write(
        "helpers.py",
        """
        from unittest import SkipTest

        def need(available):
            if not available:
                raise SkipTest("unavailable")
    """,
    )
    project.write(
        "test_it.py",
        """
        import os, unittest
        import pytest
        from pytest import skip
        from helpers import need

        @pytest.fixture
        def device():
            if True:
                pytest.skip("fixture")
            return 1

        def test_fixture(device): assert device == 1
        def test_helper():
            need(False)
            assert os.sep
        def test_imported():
            skip("by name")
            assert os.sep
        @pytest.mark.skipif(True, reason="mark")
        class TestMarked:
            def test_marked(self): assert True
        class TestOld(unittest.TestCase):
            @unittest.skipIf(True, "decorator")
            def test_decorated(self): assert True

        def test_needed():
            pytest.skip("would crash")
            os.abort()
        def test_second_guard():
            pytest.skip("first")
            pytest.skip("second")
        def test_swallowed():
            try:
                raise MemoryError
            except MemoryError:
                pytest.skip("out of memory")
    """,
    )
    result = project.run("audit test_it.py").expect(4, skipped_wrongly=5, undetermined=3)
    names = "test_needed", "test_second_guard", "test_swallowed"
    assert [result.case(n)["challenge"] for n in names] == ["failed", "skipped", "unliftable"]


def test_a_rule_that_copied_the_guards_mistake(project):
    project.write("test_it.py", REORDER)
    project.write("matrix.toml", REORDER_MATRIX.replace("shape[1]", "shape[0 if layout == 'sbhd' else 1]"))
    result = project.run("matrix.toml --challenge").expect(0, ran=37, skipped_correctly=17)
    assert sum(f["count"] for f in result.findings("needless_skip")) == 14


def test_init_gives_a_green_start_that_catches_the_next_skip(project):
    project.write("test_it.py", REORDER_FIXED)
    env = {"TEST_LEVEL": "L2"}
    assert project.run("init test_it.py --output first.toml", env=env, report=None).exit == 0
    project.run("first.toml", env=env).expect(0, ran=51, skipped_correctly=3)
    project.run("init test_it.py --output first.toml", env=env, report=None).refused("first.toml")
    project.write("test_it.py", REORDER)
    project.run("first.toml", env=env).expect(4, ran=42, skipped_correctly=3, skipped_wrongly=9)


LIBRARY = """
    import os

    DEFAULT_DIMS = ["tp", "ep", "dp"]

    def shard_bmm(x):
        return x

    def transform(x):
        return shard_bmm(x) if "bmm" in DEFAULT_DIMS else x

    class Tuner:
        def choose(self):
            return "split_k"

    def dispatch():
        return Tuner().choose()
"""


def test_a_pass_that_never_reached_its_subject(project):
    project.write("library.py", LIBRARY)
    project.write("test_it.py", "import library\ndef test_bmm(): assert library.transform(3) == 3")
    project.write("matrix.toml", 'tests = ["test_it.py"]\ncalls = [{ required = ["library:shard_bmm"] }]')
    assert "shard_bmm" in project.run().expect(4, wrong_path=1).output
    project.write("library.py", LIBRARY.replace('"dp"', '"bmm"'))
    project.run().expect(0, ran=1)


def test_a_mode_that_is_ignored(project):
    project.write("library.py", LIBRARY)
    project.write("test_it.py", "import library\ndef test_dispatch(): assert library.dispatch()")
    project.write(
        "matrix.toml",
        """
        tests = ["test_it.py"]
        axes.deterministic = { env = "FORCE_DETERMINISTIC", values = [0, 1] }
        calls = [{ when = "deterministic == 1", forbidden = ["library:Tuner.choose"] }]
    """,
    )
    project.run().expect(4, ran=1, wrong_path=1)
    honoured = 'return "fixed" if os.environ["FORCE_DETERMINISTIC"] == "1" else Tuner().choose()'
    project.write("library.py", LIBRARY.replace("return Tuner().choose()", honoured))
    project.run().expect(0, ran=2)
