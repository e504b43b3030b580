"""Passes that complete none of their checks. A line that ends in `# here` is one that must be named."""

import pytest

DETOURS = """
    import asyncio, contextlib, functools, multiprocessing, threading, unittest
    from unittest import mock
    import pytest

    def load_checkpoint(): return None
    def launch(): raise RuntimeError("no kernel image")
    def compare(x):
        if x > 4:
            return  # here
        assert x

    @pytest.mark.parametrize("heads", [4, 6])
    def test_return(heads):
        'It keeps its docstring.'
        assert_it = test_return.__doc__.startswith("It keeps")
        if heads % 4:
            print("unsupported")
            return  # here
        assert assert_it
    def test_a_name_is_no_check():
        model = load_checkpoint()
        load_checkpoint()
        if model is None:
            return  # here
        assert model
    def test_in_a_helper(): compare(8)
    def test_loop():
        for path in []:  # here
            assert path
    def test_continue():
        for size in (1, 3):
            if size % 2:
                continue  # here
            assert size
    def test_except():
        try:
            assert launch()
        except RuntimeError:  # here
            return
    def test_a_check_that_did_not_complete():
        try:
            assert 1 + 1 == 3
        except Exception as error:  # here
            print(error)
    def test_suppress():
        with contextlib.suppress(RuntimeError):  # here
            assert launch()
    def test_if():
        if load_checkpoint():  # here
            assert False, "unreached"
            assert launch()
    def test_raising_is_a_check():
        if not load_checkpoint():
            return  # here
        if launch() > 1e-3:
            raise RuntimeError("too far")
    def test_thread():
        def work():
            if not load_checkpoint():
                return  # here
            assert launch()
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
    def rank(): assert launch()
    def test_no_ranks():
        if not load_checkpoint():
            return  # here
        multiprocessing.Process(target=rank).start()
    @mock.patch("os.getpid")
    def test_wrapped(getpid):
        if getpid.call_count == 0:
            return  # here
        assert launch()

    def needs_gpus(count=1):
        def decorate(test):
            return functools.wraps(test)(lambda self: test(self))
        return decorate
    def forgets(test):
        return lambda: None
    @forgets  # here
    def test_thrown_away(): assert launch()

    class TestOld(unittest.TestCase):
        __private = 0
        @needs_gpus  # here
        def test_factory_without_its_call(self): self.assertTrue(launch())
        def test_method(self):
            super().setUp()
            if not self.__private:
                return  # here
            self.assertTrue(launch())
        def test_generator(self):  # here
            yield
            assert launch()
"""

HONEST = """
    import multiprocessing, subprocess, sys, threading
    import pytest, torch

    def launch(): return 4
    def near(a, b):
        error = abs(a - b)
        if error < 1e-6:
            return
        assert error < 1e-3
    def prepared():
        assert launch()
        return 4
    def rank(): assert launch()

    def test_smoke():
        if launch(): return
        launch()
    @pytest.mark.parametrize("bad", [True, False])
    def test_a_branch_that_is_a_smoke_test(bad):
        if bad:
            with pytest.raises(ZeroDivisionError): 1 / 0
        else:
            launch()
    def test_returns_on_success():
        for attempt in range(3):
            if launch():
                return
        pytest.fail("never")
    def test_must_raise():
        try:
            1 / 0
        except ZeroDivisionError:
            return
        else:
            raise AssertionError
    def test_must_not_raise():
        try:
            launch()
        except Exception as error:
            pytest.fail(str(error))
    def test_nothing_is_wrong():
        for wrong in []:
            pytest.fail(wrong)
    def test_no_warning_is_of_that_kind(recwarn):
        for caught in recwarn:
            assert caught.category is not FutureWarning
    def test_a_helper_that_is_soon_satisfied(): near(1, 1)
    def test_checked_while_preparing():
        if prepared(): return
        assert False
    @pytest.mark.parametrize("method", ["fork", "spawn"])
    def test_checked_in_a_child(method):
        child = multiprocessing.get_context(method).Process(target=rank)
        child.start(), child.join()
        if launch(): return
        assert launch()
    def test_checked_in_a_thread():
        thread = threading.Thread(target=rank)
        thread.start(), thread.join()
        for _ in []: assert launch()
    def test_a_compiled_function_is_left_as_it_is():
        def double(x):
            assert x.dim() == 1
            return x * 2
        for size in (1, 2):
            assert torch.compile(double, backend="eager", fullgraph=True)(torch.ones(size)).sum() == 2 * size
"""


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_each_way_round_the_checks_is_named_at_its_line(project, jobs):
    project.write("test_it.py", DETOURS)
    result = project.run(f"matrix.toml {jobs} -- -W ignore").expect(0, ran=18)
    assert result.lines("checked_nothing") == project.marked()
    assert {finding["count"] for finding in result.findings("checked_nothing")} == {1}
    assert "if heads % 4:" in result.output and "test_return[6]" in result.output


@pytest.mark.second_tier
def test_a_check_counts_wherever_it_is_completed(project):
    project.write("test_it.py", HONEST)
    assert not project.run().expect(0, ran=14).report["findings"]


def test_a_test_that_is_followed_still_fails_with_pytests_explanation(project):
    project.write("test_it.py", "def test_it():\n    for size in [3]:\n        assert size + 1 == 5")
    failure = project.run().expect(1, ran=1).case("test_it")["failure"]
    assert (failure["line"], failure["message"]) == (3, "AssertionError: assert (3 + 1) == 5")


@pytest.mark.parametrize("start", ["subprocess", "spawn"])
def test_a_wrapper_whose_child_never_runs_the_body(project, start):
    project.write("own/sitecustomize.py", "import builtins; builtins.CUSTOMISED = True")
    project.write(
        "test_it.py",
        f"""
        import functools, multiprocessing, os, subprocess, sys
        def enter(name):
            if name: globals()[name].__wrapped__()
        def in_a_child(works):
            def decorate(test):
                @functools.wraps(test)
                def wrapper():
                    name = test.__name__ if works else ""
                    if {start == "spawn"}:
                        child = multiprocessing.get_context("spawn").Process(target=enter, args=(name,))
                        child.start(), child.join()
                        assert child.exitcode == 0
                    else:
                        subprocess.run([sys.executable, "-c", f"import test_it; test_it.enter({{name!r}})"], check=True)
                return wrapper
            return decorate
        @in_a_child(works=False)  # here
        def test_dropped(): assert False
        @in_a_child(works=True)
        def test_run(): assert CUSTOMISED and os.environ["PYTHONPATH"] == "own" and "GPURUN_BODY" not in os.environ
        """,
    )
    result = project.run(env={"PYTHONPATH": "own"}).expect(0, ran=2)
    assert result.lines("checked_nothing") == project.marked() and len(result.report["findings"]) == 1


def test_a_challenge_that_completes_no_check_does_not_blame_the_guard(project):
    project.write(
        "test_it.py",
        """
        import threading, pytest
        def load_checkpoint(): return None
        def compare(model):
            if model: assert model.works
        def test_by_name():
            pytest.skip("a")
            if not load_checkpoint(): return
            assert False
        def test_in_a_helper():
            pytest.skip("b")
            compare(load_checkpoint())
        def test_swallowed():
            pytest.skip("c")
            try: assert 1 / 0
            except ZeroDivisionError: pass
        def test_smoke():
            pytest.skip("d")
            load_checkpoint()
        def test_in_a_thread():
            pytest.skip("e")
            def work():
                assert load_checkpoint() is None
            thread = threading.Thread(target=work)
            thread.start(), thread.join()
        """,
    )
    cases = project.run("audit test_it.py").expect(4, undetermined=3, skipped_wrongly=2).cases(challenge="passed")
    assert [case["nodeid"] for case in cases] == ["test_it.py::test_smoke", "test_it.py::test_in_a_thread"]
