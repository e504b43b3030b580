"""Each cause is said once, at the line to fix, whatever helper lies between. `# here` marks a line to be named."""

import re

import pytest


def failures(project, args="matrix.toml", **options):
    """As GitHub is told them: the message of each, by its file and line."""
    result = project.run(args, env={"GITHUB_ACTIONS": "true", **options})
    found = re.findall(r"^::error file=(.+?),line=(\d+),.*?::(.*)", result.output, re.MULTILINE)
    assert len(found) == len({one[:2] for one in found}), result.output
    return {(file, int(line)): message for file, line, message in found}


def marked(project, *files):
    return {(file, line) for file in files for line in project.marked(file)}


def test_a_shared_check_blames_its_caller_and_a_library_itself(project):
    project.write(
        "lib/ops.py",
        """
        def _check_shape(n): assert n < 0  # here
        def gemm(n): _check_shape(n)
        def assert_close(a, b): assert ratio(a, b) == 1, "differ"
        def ratio(a, b): return a / b
        """,
    )
    project.write(
        "helpers.py",
        """
        from lib import ops
        def run_case(n): ops.assert_close(n, 9)
        def same(a, b): assert a == b
        def check_example(n): ops.gemm(n)
        def make_input(n): assert n < 0  # here
        def assert_typo(n): return nn  # here
        """,
    )
    project.write(
        "test_it.py",
        """
        import pytest
        from helpers import *
        @pytest.mark.parametrize("n", [1, 2])
        def test_a(n): run_case(n)  # here
        def test_b(): run_case(3)  # here
        def test_c(): ops.assert_close(1, 0)  # here
        def test_d(): same(1, 0)  # here
        def test_e(): ops.gemm(1)
        def test_f(): check_example(2)
        def test_g(): x = make_input(1)
        def test_h(): x = make_input(2)
        def test_i(): assert_typo(1)
        def test_j(): assert_typo(2)
        """,
    )
    found = failures(project)
    assert set(found) == marked(project, "test_it.py", "helpers.py", "lib/ops.py")
    assert "Raised at lib/ops.py:3, called from helpers.py:2." in found["test_it.py", 4]


def test_one_error_in_an_installed_package_is_one_cause(project):
    project.write("site-packages/fast.py", "def gemm(): raise OSError('no driver')\ndef assert_close(): assert 0")
    tests = [f"def test_{n}(): fast.{'gemm' if n < 6 else 'assert_close'}()" for n in range(12)]
    project.write("test_it.py", "\n".join(["import fast", *tests]))
    found = failures(project, PYTHONPATH="site-packages")
    assert len(found) == 7 and "Raised at fast.py:1, for this line and 5 others." in found["test_it.py", 2]


def test_a_childs_failure_is_its_own_error_at_its_own_line(project):
    project.write(
        "test_it.py",
        """
        import concurrent.futures, multiprocessing, subprocess, sys, torch
        from torch.testing._internal.common_distributed import MultiProcessTestCase
        FORK = multiprocessing.get_context("fork")
        def assert_close(a, b): assert a == b, "ranks differ"
        def rank(number): assert_close(number, 0)  # here
        def chained():
            try: {}["key"]
            except KeyError: raise ValueError("no plan")  # here
        def test_spawn(): torch.multiprocessing.start_processes(rank, nprocs=2, start_method="fork")
        def test_pool():
            with concurrent.futures.ProcessPoolExecutor(1, FORK) as pool: pool.submit(chained).result()
        def test_command(): subprocess.run([sys.executable, "-c", "1 / 0"], check=True, capture_output=True)  # here
        def test_its_words():
            child = subprocess.run([sys.executable, "-c", "[][0]"], capture_output=True, text=True)
            assert child.returncode == 0, child.stderr  # here
        class TestRanks(MultiProcessTestCase):
            world_size = 1
            def setUp(self):
                super().setUp()
                self._start_processes(FORK.Process)
            def test_ranks(self): raise OSError("no peer")  # here
        """,
    )
    found = failures(project)
    assert set(found) == marked(project, "test_it.py")
    assert [message.partition("%0A")[0] for _, message in sorted(found.items())] == [
        "AssertionError: ranks differ",
        "ValueError: no plan",
        "ZeroDivisionError: division by zero",
        "IndexError: list index out of range",
        "OSError: no peer",
    ]


def test_a_leak_in_a_helper_is_one_finding(project):
    project.write(
        "helpers.py",
        """
        import contextlib, os, torch
        def choose(n): os.environ["BACKEND"] = str(n)  # here
        def set_up(n):
            choose(n)
            torch.backends.cudnn.benchmark = n % 2 == 0  # here
        def widen(): torch.set_default_dtype(torch.double)  # here
        @contextlib.contextmanager
        def borrowed():
            before, dtype = os.environ.get("OWN"), torch.get_default_dtype()
            os.environ["OWN"] = "0"; torch.set_default_dtype(torch.half)
            yield
            os.environ["OWN"] = before; torch.set_default_dtype(dtype)
        """,
    )
    project.write(
        "test_it.py",
        """
        import os, pytest, helpers
        def test_a(): helpers.set_up(0)
        def test_b(): helpers.set_up(1)
        def test_c(): helpers.set_up(2)
        @pytest.fixture(scope="module")
        def chosen(): helpers.choose(3)
        def test_d(chosen): pass
        def test_own():  # here
            os.environ["OWN"] = "1"
            helpers.widen()
            with helpers.borrowed(): pass
        """,
    )
    found = project.run().expect(0, ran=5).findings("leaked_state")
    assert {(one["file"], one["line"]) for one in found} == marked(project, "test_it.py", "helpers.py")
    assert [one["message"].count(" was ") for one in found] == [1] * 4


DECORATORS = """
    import functools, os, unittest, pytest
    from device import capability
    def skip_if(condition, reason):
        def decorate(test):
            if isinstance(test, type):
                def set_up(self):
                    if condition(): self.skipTest(reason)
                test.setUp = set_up
                return test
            @functools.wraps(test)
            def wrapper(*args, **kwargs):
                if condition():
                    if args and isinstance(args[0], unittest.TestCase):
                        args[0].skipTest(reason)
                    else:
                        raise unittest.SkipTest(reason)
                return test(*args, **kwargs)
            return wrapper
        return decorate
    def at_least(least):
        def is_older():
            if not capability(): return False
            return capability() < least
        return skip_if(is_older, "too old")
    def on_request(): return skip_if(lambda: not os.getenv("SLOW"), "slow")
    def requires(met):
        def decorate(test):
            @functools.wraps(test)
            def wrapper():
                if not met: pytest.skip("unmet")
                test()
            return wrapper
        return decorate
    def marked_unless(met): return pytest.mark.skipif(not met, reason="unmet")
    def class_unless(met): return lambda owner: owner if met else unittest.skip("unmet")(owner)
    def sizes(): return [pytest.param(1, marks=pytest.mark.skipif(capability() < (10, 0), reason="big"))]  # here
    def blackwell(test):
        @functools.wraps(test)
        def wrapper():
            if capability() < (10, 0): pytest.skip("one guard")  # here
            test()
        return wrapper
"""
DECORATED = """
    from helpers import *
    def test_plain(): assert capability()
    class TestMethods(unittest.TestCase):
        @on_request()  # here
        def test_slow(self): assert capability()
        @at_least((8, 0))
        @at_least((10, 0))  # here
        def test_second(self): assert capability()
        @skip_if(lambda: capability()[0] == 9, "not Hopper")  # here
        @at_least((12, 0))
        def test_both(self): assert capability()
    @at_least((11, 0))  # here
    class TestClass(unittest.TestCase):
        @at_least((8, 0))
        def test_class(self): assert capability()
    @requires(capability() > (9, 0))  # here
    def test_worked_out(): assert capability()
    @marked_unless(capability() > (9, 0))  # here
    def test_mark(): assert capability()
    @class_unless(capability() > (9, 0))  # here
    class TestMade(unittest.TestCase):
        def test_made(self): assert capability()
    @pytest.mark.parametrize("n", sizes())
    def test_size(n): assert n
    @blackwell
    def test_bare(): assert capability()
"""


@pytest.fixture
def decorated(project):
    project.write("helpers.py", DECORATORS)
    project.write("test_it.py", DECORATED)
    return project


def skips(result):
    return {case["nodeid"].rpartition("::test_")[2]: case["skip"] for case in result.cases() if case["skip"]}


def test_a_shared_decorators_guard_is_its_use_and_is_lifted_alone(decorated):
    result = decorated.run("audit test_it.py")
    found = skips(result)
    assert {(skip["file"], skip["line"]) for skip in found.values()} == marked(decorated, "test_it.py", "helpers.py")
    assert {name: (found[name]["condition"], found[name]["values"]) for name in ("second", "both", "worked_out")} == {
        "second": ("capability() < least", {"least": [10, 0]}),
        "both": ("capability()[0] == 9", {}),
        "worked_out": ("not capability() > (9, 0)", {}),
    }
    assert found["bare"]["via"] == f"test_it.py:{decorated.line_of('test_it.py', '@blackwell')}"
    challenges = {name: result.case(f"test_{name}")["challenge"] for name in found}
    assert challenges == dict.fromkeys(found, "passed") | {"slow": "unliftable", "both": "skipped"}


def test_a_simulation_tells_which_uses_ask_the_device(decorated):
    found = skips(decorated.run("where test_it.py --as H100", gpus=None))
    assert {(skip["file"], skip["line"]) for skip in found.values()} == marked(decorated, "test_it.py", "helpers.py")
    assert [name for name, skip in found.items() if not skip.get("asks_device")] == ["slow"]
    assert found["slow"]["variables"] == ["SLOW"]


def test_soft_checks_are_checks(project):
    project.plugins = ["pytest_check.plugin"]
    project.write(
        "test_it.py",
        """
        import pytest_check as soft
        from pytest_check import equal
        def test_fixture(check): check.equal(1, 1)
        def test_renamed(): soft.equal(1, 1)
        def test_imported(): equal(1, 1)
        def test_counts(check):
            check.is_true(1)
            if not __name__: assert False
        def test_round_them():
            if __name__: return  # here
            soft.less(1, 2)
        def test_first(check): check.equal(1, 2)
        def test_second(check): check.equal(1, 3)
        """,
    )
    result = project.run().expect(1, ran=7)
    assert [(one["kind"], one["line"]) for one in result.report["findings"]] == [("checked_nothing", *project.marked())]
    failure = result.case("test_second")["failure"]
    assert (failure["message"], failure["line"]) == ("check 1 == 3", project.line_of("test_it.py", "test_second"))


@pytest.mark.parametrize("fixture", ["fs_class", "fs_module", "fs_session"])
def test_a_fake_file_system_is_no_leak(project, fixture):
    project.plugins = ["pyfakefs.pytest_plugin"]
    tests = "".join(f"    def test_{n}(self, {fixture}): assert {fixture}.create_file('/{n}')\n" for n in range(2))
    project.write("test_it.py", f"class TestFake:\n{tests}def test_after(): assert __name__")
    assert not project.run().expect(0, ran=3).report["findings"]
