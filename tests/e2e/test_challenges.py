import pytest

from support.suites import REORDER, REORDER_FIXED, REORDER_MATRIX


def challenges(result):
    return {case["nodeid"].rpartition("::")[2]: case["challenge"] for case in result.cases() if case["skip"]}


@pytest.mark.parametrize("forkable", [True, False])
def test_every_form_is_lifted_and_only_that_guard(project, forkable):
    project.write("conftest.py", "" if forkable else "def pytest_unconfigure(): pass")
    project.write("lazy.py", "import pytest\ndef need():\n    if True:\n        pytest.skip('lazy')")
    project.write(
        "test_whole.py",
        """
        import pytest
        if True:
            pytest.skip("whole", allow_module_level=True)
        def test_inside(): assert True
    """,
    )
    project.write(
        "test_it.py",
        """
        import functools, unittest
        from unittest import mock
        import pytest

        def guarded(test):
            @functools.wraps(test)
            def wrapper():
                if True:
                    pytest.skip("wrapper")
                return test()
            return wrapper

        @guarded
        def test_wrapped(): assert True
        def test_lazy():
            from lazy import need
            need()
            assert True
        def test_closure():
            why = "closure"
            def need():
                if True:
                    pytest.skip(why)
            need()
            assert why
        def test_xfail():
            pytest.xfail("later")
            assert True
        @pytest.mark.xfail(run=False)
        def test_not_run(): assert True
        @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.skip)])
        def test_param(n): assert n
        @pytest.mark.skipif(True, reason="one")
        @pytest.mark.skipif(True, reason="two")
        def test_two_marks(): assert True
        @pytest.mark.skip
        def test_really_fails(): assert False

        @unittest.skip("class")
        class TestClass(unittest.TestCase):
            @classmethod
            def setUpClass(cls): cls.ready = True
            def test_class(self): self.assertTrue(self.ready)
        class TestSetUp(unittest.TestCase):
            def setUp(self):
                self.skipTest("set-up")
            def test_set_up(self): self.assertTrue(True)
        class TestStacked(unittest.TestCase):
            @mock.patch("os.getcwd")
            @unittest.skipIf(True, "inner")
            def test_stacked(self, getcwd): self.assertFalse(getcwd.called)
    """,
    )
    found = challenges(project.run("audit -j2"))
    assert {name: word for name, word in found.items() if word != "passed"} == {
        "test_two_marks": "skipped",
        "test_really_fails": "failed",
    }
    assert len(found) == 12


def test_a_pass_that_would_check_nothing_is_never_claimed(project):
    project.write(
        "test_it.py",
        """
        import functools
        import pytest
        OK = False

        def either(test):
            @functools.wraps(test)
            def wrapper():
                if OK: return test()
                else: pytest.skip("wrapper")
            return wrapper
        def without_wraps(test):
            def wrapper(): test()
            return wrapper
        def verify():
            if OK: assert False
            else: pytest.skip("helper")
        @pytest.fixture
        def device():
            if OK: return "gpu"
            pytest.skip("fixture")

        def test_nothing(): pytest.skip("todo")
        def test_return():
            if not OK:
                pytest.skip("return")
                return
            assert False
        def test_branch():
            if OK: assert False
            else: pytest.skip("branch")
            str("tidy up")
        def test_asks_twice():
            if not OK: pytest.skip("twice")
            if OK: assert False
        def test_empty_loop(devices=()):
            if not devices: pytest.skip("none")
            for device in devices: assert False
        def test_only_prints():
            pytest.skip("print")
            print("done")
        def test_helper(): verify()
        def test_fixture(device): assert device != "cpu"
        @either
        def test_wrapper(): assert False
        @without_wraps
        def test_in_a_closure():
            if OK: assert False
            else: pytest.skip("closure")
        @functools.lru_cache
        def test_in_an_object(): pytest.skip("object")
        def test_package():
            pytest.importorskip("moved_away")
            assert True
        @pytest.mark.no_challenge
        def test_opted_out():
            pytest.skip("dangerous")
            open("ran", "w")
    """,
    )
    found = challenges(project.run("audit test_it.py --allow-empty -- --strict-markers").expect(0, undetermined=13))
    assert set(found.values()) == {"unliftable"} and not (project.root / "ran").exists()


def test_a_hang_costs_its_own_timeout_and_a_limit_samples_each_guard(project):
    project.write(
        "test_it.py",
        """
        import time
        import pytest
        def test_hangs():
            pytest.skip("hangs")
            time.sleep(80), int()
        @pytest.mark.parametrize("n", range(50))
        def test_many(n):
            pytest.skip("many")
            assert n >= 0
    """,
    )
    result = project.run("audit --challenge-timeout 2s --challenge-limit 2").expect(
        4, skipped_wrongly=2, undetermined=49
    )
    assert result.case("test_hangs")["challenge"] == "failed"


def test_the_output_says_what_a_guard_hides(project):
    project.write("test_it.py", REORDER_FIXED.replace("stored[axis]\n", "shape[axis]\n"))
    output = project.run("audit -j2", env={"TEST_LEVEL": "L2"}).output
    assert "This guard skips 12 cases, and 9 pass without it; those have qkv_format=SBHD." in output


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


@pytest.mark.parametrize(
    "opt_out", ["pytestmark = [pytest.mark.no_challenge]\nopen('ran', 'w')", "@pytest.mark.no_challenge"]
)
def test_no_challenge_holds_in_a_file_that_skips_as_a_whole(project, opt_out):
    guard = "import pytest\npytest.skip('not here', allow_module_level=True)"
    project.write("test_it.py", f"{guard}\n{opt_out}\ndef test_it(): assert open('ran', 'w')")
    assert challenges(project.run("audit test_it.py")) == {"test_it.py": "unliftable"}
    assert not (project.root / "ran").exists()


def test_a_large_file_is_not_parsed_again_for_each_of_its_guards(project):
    project.write(
        "conftest.py",
        """
        import ast
        real = ast.parse
        def parse(source, *args, **kwargs):
            if "def test_0" in str(source):
                with open("parses", "a") as log: log.write("once\\n")
            return real(source, *args, **kwargs)
        ast.parse = parse
        """,
    )
    guarded = "def test_{0}():\n    if __name__: pytest.skip('no')\n    assert [\n{0}] == []\n"
    marked = "@pytest.mark.skip(reason='no')\ndef test_marked_{0}(): assert {0} < 0\n"
    parses = []
    for count in (1, 4):
        (project.root / "parses").unlink(missing_ok=True)
        project.write("test_it.py", "import pytest\n" + "".join((guarded + marked).format(n) for n in range(count)))
        assert len(project.run("audit test_it.py").cases(challenge="failed")) == 2 * count
        parses.append(len(project.lines("parses")))
    assert 0 < parses[0] == parses[1]


def test_an_audit_tells_a_case_that_cannot_run_from_a_hidden_failure_and_from_a_silent_filter(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from device import capability
        try:
            from not_installed import reference
            HAS_IT = True
        except ImportError:
            HAS_IT = False

        @pytest.mark.skipif(not HAS_IT, reason="optional")
        def test_package(): assert reference()

        @pytest.mark.skipif(capability() < (10, 0), reason="needs Blackwell")
        def test_wrong(): assert 1 + 1 == 3

        @pytest.mark.parametrize("n", [1])
        def test_filter(n):
            odd = n % 2
            if odd and n < 5: pytest.skip()  # here
            assert n

        @pytest.mark.parametrize("n", [1])
        def test_silent_about_the_device(n):
            if capability() < (10, 0):
                if n: pytest.skip()
            assert n
        """,
    )
    result = project.run("audit test_it.py").expect(4, skipped_correctly=1, undetermined=2, skipped_wrongly=1)
    assert result.case("test_package")["why"] == "the package not_installed is missing"
    assert result.lines("needless_skip") == project.marked() and "hides a failing test" in result.output
    assert result.case("test_silent_about_the_device[1]")["verdict"] == "skipped_wrongly"
