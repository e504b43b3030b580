"""[[calls]] rules: the functions that a passing case must and must not reach."""

import json

import pytest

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
