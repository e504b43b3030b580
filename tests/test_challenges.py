import json

import pytest

from support.suites import REORDER_FIXED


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
        def test_package():
            pytest.importorskip("moved_away")
            assert True
        @pytest.mark.no_challenge
        def test_opted_out():
            pytest.skip("dangerous")
            open("ran", "w")
    """,
    )
    found = challenges(project.run("audit test_it.py --allow-empty -- --strict-markers").expect(0, undetermined=11))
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


def test_calls_are_seen_through_decorators_and_on_every_thread(project):
    project.write(
        "library.py",
        """
        import concurrent.futures, functools
        POOL = concurrent.futures.ThreadPoolExecutor(1)
        POOL.submit(int).result()

        def careless(function):
            def wrapper(): return function()
            return wrapper
        @careless
        def wanted(): pass
        @careless
        def other(): pass
        class Tuner:
            @staticmethod
            @functools.cache
            def choose(): pass
    """,
    )
    project.write(
        "test_it.py",
        """
        import library
        import pytest
        @pytest.fixture
        def early(): library.wanted()
        def test_thread(): library.POOL.submit(library.wanted).result()
        def test_sibling(): library.other()
        def test_fixture(early): pass
        def test_forbidden(): library.wanted(), library.Tuner.choose()
    """,
    )
    project.matrix("calls = [{ required = 'library:wanted', forbidden = 'library:Tuner.choose' }]")
    assert project.run().expect(4, ran=1, wrong_path=3).case("test_thread")["verdict"] == "ran"


@pytest.mark.parametrize(
    "target, word", [("os:getpid", "not a Python function"), ("json:dump_s", "dumps"), ("nope:f", "nope")]
)
def test_a_target_that_is_no_function_is_refused(project, target, word):
    project.write("test_it.py", "def test_it(): pass")
    project.matrix(f"calls = [{{ forbidden = {json.dumps(target)} }}]")
    project.run().refused("matrix.toml:2", word)
