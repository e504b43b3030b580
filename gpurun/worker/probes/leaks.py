"""Settings that a case, a fixture or a test file's import leaves changed, and GPU memory that a case leaves held."""

import ast
import gc
import itertools
import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from ..files import paths
from ..messages.evidence import Leak, Leaks
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import PASSES, Facts, Result, clipped
from ..patches import pytest_compat
from ..process import global_settings
from ..process.setting_changes import VARIABLE, Change, ChangeTracker
from ..source import functions, setters, syntax
from ..source.code import Callee, callees, unwrapped
from .probe import Probe

_MOST_BYTES = 512 << 20  # libraries keep workspaces of up to half of this on purpose
_SET_UP = ("setUp", "setup_method", "setup_function")


class LeakProbe(Probe):
    def __init__(self) -> None:
        self._tracker = ChangeTracker()
        self._original: dict[str, object] = {}
        self._of_imports: list[Leak] = []
        self._own: dict[str, Change] = {}  # of this case
        self._of_fixtures: dict[Any, dict[str, Change]] = {}  # that outlive a case
        self._torn_down: list[Any] = []
        self._memory = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None]:
        if type(collector) is not pytest.Module:
            yield
            return
        self._tracker.take()
        self._tracker.test_file = path = str(collector.path)
        yield
        for name, change in self._tracker.take().items():
            if self._is_a_leak(name, change):
                is_shared = change.set_at is not None and change.set_at[0] != path
                self._of_imports.append(_leak(name, change, is_shared, paths.shown(path), _line_that_sets(name, path)))

    def collected(self, facts: Facts) -> None:
        facts.leaks = self._of_imports

    def begin(self, job: Job, order: RunCases) -> None:
        self._tracker.take()

    def start(self, item: pytest.Item) -> None:
        self._tracker.test_file, self._own, self._memory = str(item.path), {}, global_settings.gpu_memory()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None]:
        if fixturedef.scope == "function":
            yield
            return
        self._gather()
        outer, self._own = self._own, {}  # of the case, or of a fixture that has asked for this one
        self._memory -= global_settings.gpu_memory()
        yield
        self._memory += global_settings.gpu_memory()
        self._gather()
        self._of_fixtures[fixturedef], self._own = self._own, outer
        fixturedef.addfinalizer(self._gather)  # the first to run, so a case is judged before the fixture covers for it

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function" and fixturedef in self._of_fixtures:
            self._tracker.take()
            self._torn_down.append(fixturedef)

    def _gather(self) -> None:
        for name, change in self._tracker.take().items():
            self._own[name] = change._replace(before=self._own.get(name, change).before)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Leaks | None:
        self._gather()
        leaks = [
            _left_by_a_case(name, change, item)
            for name, change in self._own.items()
            if self._is_a_leak(name, change) and not _is_set_for_every_case(name, item)
        ]
        while self._torn_down:
            leaks += self._left_by(self._torn_down.pop())
        if result.outcome in PASSES and global_settings.gpu_memory() - self._memory > _MOST_BYTES:
            gc.collect()
            if (now := global_settings.gpu_memory()) - self._memory > _MOST_BYTES:
                leaks.append(Leak("Allocated GPU memory", f"{self._memory / 1e9:.1f} GB", f"{now / 1e9:.1f} GB"))
        return Leaks(leaks) if leaks else None

    def _left_by(self, fixturedef: Any) -> list[Leak]:
        """No case comes after a session's fixture, nor escapes one that a conftest applies to all."""
        changes, function = self._of_fixtures.pop(fixturedef, {}), unwrapped(fixturedef.func)
        code = getattr(function, "__code__", None)
        if fixturedef.scope == "session" or not code or code.co_filename.endswith("conftest.py"):
            return []
        place = () if paths.is_machinery(code.co_filename) else (paths.shown(code.co_filename), code.co_firstlineno)
        left = {name: change for name, change in changes.items() if self._tracker.value(name) == change.after}
        return [
            _leak(name, *_traced(name, change, (Callee(function),)), *place)
            for name, change in left.items()
            if self._is_a_leak(name, change)
        ]

    def _is_a_leak(self, name: str, change: Change) -> bool:
        """Not if it only undoes another's."""
        return change.after not in (change.before, self._original.setdefault(name, change.before))


def _left_by_a_case(name: str, change: Change, item: pytest.Item) -> Leak:
    if not (test := functions.written_function(item)):
        return _leak(name, change, is_shared=False)
    owner = getattr(item, "cls", None)
    around = [one.func for one in pytest_compat.fixtures_of(item).values() if one.scope == "function"]
    around += [getattr(owner or getattr(item, "module", None), name, None) for name in _SET_UP]
    return _leak(name, *_traced(name, change, (test, *(one for value in around for one in callees(value, owner)))))


def _traced(name: str, change: Change, callers: tuple[Callee, ...]) -> tuple[Change, bool]:
    """With the line that made it, and whether that lies outside the first of the functions that may have."""
    if not name.startswith(VARIABLE):
        with functions.giving_up():
            change = change._replace(set_at=setters.sole(name, callers))
    if not change.set_at or not (node := functions.definition(code := callers[0].function.__code__)):
        return change, False
    path, line = change.set_at
    return change, path != code.co_filename or line not in syntax.span(node)


def _leak(name: str, change: Change, is_shared: bool, file: str | None = None, line: int | None = None) -> Leak:
    leak = Leak(name.removeprefix(VARIABLE), _shown(name, change.before), _shown(name, change.after), file, line)
    if not change.set_at or paths.is_machinery(change.set_at[0]):
        return leak
    place = paths.shown(change.set_at[0]), change.set_at[1]
    return replace(leak, helper=place) if is_shared else replace(leak, set_at="{}:{}".format(*place))


def _setter_pattern(name: str) -> str:
    return rf"\b{re.escape(name[1:])}\b" if name.startswith(VARIABLE) else global_settings.setter_pattern(name)


def _line_that_sets(name: str, path: str) -> int:
    """Of a test file. Where none names the setting, it is the first that only calls something."""
    statements = [node for node in syntax.statements(functions.definitions(path).tree) if not hasattr(node, "body")]
    naming = (node for node in statements if re.search(_setter_pattern(name), ast.unparse(node)))
    calling = (node for node in statements if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
    return next((node.lineno for node in itertools.chain(naming, calling)), 1)


def _is_set_for_every_case(name: str, item: pytest.Item) -> bool:
    """By a conftest's autouse fixture, so that no later case sees what this one left."""
    for fixture in pytest_compat.autouse_fixtures(item):
        code = getattr(unwrapped(fixture.func), "__code__", None)
        node = functions.definition(code) if code and code.co_filename.endswith("conftest.py") else None
        if node and fixture.scope == "function" and re.search(_setter_pattern(name), ast.unparse(node)):
            return True
    return False


def _shown(name: str, value: object) -> str:
    if not name.startswith(VARIABLE):
        return clipped(str(value), 200)
    return "unset" if value is None else clipped(repr(value), 200)
