"""Makes up small pytest suites from a seed. No outcome in them depends on the order or the company of the cases."""

import random
import textwrap

PRELUDE = """
import atexit, gc, mmap, os, random, sys, time, unittest, warnings
import pytest
"""
SCOPES = ("function", "class", "module", "package", "session")
BODIES = [
    *["assert 1 + 1 == 2"] * 14,
    "assert 1 + 1 == 3",
    "sys.exit(0)",
    "pytest.skip('in the body')",
    "pytest.xfail('given up')",
    "pytest.importorskip('moved_away')",
    "raise unittest.SkipTest('raised')",
    "warnings.warn('slow path', RuntimeWarning)",
    "print('é\\x00'); os.setpgrp()",
]
MARKS = [
    *[""] * 10,
    "@pytest.mark.skip",
    "@pytest.mark.skipif(True, reason='always')",
    "@pytest.mark.skipif('sys.maxsize < 0', reason='never')",
    "@pytest.mark.xfail",
    "@pytest.mark.xfail(strict=True)",
    "@pytest.mark.xfail(run=False)",
    "@pytest.mark.xfail(raises=OSError)",
    "@pytest.mark.filterwarnings('error')",
]
PARAMETERS = [
    "[1, 2, 3]",
    "['a', 'a', 'b::c', 'é']",
    "[0, pytest.param(1, marks=pytest.mark.skip), pytest.param(2, marks=pytest.mark.xfail)]",
    "[object(), lambda: 0]",
]
UNITTEST_METHODS = [
    *["def test_{n}(self): self.assertTrue(self.ready)"] * 5,
    "def test_{n}(self): self.assertEqual(1, 2)",
    "def test_{n}(self): self.skipTest('no')",
    "@unittest.skipIf(True, 'no')\ndef test_{n}(self): pass",
    "@unittest.expectedFailure\ndef test_{n}(self): assert 0",
    "@unittest.expectedFailure\ndef test_{n}(self): pass",
    "def test_{n}(self):\n    for n in (0, 1):\n        with self.subTest(n): assert n < {n} % 3 + 1",
]
STATE_AT_IMPORT = [
    "random.seed(7)\ndef test_seed(): assert random.getstate() == random.Random(7).getstate()",
    "os.environ['AT_IMPORT'] = '1'\ndef test_variable(): assert os.environ['AT_IMPORT']",
    "class Leaked: pass\nLEAKED = Leaked()\ndef test_leak(): assert any(type(o) is Leaked for o in gc.get_objects())",
    "BUFFER = mmap.mmap(-1, 1)\n@pytest.mark.parametrize('n', range(4))\ndef test_buffer(n):\n"
    "    BUFFER[0] = n\n    time.sleep(0.05)\n    assert BUFFER[0] == n",
    "warnings.warn('at import')",
    "def test_adds(request):\n    def later(): assert {passes}\n"
    "    request.session.items.append(pytest.Function.from_parent(request.node.parent, name='later', callobj=later))",
]
FATES_AT_IMPORT = [
    "import moved_away",
    "pytest.importorskip('moved_away')",
    "pytest.skip('whole', allow_module_level=True)",
    "atexit.register(os._exit, 7)",
]
HOOKS = [
    "def pytest_sessionfinish(session): pass",
    "def pytest_sessionfinish(session):\n    session.exitstatus = 1",
    "def pytest_unconfigure():\n    assert {passes}",
    "def pytest_terminal_summary(terminalreporter):\n    assert not terminalreporter.stats.get('xpassed')",
    "def pytest_collection_modifyitems(items):\n    items.reverse()",
    "def pytest_collection_modifyitems(items):\n    items.extend(items[:2])",
    "def pytest_collection_modifyitems(config, items):\n"
    "    config.hook.pytest_deselected(items=items[::3])\n    del items[::3]",
    "def pytest_collection_modifyitems(items):\n    items[-1].add_marker(pytest.mark.skip) if items else None",
    "def pytest_runtestloop():\n    os.environ['LOOPED'] = '1'",
    "def pytest_runtestloop(session):\n    for n, item in enumerate(session.items, 1):\n"
    "        following = session.items[n] if session.items[n:] else None\n"
    "        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)\n    return True",
    "@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().context = 1",
    "def pytest_sessionstart(session):\n    session.config._tmp_path_factory.mktemp('early')",
]


class RandomSuite:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.faulty = chance.random() < 0.5  # in the other half, only a hook or a limit can make pytest red
        self.fixtures = [f"{scope}_{number}" for scope in SCOPES for number in range(2)]
        options = ["--doctest-modules"] * (chance.random() < 0.5) + ["--max-warnings=2"] * (chance.random() < 0.2)
        hooks = {self.filled(hook) for hook in chance.sample(HOOKS, chance.choice([0, 1, 1, 2]))}
        self.files = {
            "pytest.ini": f"[pytest]\naddopts = {' '.join(options)}",
            "suite/__init__.py": "",
            "suite/conftest.py": "\n".join([PRELUDE, *map(self.fixture, self.fixtures), *sorted(hooks)]),
            **{f"suite/test_{name}.py": self.module(name) for name in "abc"[: chance.randint(1, 3)]},
        }

    def filled(self, text):
        return text.replace("{passes}", str(self.chance.random() < 0.6))

    def pick(self, choices, *faults):
        """A suite that is not faulty gets nothing with one of these words."""
        return self.chance.choice([one for one in choices if self.faulty or not any(word in one for word in faults)])

    def fixture(self, name):
        scope = name.partition("_")[0]
        before = self.pick(["pass"] * 10 + ["pytest.skip('fixture')", "raise OSError"], "raise")
        # A wider fixture's teardown is charged to whichever case comes last in its worker.
        after = self.pick(["pass"] * 5 + ["raise OSError"], "raise") if scope == "function" else "pass"
        params = self.chance.choice([None, None, None, [1, 2]])
        return f"@pytest.fixture(scope={scope!r}, params={params})\ndef {name}():\n    {before}\n    yield\n    {after}"

    def function(self, name, *first):
        chance = self.chance
        arguments, marks = (
            [*first, *chance.sample(self.fixtures, chance.randint(0, 2))],
            [self.pick(MARKS, "strict", "filter")],
        )
        if chance.random() < 0.4:
            arguments.append("value")
            marks.append(f"@pytest.mark.parametrize('value', {chance.choice(PARAMETERS)})")
        return "\n".join(
            [*filter(None, marks), f"def {name}({', '.join(arguments)}): {self.pick(BODIES, '== 3', 'exit')}"]
        )

    def plain_class(self, number):
        methods = [self.function(f"test_{n}", "self") for n in range(self.chance.randint(1, 3))]
        return f"{self.pick(MARKS, 'strict', 'filter')}\nclass TestPlain{number}:\n{indented(methods)}"

    def unittest_class(self, number):
        start = self.pick(["cls.ready = True"] * 5 + ["raise unittest.SkipTest('class')", "raise OSError"], "OSError")
        faults = "assertEqual", "Failure\ndef test_{n}(self): pass", "subTest"
        methods = [self.pick(UNITTEST_METHODS, *faults).replace("{n}", str(n)) for n in range(3)]
        return f"class TestOld{number}(unittest.TestCase):\n" + indented(
            [f"@classmethod\ndef setUpClass(cls): {start}", *methods]
        )

    def module(self, name):
        chance = self.chance
        parts = [f'"""\n>>> 1 + 1\n{self.pick("2223", "3")}\n"""' if chance.random() < 0.4 else "", PRELUDE]
        parts += [self.pick(FATES_AT_IMPORT, "import moved")] if chance.random() < 0.15 else []
        parts += map(self.filled, chance.sample(STATE_AT_IMPORT, chance.randint(0, 2)))
        parts += [self.function(f"test_{n}") for n in [name, *range(chance.randint(0, 3))]]
        parts += [chance.choice([self.plain_class, self.unittest_class])(n) for n in range(chance.randint(0, 2))]
        return "\n".join(parts)


def indented(parts):
    return textwrap.indent("\n".join(parts), "    ")
