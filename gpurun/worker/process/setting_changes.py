"""Keeps account of which changes to the process's settings are the tests' own doing."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from ..files import paths
from ..patches import patching
from . import exported_variables, global_settings

VARIABLE = "$"  # before its name, among the other settings
_NOT_THE_TESTS = (b"PYTEST_CURRENT_TEST", b"PYTHONHASHSEED")  # a running Python no longer reads the second


class Change(NamedTuple):
    before: object
    after: object
    set_at: tuple[str, int] | None = None  # known only of a variable


class ChangeTracker:
    """What a library sets as it is first imported is nobody's change, and neither is another package's variable."""

    def __init__(self) -> None:
        self.test_file = ""  # that is being imported or run
        # The line that first gave a variable each value. A later one may only have put it back.
        self._setters: dict[tuple[str, object], tuple[str, int]] = {}
        self._variables: dict[str, str | None] = {VARIABLE + name: value for name, value in os.environ.items()}
        self._pending: dict[str, Change] = {}
        self._before_others: dict[str, object] = {}  # of the variables that a library has just set
        self._last = global_settings.read()
        self._importing: object = None  # the lock of the outermost library that is being imported
        self._thread = threading.get_ident()
        patching.wrap("os:putenv", self._set_variable)
        patching.wrap("os:unsetenv", self._set_variable)
        patching.wrap("importlib._bootstrap:_ModuleLockManager.__enter__", self._enter_import)
        patching.wrap("importlib._bootstrap:_ModuleLockManager.__exit__", self._leave_import)

    def take(self) -> dict[str, Change]:
        """The changes since the last call."""
        self._catch_up()
        pending, self._pending = self._pending, {}
        earlier, self._before_others = self._before_others, {}
        setters, self._setters = self._setters, {}
        return {
            name: change._replace(set_at=setters.get((name, change.after)))
            for name, change in pending.items()
            if change.after not in (change.before, earlier.get(name, change.before))
        }

    def value(self, name: str) -> object:
        return self._variables.get(name) if name.startswith(VARIABLE) else self._last.get(name)

    def _catch_up(self) -> None:
        last, self._last = self._last, global_settings.read()
        if last != self._last:
            for name in (name for name in last if last[name] != self._last.get(name, last[name])):
                self._note(name, last[name], self._last[name])

    def _note(self, name: str, before: object, after: object) -> None:
        self._pending[name] = Change(self._pending[name].before if name in self._pending else before, after)

    def _set_variable(self, real: Callable[..., None], key: Any, /, *value: Any) -> None:
        real(key, *value)
        if key in _NOT_THE_TESTS:
            return
        name, after = VARIABLE + os.fsdecode(key), os.fsdecode(value[0]) if value else None
        exported_variables.note(os.fsdecode(key), after)
        before, self._variables[name] = self._variables.get(name), after
        frame = paths.caller(sys._getframe())
        path = frame.f_code.co_filename
        if name in self._pending or not (self._importing or self._is_foreign(path)):
            self._note(name, before, after)
            self._setters.setdefault((name, after), (path, frame.f_lineno))
        else:
            self._before_others.setdefault(name, before)

    def _is_foreign(self, path: str) -> bool:
        if paths.is_machinery(path) or paths.is_the_projects(path):
            return False
        return paths.top_folder(path) != paths.top_folder(self.test_file)

    def _enter_import(self, real: Callable[[Any], Any], lock: Any) -> Any:
        if not self._importing and threading.get_ident() == self._thread:
            module = str(vars(lock).get("_name")).rpartition(".")[2]
            if not self.test_file.endswith(f"/{module}.py"):
                self._catch_up()
                self._importing = lock
        return real(lock)

    def _leave_import(self, real: Callable[..., Any], lock: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._importing is lock:
            self._importing = None
            self._last = global_settings.read()
        return real(lock, *args, **kwargs)
