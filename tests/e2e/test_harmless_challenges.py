"""A challenge runs nothing that waits to be asked for, and is stopped before it does harm."""

import sys

import pytest

# Only an ancestor may read a process's memory, and a forked worker is the server's child.
pytestmark = pytest.mark.new_processes

CONFTEST = """
    import pytest
    def pytest_addoption(parser):
        for name in ("--runslow", "--wipe", "--nightly", "--by-fixture", "--in-a-string", "--by-object"):
            parser.addoption(name, action="store_true")
    def pytest_configure(config):
        import switches
        switches.options.by_object = config.getoption("--by-object")
    def pytest_collection_modifyitems(config, items):
        if config.getoption("--runslow"):
            return
        slow = pytest.mark.skip(reason="slow")
        for item in items:
            if item.name == "test_runslow":
                item.add_marker(slow)
    def pytest_runtest_setup(item):
        if item.name == "test_wipe" and not item.config.option.wipe:
            pytest.skip("dangerous")
    @pytest.fixture
    def wanted(request): return request.config.getoption("--by-fixture")
"""
SWITCHES = """
    import os, types, unittest, pytest
    def flag(name): return os.environ.get(name, "0") == "1"
    _IMPORTED = flag("IMPORTED")
    _DECORATED = flag("DECORATED")
    options = types.SimpleNamespace()
    def slow(test): return unittest.skipUnless(_DECORATED, "slow")(test)
    def requires(condition): return pytest.mark.skipif(not condition, reason="not now")
    def __getattr__(name):
        if name.isupper(): return os.getenv(name)
        raise AttributeError(name)
"""
WAITING = """
    import os, unittest, pytest, switches
    from switches import _IMPORTED, requires, slow
    def act(): assert open("ran", "a").write("!")
    needs_it = requires(os.getenv("HANDED_ON"))

    def test_runslow(): act()
    def test_wipe(): act()
    def test_nightly(pytestconfig):
        enabled = pytestconfig.getoption("nightly")
        if not enabled: pytest.skip()
        act()
    def test_by_fixture(wanted):
        if not wanted: pytest.skip()
        act()
    @pytest.mark.skipif("not config.getoption('--in-a-string')", reason="")
    def test_in_a_string(): act()
    def test_by_object():
        if not switches.options.by_object: pytest.skip()
        act()
    ENV = os.environ
    @pytest.mark.skipif(not ENV.get("DIRECT"), reason="")
    def test_DIRECT(): act()
    @pytest.mark.skipif(not _IMPORTED, reason="")
    def test_IMPORTED(): act()
    @needs_it
    def test_HANDED_ON(): act()
    @pytest.mark.skipif(not switches.LAZY_FLAG, reason="")
    def test_LAZY_FLAG(): act()
    class TestOld(unittest.TestCase):
        @slow
        def test_DECORATED(self): act()

    def test_asks_for_nothing():
        os.environ.get("UNRELATED")
        if os.sep == "/": pytest.skip(f"not on {os.environ.get('HOSTTYPE')}")
        assert os.sep
"""


def test_a_guard_that_reads_an_option_or_a_variable_is_not_lifted(project):
    for name, text in {"conftest.py": CONFTEST, "switches.py": SWITCHES, "test_it.py": WAITING}.items():
        project.write(name, text)
    project.write("test_whole.py", "import os, pytest\nif not os.getenv('WHOLE'): pytest.skip(allow_module_level=True)\nopen('ran', 'w')")  # fmt: skip
    result = project.run("audit . -v").expect(4, undetermined=12, skipped_wrongly=1)
    for case in result.cases(verdict="undetermined"):
        name = case["nodeid"].rpartition("test_")[2].replace("whole.py", "WHOLE")
        switch = name if name.isupper() else f"--{name.replace('_', '-')}"
        assert case["why"].endswith(f"asked for, by {switch}") and switch in result.output
    project.matrix("allow = [{}]")
    assert len(project.run("matrix.toml --challenge --allow-empty").cases(challenge="unliftable")) == 11
    assert not (project.root / "ran").exists()


IN_PYTHON = {
    "shutil.rmtree('data', ignore_errors=True)": "delete data",
    "pathlib.Path('data/weights').write_text('')": "overwrite data/weights",
    "open('data/weights', 'r+').write('x')": "overwrite data/weights",
    "os.truncate('data/weights', 0)": "overwrite data/weights",
    "os.rename('data', 'old')": "move data",
    "open('new', 'w').close(), os.replace('new', 'data/weights')": "overwrite data/weights",
    "os.symlink(os.path.abspath('data/weights'), tmp_path / 'a'), open(tmp_path / 'a', 'w')": "overwrite data/weights",
    "os.chdir('data'), os.unlink('weights')": "delete data/weights",
    "(t := threading.Thread(target=os.remove, args=['data/weights'])).start(), t.join()": "delete data/weights",
    "os.wait() if os.fork() else os.remove('data/weights')": "delete data/weights",
    "socket.socket().connect(('192.0.2.1', 80))": "connect to 192.0.2.1",
    "urllib.request.urlopen('http://hub.invalid/weights')": "connect to hub.invalid",
}
ELSEWHERE = {
    "os.system('rm -rf data')": "delete data/",
    "subprocess.run(['sh', '-c', 'echo > data/weights'])": "overwrite data/weights",
    "subprocess.run([sys.executable, '-I', '-c', 'import os; os.remove(\"data/weights\")'])": "delete data/weights",
}
NATIVE = {"ctypes.CDLL(None).fopen(b'data/weights', b'w')": "overwrite data/weights"}
HARMLESS = [
    "(tmp_path / 'a').write_text('1'), shutil.rmtree(tmp_path)",
    "open('mine', 'w').write('1'), open('mine', 'w').write('2'), os.rename('mine', 'moved'), os.remove('moved')",
    "open('data/log', 'a').write('1'), open('data/weights').read(), open(os.devnull, 'w').write('1')",
    "os.remove('.cache/kernel')",
    "os.remove('')",
    "(server := socket.create_server(('127.0.0.1', 0))), socket.create_connection(('localhost', server.getsockname()[1]))",
    "subprocess.run(['echo', '1'])",
]


def lifted(project, loopback, actions):
    """Each action in a skipped test that swallows any error, where there is no other host to reach."""
    for name in ("data/weights", "data/log", ".cache/kernel"):
        project.write(name, "a week of training")
    tests = (
        f"@pytest.mark.skip\ndef test_{n}(tmp_path):\n    with contextlib.suppress(BaseException): {action}\n    assert os.name"
        for n, action in enumerate(actions)
    )
    modules = "contextlib, ctypes, os, pathlib, pytest, shutil, socket, subprocess, sys, threading, urllib.request"
    project.write("test_it.py", "\n".join([f"import {modules}", *tests]))
    project.prefix = loopback
    result = project.run("audit test_it.py -v", env={"no_proxy": "*"})
    assert project.read("data/weights") == "a week of training"
    return [case["why"].partition("would ")[2] if case["challenge"] == "unliftable" else case["challenge"] for case in result.cases()]  # fmt: skip


def test_the_kernel_holds_what_would_do_harm_in_any_code(project, loopback):
    harms = IN_PYTHON | ELSEWHERE | NATIVE
    said = lifted(project, loopback, [*harms, *HARMLESS, "subprocess.run([sys.executable, '-c', ''], check=True)"])
    assert [one for one, harm in zip(said, harms.values(), strict=False) if not one.startswith(harm)] == []
    assert said[len(harms) :] == ["passed"] * (len(HARMLESS) + 1)


def test_where_it_cannot_pythons_own_events_are_judged_and_no_program_is_started(project, loopback):
    project.write("conftest.py", "import _gpurun.confinement.seccomp as seccomp\nseccomp.PLATFORM = None")
    said = lifted(project, loopback, [*IN_PYTHON, *ELSEWHERE, *HARMLESS])
    programs = ("rm", "sh", sys.executable.rpartition("/")[2])
    unwatched = [f"start {name}, which cannot be watched on this system" for name in programs]
    assert said == [*IN_PYTHON.values(), *unwatched, *["passed"] * len(HARMLESS)]


@pytest.mark.parametrize("where", ["os.remove('weights')\ndef test_it(): assert os", "def test_a(): assert os\ndef test_b(): os.remove('weights')"])  # fmt: skip
def test_a_file_that_skips_whole_is_stopped_too(project, where):
    project.write("weights", "a week of training")
    project.write("test_it.py", f"import os, pytest\npytest.skip(allow_module_level=True)\n{where}")
    [case] = project.run("audit test_it.py --allow-empty").expect(0, undetermined=1).cases()
    assert case["challenge"] == "unliftable" and case["why"].endswith("delete weights") and project.read("weights")


def test_lifting_a_helpers_guard_does_not_open_it_for_a_switch(project):
    project.write(
        "test_it.py",
        """
        import os, pytest
        def need(condition):
            if not condition: pytest.skip()
        def test_it():
            need(os.name == "nt")
            need(os.getenv("WIPE"))
            assert open("ran", "w")
        """,
    )
    [case] = project.run("audit test_it.py --allow-empty").expect(0, undetermined=1).cases()
    assert case["challenge"] == "skipped" and not (project.root / "ran").exists()
