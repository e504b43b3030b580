"""A project with a corner for each way in which a case can depend on something, and an edit for each.

In a file, `«old|new»` is an edit. Every test whose name starts with `test_hit` fails after it, and no other is affected.
"""

import re
import textwrap

CORNERS = {
    "functions": {
        "fn/__init__.py": "from fn.ops import *\nfrom . import ops as renamed",
        "fn/ops.py": """
            __all__ = ["branch", "default", «"hidden", |»"marked", "signature"«|, "fresh"»]
            BASE = «2|3»
            DERIVED = BASE * 10
            OTHER = 5
            def rare(): return «1|2»
            def branch(flag): return rare() if flag else OTHER
            def default(x=«1|2»): return x
            def hidden(): return 1
            def derived(): return DERIVED
            def signature(a«|, b=0»): return a
            def plus(function): return lambda: function() + 1
            «|@plus»
            def marked(): return 1
            «|def fresh(): return 1»
            «|def abs(x): return x»
            def builtin(): return abs(-1)
            def documented():
                "«One|Two»."
                return 1
            FIRST = 1
            «EARLY = FIRST|»
            FIRST = 2
            «|EARLY = FIRST»
        """,
        "test_functions.py": """
            import pytest, fn
            def test_hit_branch(): assert fn.branch(True) == 1
            def test_other_branch(): assert fn.branch(False) == 5
            def test_hit_default(): assert fn.default() == 1
            def test_hit_export(): assert fn.hidden() == 1
            def test_hit_constant(): assert fn.renamed.derived() == 20
            def test_hit_decorator(): assert fn.marked() == 1
            def test_hit_builtin(): assert fn.ops.builtin() == 1
            def test_hit_order(): assert fn.ops.EARLY == 1
            def test_hit_docstring(): assert fn.ops.documented.__doc__ == "One."
            def test_documented(): assert fn.ops.documented() == 1
            def test_hit_absence(): assert not hasattr(fn, "fresh")
            def test_hit_never_entered():
                with pytest.raises(TypeError): fn.signature(1, 2)
        """,
    },
    "classes": {
        "shapes.py": """
            class Base:
                def size(self): return 1
                def unused(self): return «1|2»
            class Square(Base):
                «pass|def size(self): return 2»
            class Counter:
                def _add(self): self.count = 1
                def rarely(self):
                    self._add()
                    return «1|2»
            class Tile:
                side = «1|2»
            class Wide(Tile): pass
            class Circle:
                radius = 1
                «|def grow(self): pass»
            def area(circle: Circle) -> int: return 1
            ROWS = «1|2»
            SHAPE = (ROWS, 1)
            def shaped(tile: SHAPE): pass
            def validated(function): return lambda: function.__annotations__["circle"]
            @validated
            def checked(circle: Circle): pass
            class Plugin:
                known = []
                def __init_subclass__(cls): cls.known.append(cls)
            «|class Extra(Plugin): pass»
        """,
        "test_classes.py": """
            import shapes
            def test_base(): assert shapes.Base().size() == 1
            def test_hit_rare_method(): assert shapes.Counter().rarely() == 1
            def test_other_method(): assert shapes.Counter()._add() is None
            def test_only_annotated(): assert shapes.area(None) == 1
            def test_hit_annotation(): assert shapes.shaped.__annotations__["tile"] == (1, 1)
            def test_hit_examined_annotation(): assert not getattr(shapes.checked(), "grow", None)
            def test_hit_override(): assert shapes.Square().size() == 1
            def test_hit_inherited_attribute(): assert shapes.Wide().side == 1
            def test_hit_subclass(): assert not shapes.Plugin.known
            class Shared:
                def test_hit_inherited_test(self): assert self.value == 1
            class TestIt(Shared):
                value = «1|2»
            class TestGrowing:
                def test_old(self): assert self
                «|def test_hit_new(self): assert not self»
        """,
    },
    "registries": {
        "table.py": """
            import os
            OPS, MODES = {}, {}
            def register(name):
                def add(function):
                    if name in OPS: raise KeyError(name)
                    OPS[name] = function
                    return function
                return add
            @register("a")
            def a(): return «1|2»
            @register("b")
            def b(): return 1
            EXTRA = {}
            def also(function):
                assert function.__name__ not in EXTRA
                EXTRA[function.__name__] = function
                return function
            @also
            def c(): return 1
            «|@also»
            «|def d(): return 1»
            def types():
                found = [os.sep]
                found.append(«1|2»)
                return found
            TYPES = types()
            def scale(): return «1|2»
            SCALES = [scale() for _ in "ab"]
            SCALE = scale()
        """,
        "tuned.py": """
            class Settings:
                level = 1
                def raised(self): self.level = 2
            SETTINGS = Settings()
            «|RAISED = SETTINGS.raised()»
        """,
        "made.py": """
            for name in "xy": globals()[name] = «1|2»
        """,
        "replaced.py": """
            def steady(): return 1
            «|def added(): return 1»
            def replace():
                for name in (): globals()[name] = None
            replace()
        """,
        "filler.py": "import table\ntable.MODES['fast'] = «1|2»",
        "test_registries.py": """
            import table, filler, made, replaced, tuned
            def test_hit_changed_by_a_method(): assert tuned.SETTINGS.level == 1
            def test_hit_made_by_name(): assert made.x == 1
            def test_not_replaced(): assert replaced.steady() == 1
            def test_hit_registered(): assert table.OPS["a"]() == 1
            def test_called_directly(): assert table.c() == 1
            def test_hit_counted(): assert len(table.EXTRA) == 1
            def test_registered(): assert table.OPS["b"]() == 1
            def test_hit_filled_elsewhere(): assert table.MODES["fast"] == 1
            def test_hit_computed_in_a_loop(): assert table.SCALES == [1, 1]
            def test_hit_computed_second(): assert table.SCALE == 1
        """,
    },
    "lazy imports": {
        "lazy/__init__.py": """
            import importlib
            def __getattr__(name):
                if name.startswith("_") or not name.isupper(): raise AttributeError(name)
                return getattr(importlib.import_module("lazy." + name.lower()), name)
            def speed():
                try: from lazy import fast
                except ImportError: return 0
                return 1
        """,
        "lazy/limit.py": "LIMIT = «1|2»",
        "lazy/fast.py": "«|X = 1»",
        "broken.py": "«|import absent_module»\ndef f(): return 1",
        "growing.py": "def f(): return 1\n«|def g(): return 1»",
        "test_lazy.py": """
            import importlib, lazy, pytest
            @pytest.mark.parametrize("turn", "ab")
            def test_hit_attribute(turn): assert lazy.LIMIT == 1
            def test_hit_new_module(): assert lazy.speed() == 0
            @pytest.mark.parametrize("turn", "ab")
            def test_hit_import(turn):
                import broken
                assert broken.f() == 1
            def test_growing(): assert importlib.import_module("grow" + "ing").f() == 1
        """,
    },
    "caches": {
        "kept.py": """
            import functools
            def first(): return «1|2»
            def second(): return «1|2»
            def third(): return «1|2»
            def fourth(): return «1|2»
            @functools.lru_cache
            def cached(): return first()
            RESULTS = {}
            def by_hand(make):
                if "it" not in RESULTS: RESULTS["it"] = make()
                return RESULTS["it"]
            def remember(function):
                cache = {}
                def wrapper():
                    if not cache.get(0): cache[0] = function()
                    return cache[0]
                return wrapper
            @remember
            def remembered(): return third()
            def fifth(): return «1|2»
            STORE = {}
            def store(value): STORE["it"] = value
            def by_helper():
                if not STORE: store(fifth())
                return STORE["it"]
            def dispatch(function):
                if "backend" not in CHOSEN: CHOSEN["backend"] = "cpu"
                return function()
            CHOSEN = {}
            class Device:
                _size = None
                def size(self):
                    if self._size is None: self._size = fourth()
                    return self._size
            DEVICE = Device()
        """,
        "test_caches.py": """
            import pytest, kept
            twice = pytest.mark.parametrize("turn", "ab")
            @twice
            def test_hit_lru(turn): assert kept.cached() == 1
            @twice
            def test_hit_by_hand(turn): assert kept.by_hand(kept.second) == 1
            @twice
            def test_hit_by_helper(turn): assert kept.by_helper() == 1
            def test_hit_dispatched(): assert kept.dispatch(kept.first) == 1
            def test_dispatched(): assert kept.dispatch(int) == 0
            @twice
            def test_hit_closure(turn): assert kept.remembered() == 1
            @twice
            def test_hit_attribute(turn): assert kept.DEVICE.size() == 1
        """,
    },
    "fixtures and threads": {
        "served.py": """
            import queue, threading
            def build(): return «1|2»
            def by_name(): return «1|2»
            asked, answers = queue.Queue(), queue.Queue()
            def loop():
                while asked.get(): answers.put(«1|2»)
        """,
        "test_fixtures.py": """
            import threading, pytest, served
            twice = pytest.mark.parametrize("turn", "ab")
            @pytest.fixture(scope="module")
            def model(): return served.build()
            @pytest.fixture(scope="module")
            def named(): return served.by_name()
            @twice
            def test_hit_wide(turn, model): assert model == 1
            @twice
            def test_hit_by_name(turn, request): assert request.getfixturevalue("named") == 1
            def test_without(): assert served.build
            @pytest.mark.skipif(«True|False», reason="later")
            def test_hit_skipped(): assert not served
            class TestThread:
                @pytest.fixture(scope="class", autouse=True)
                def server(self):
                    (thread := threading.Thread(target=served.loop)).start()
                    yield
                    served.asked.put(None)
                    thread.join()
                @twice
                def test_hit_thread(self, turn):
                    served.asked.put(1)
                    assert served.answers.get() == 1
        """,
        "test_autouse.py": """
            import pytest
            «|@pytest.fixture(autouse=True)»
            def prepare(): raise OSError
            def test_hit_autouse(): assert prepare
        """,
    },
    "children": {
        "job.py": """
            CODE = «0|1»
            def forked(): raise SystemExit(«0|1»)
            def spawned(): raise SystemExit(«0|1»)
        """,
        "other_job.py": "def sound(): pass\ndef unsound(): return «1|2»",
        "script.py": "import job\nif __name__ == '__main__': raise SystemExit(«0|1»)",
        "lasting.py": """
            import os
            class Handle:
                def __del__(self, write=os.write, id=id): write(1, b"«.|!»" if id(self) else b"")
            def make(): return Handle()
        """,
        "test_children.py": """
            import functools, multiprocessing, subprocess, sys, pytest, job, other_job
            def ends_well(method, target):
                (child := multiprocessing.get_context(method).Process(target=target)).start()
                child.join()
                return child.exitcode == 0
            def python(*arguments): return subprocess.run([sys.executable, *arguments]).returncode == 0
            AT_IMPORT = python("-c", "import job; job.forked()")
            def test_hit_at_import(): assert AT_IMPORT
            @functools.cache
            def remembered(script): return python(script)
            @pytest.mark.parametrize("turn", "ab")
            def test_hit_remembered(turn): assert remembered("script.py")
            def test_hit_fork(): assert ends_well("fork", job.forked)
            def test_hit_spawn(): assert ends_well("spawn", job.spawned)
            def test_sound_child(): assert ends_well("spawn", other_job.sound)
            def test_hit_script(): assert python("script.py")
            def test_hit_command(): assert python("-c", "from job import CODE; exit(CODE)")
            def test_hit_unseen(): assert subprocess.run(["sh", "-c", f"{sys.executable} -I -S script.py; exit $?"]).returncode == «1|0»
            def test_hit_finalizers():
                code = "import lasting, logging, os, sys\\nfor held in logging, os, sys: held.handle = lasting.make()"
                done = subprocess.run([sys.executable, "-c", code], capture_output=True)
                assert (done.stdout, done.stderr) == (b"...", b"")
            def test_same_environment(): assert python("-c", "import os; exit('PYTHONPATH' in os.environ)")
        """,
    },
    "files": {
        "golden.txt": "«1|2»",
        "at_import.txt": "«1|2»",
        "steady.txt": "1",
        "native/weights.dat": "«1|2»",
        "cases/one": "1",
        "cases/two": "«|2»",
        "flag": "«|on»",
        "NOTES.md": "«Old|New» notes.",
        "kernel.c": '#include "kernel.h"\nint size(void) { return SIZE; }',
        "kernel.h": "#define SIZE «1|2»",
        "test_files.py": """
            import ctypes, functools, os, pathlib, subprocess, tempfile, pytest
            twice = pytest.mark.parametrize("turn", "ab")
            LOADED = pathlib.Path("at_import.txt").read_text()
            @twice
            def test_hit_read(turn): assert pathlib.Path("golden.txt").read_text() == "1"
            def test_steady(): assert pathlib.Path("steady.txt").read_text() == "1"
            def test_hit_at_import(): assert LOADED == "1"
            def test_hit_listing(): assert os.listdir("cases") == ["one"]
            def test_hit_presence(): assert not os.path.exists("flag")
            def test_hit_native_read():
                assert os.read(ctypes.CDLL(None).open(os.path.join("native", "weights" + ".dat").encode(), 0), 1) == b"1"
            @functools.cache
            def built():
                subprocess.run(["cc", "-shared", "-o", library := tempfile.mktemp(".so"), "kernel.c"], check=True)
                return ctypes.CDLL(library)
            @twice
            def test_hit_header(turn): assert built().size() == 1
        """,
    },
    "variables": {
        "test_variables.py": """
            import os
            MODE = os.environ.get("SUITE_MODE")
            def test_hit_variable_at_import(): assert not MODE
            def test_hit_variable(): assert "SUITE_MODE" not in os.environ
            def test_other_variable(): assert not os.getenv("SUITE_OTHER")
        """,
    },
}
AFTER = {"SUITE_MODE": "1"}


def write(project, corners, *, edited):
    """A file that is empty is left out."""
    for name, text in (pair for corner in corners for pair in corner.items()):
        if text := re.sub("«(.*?)\\|(.*?)»", r"\2" if edited else r"\1", textwrap.dedent(text)):
            project.write(name, text)


def check(project, corners, options=""):
    """The edits select just the cases that they break. Returns that run."""
    write(project, corners, edited=False)
    saved = project.run(f"matrix.toml --save-map main.map {options}")
    assert not saved.cases(outcome="failed") and saved.cases(outcome="passed"), saved.output
    write(project, corners, edited=True)
    result = project.run(f"matrix.toml --changed-since main.map {options}", env=AFTER)
    reasons = {case["nodeid"]: case.get("selected_by") for case in result.cases()}
    assert {case["nodeid"] for case in saved.cases() if "test_hit" in case["nodeid"]} <= reasons.keys(), result.output
    assert not {nodeid: why for nodeid, why in reasons.items() if "test_hit" not in nodeid}
    assert not result.cases(outcome="passed"), result.output
    return result
