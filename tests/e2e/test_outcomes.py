"""Each case has the outcome that plain pytest gives it, and each skip is traced to its guard."""

import re
import subprocess
import sys

from support.suites import EVERY_OUTCOME, GRID


def test_outcomes_and_order_are_pytests(project):
    project.write("test_it.py", EVERY_OUTCOME)
    command = [sys.executable, "-m", "pytest", "-v"]
    plain = subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout
    theirs = dict(re.findall(r"^test_it.py::(?:\w+::)?(\S+) ([A-Z]+)", plain, re.MULTILINE))
    words = {"xfailed": "XFAIL", "xpassed": "XPASS"}
    ours = {name: words.get(outcome, outcome.upper()) for name, outcome in project.run().outcomes().items()}
    assert list(ours.items()) == list(theirs.items()) and len(ours) == 14


def test_subtests_and_teardown_skips(project):
    project.write(
        "test_it.py",
        """
        import unittest
        import pytest

        @pytest.fixture
        def late():
            yield
            pytest.skip("late")

        def test_late(late): pass

        class TestSub(unittest.TestCase):
            def test_one_fails(self):
                for n in range(2):
                    with self.subTest(n): assert n
            def test_all_skip(self):
                for n in range(2):
                    with self.subTest(n): self.skipTest("no")
            def test_one_skips(self):
                for n in range(2):
                    with self.subTest(n):
                        if n: self.skipTest("no")
    """,
    )
    result = project.run().expect(1, ran=2, skipped_wrongly=2)
    assert result.outcomes() == {
        "test_late": "passed",
        "test_all_skip": "skipped",
        "test_one_fails": "failed",
        "test_one_skips": "passed",
    }
    assert result.case("test_all_skip")["skip"]["line"] == project.line_of(
        "test_it.py", "with self.subTest(n): self.skip"
    )


def test_a_setup_error_that_an_xfail_hides_is_not_green(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture
        def broken(): raise OSError
        @pytest.mark.xfail
        def test_hidden(broken): pass
        def test_ok(): pass
    """,
    )
    assert project.run().expect(4, ran=1, not_run=1).findings("not_run")


def test_guards_give_their_line_condition_and_values(project):
    project.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            slow = pytest.mark.skip(reason="slow")
            for item in items:
                if item.name == "test_by_conftest":
                    item.add_marker(slow)
    """,
    )
    project.write(
        "test_it.py",
        """
        import dataclasses, os, unittest
        import pytest
        SM = 80
        Config = dataclasses.make_dataclass("Config", ["head_dim"])
        hopper = pytest.mark.skipif(SM < 90, reason="alias")

        def give_up(why):
            pytest.skip(why)
        def need(sm):
            if SM >= sm:
                return
            pytest.skip("helper")

        @hopper
        def test_alias(): pass
        @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.skipif(SM != 1, reason="param"))])
        def test_param(n): pass
        def test_by_conftest(): pass
        def test_thin_helper(config=Config(256)):
            if config.head_dim > 128 and os.environ:
                give_up("thin")
        def test_helper(): need(100)
        def test_else(shape=(3, 32)):
            if shape[0] > 8: pass
            else: pytest.skip("else")
        @pytest.mark.xfail(SM == 80, run=False, reason="hangs")
        def test_not_run(): pass
        @unittest.skipUnless(SM > 99, "class")
        class TestOld(unittest.TestCase):
            def test_old(self): pass
    """,
    )
    result = project.run().expect(4, skipped_wrongly=8)
    expected = {
        "test_alias": ('"alias"', "SM < 90", {"SM": 80}),
        "test_param[1]": ('"param"', "SM != 1", {"SM": 80}),
        "test_by_conftest": (
            "add_marker",
            "item.name == 'test_by_conftest'",
            {"item.name": "test_by_conftest"},
        ),
        "test_thin_helper": ('"thin"', "config.head_dim > 128 and os.environ", {"config.head_dim": 256}),
        "test_helper": ('"helper"', "not SM >= sm", {"SM": 80, "sm": 100}),
        "test_else": ('"else"', "not shape[0] > 8", {"shape[0]": 3, "shape": [3, 32]}),
        "test_not_run": ('"hangs"', "SM == 80", {"SM": 80}),
        "test_old": ('"class"', "not SM > 99", {"SM": 80}),
    }
    for name, (text, condition, values) in expected.items():
        skip = result.case(name)["skip"]
        assert (skip["line"], skip["condition"], skip["values"]) == (
            project.line_of(skip["file"], text),
            condition,
            values,
        )


def test_parameters_are_plain_data(project):
    project.write(
        "test_it.py",
        """
        import dataclasses, enum, pathlib
        import numpy as np
        import pytest

        Level = enum.IntEnum("Level", "LOW")
        Point = dataclasses.make_dataclass("Point", ["x", "_y"])
        class Hostile:
            def __getattr__(self, name): raise RuntimeError
            def __repr__(self): raise RuntimeError
        loop = []
        loop.append(loop)
        VALUES = [Level.LOW, np.float32, np.dtype("int8"), np.int64(3), (1, {2}), Point(1, 2), pathlib.Path("a"),
                  float("nan"), np.zeros((2, 3)), {1: len}, Hostile(), loop]

        @pytest.mark.parametrize("v", VALUES, ids=range(len(VALUES)))
        def test_it(v): pass
    """,
    )
    assert [case["params"]["v"] for case in project.run().expect(0, ran=12).cases()][:-1] == [
        *("LOW", "float32", "int8", 3, [1, [2]], {"x": 1}, "a", "nan"),
        *({"shape": [2, 3], "dtype": "float64"}, {"1": "len"}, "Hostile"),
    ]


def test_ids_with_addresses_are_equal_across_processes(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.mark.parametrize("v", [object(), object(), lambda: 1], ids=repr)
        def test_it(v): pass
    """,
    )
    first = project.run().expect(0, ran=3)
    project.matrix("isolate = 'case'")
    assert [c["id"] for c in first.cases()] == [c["id"] for c in project.run().expect(0, ran=3).cases()]


def test_a_folder_that_skips_or_fails_is_one_record(project):
    for folder, conftest in (
        ("a", "import moved_away"),
        ("b", "import pytest\npytest.importorskip('no')"),
        ("c", ""),
    ):
        project.write(f"{folder}/conftest.py", conftest)
        project.write(f"{folder}/test_{folder}.py", "def test_it(): pass")
    project.write("c/test_exits.py", "raise SystemExit(0)")
    for tests in ('["a/test_a.py", "b", "c"]', '"."'):
        project.write("matrix.toml", f"tests = {tests}")
        result = project.run().expect(1, ran=1, skipped_wrongly=1, not_run=2)
        assert result.outcomes() == {
            "a": "error",
            "b": "skipped",
            "c/test_exits.py": "error",
            "test_it": "passed",
        }


def test_an_option_that_a_broken_conftest_defines_names_the_conftests_error(project):
    project.write("conftest.py", "import moved_away\ndef pytest_addoption(parser): parser.addoption('--backend')")
    project.write("test_it.py", GRID)
    project.run("matrix.toml -- --backend=a").refused("--backend", "moved_away")


def test_node_ids_run_in_the_order_given_and_a_wrong_one_is_missing(project):
    project.write("test_it.py", GRID + "\n    def test_other(): pass")
    entries = [f"test_it.py::{node}" for node in ("test_case[7]", "test_case[2]", "test_gone")]
    project.write("matrix.toml", f"tests = {[*entries, 'no_*.py']}")
    project.run().expect(4, ran=2, missing=2)
    assert project.lines("runs.log") == ["7", "2"]


def test_paths_are_from_the_root_whatever_the_rootdir(project):
    project.write("pytest.ini", "[pytest]")
    project.write("sub dir é/test_it.py", "import pytest\ndef test_it(): pytest.skip()")
    project.write("sub dir é/m.toml", 'tests = ["test_it.py", "."]')
    result = project.run("'sub dir é/m.toml'").expect(4, skipped_wrongly=1)
    assert result.cases()[0]["nodeid"] == "test_it.py::test_it" and "sub dir é/test_it.py:2" in result.output


def test_an_installed_package_by_its_module_name(project):
    project.write(
        "matrix.toml",
        'tests = ["numpy.lib.tests.test__version", "no.such"]\npytest_args = "--pyargs -k main"',
    )
    result = project.run().expect(4, ran=1, missing=1)
    assert result.cases(verdict="ran")[0]["nodeid"].startswith("numpy/lib/tests/test__version.py::")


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
