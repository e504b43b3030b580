"""Notes the files, native libraries and variables that this process reads, each for the first time."""

import atexit
import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..files import paths
from ..files.user_files import UserFiles
from ..messages.evidence import Inputs
from ..patches import imports
from . import loaded_modules

_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "ctypes.dlopen", "sqlite3.connect"})
_LIBRARY = re.compile(r" (/.+\.so[.\d]*)$", re.MULTILINE)
OF_THE_SYSTEM = re.compile(r"^/(usr/)?lib|/lib(cuda|nvidia-[\w-]+|python[\d.]+)\.so")  # they differ from node to node
_OF_A_COMPILER = re.compile(r"cache|torchinductor|triton|/gpurun-")
_COPYING = ("__iter__", "copy", "update")  # the whole environment, which says nothing of what is used

_opened: dict[Any, None] = {}  # since the last `take`, as they were named
_variables: list[str] = []
_seen: set[Any] = {"PYTEST_CURRENT_TEST"}
_listeners: dict[str, Callable[[FrameType, bool], None]] = {}
_modules = loaded_modules.Sources()
_has_loaded = False
_copying_at: object = None  # the last instruction to list the variables, as one that runs `dict(os.environ)` does
_is_compiling: Callable[[], bool] = lambda: False  # noqa: E731
on_appending: Callable[[str], None] = lambda path: None  # noqa: E731
Follower = Callable[[str, FrameType], None]
_on_each_file: Follower | None = None
_on_each_variable: Follower | None = None
_written: set[str] = set()  # what is read from these later is the run's own work


@functools.cache
def watch() -> None:
    environ: Any = type(os.environ)
    real, real_keys = environ.__getitem__, environ.keys

    @functools.wraps(real)
    def look_up(self: Any, name: Any) -> Any:
        __tracebackhide__ = True
        # torch.compile must find nothing here that it cannot trace.
        if not _is_compiling() and (name not in _seen or _on_each_variable):
            _note_variable(name)
        return real(self, name)

    @functools.wraps(real_keys)
    def keys(self: Any) -> Any:
        global _copying_at
        if not _is_compiling():
            _copying_at = sys._getframe(1).f_code, sys._getframe(1).f_lasti
        return real_keys(self)

    environ.__getitem__, environ.keys = look_up, keys
    for name, method in (("__getitem__", real), ("keys", real_keys)):
        atexit.register(setattr, environ, name, method)  # a finalizer may ask after Python has emptied this module
    imports.when_imported("torch.compiler", _learn_of_compiling)
    sys.addaudithook(_on_event)
    _files()


def follow(on_file: Follower, on_variable: Follower) -> None:
    """They hear of every read, and not only of the first."""
    global _on_each_file, _on_each_variable
    _on_each_file, _on_each_variable = on_file, on_variable
    watch()


def listen_for(name: str, listener: Callable[[FrameType, bool], None]) -> None:
    """It gets the frame that reads the variable, and whether that only asks if it is set."""
    _listeners[name] = listener


def has_read(variable: str) -> bool:
    return variable in _seen


def take() -> Inputs:
    """Those since the last call. It is quick if there are none."""
    global _has_loaded
    modules = _modules.new()
    opened, variables = [*_opened], [*_variables]
    _opened.clear()
    _variables.clear()
    libraries = _new_libraries() if _has_loaded or modules is not None else []
    _has_loaded = False
    files = [path for path in opened if paths.is_the_projects(path) and is_the_users(path)]
    return Inputs([*(modules or ()), *files], libraries, variables)


@functools.cache
def _files() -> UserFiles:
    return UserFiles.of(paths.ROOT)


def is_the_users(path: str) -> bool:
    """Data may lie in /tmp too, if it was there before the run."""
    if path.startswith("/tmp/") and not _OF_A_COMPILER.search(path):
        with contextlib.suppress(OSError):
            if os.stat(path).st_ctime < _files().since:
                return True
    return not _files().is_disposable(path)


def _learn_of_compiling(compiler: Any) -> None:
    global _is_compiling
    _is_compiling = getattr(compiler, "is_dynamo_compiling", _is_compiling)


def _note_variable(name: Any) -> None:
    frame, through = sys._getframe(2), set()
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
        through.add(frame.f_code.co_name)
        frame = frame.f_back
    code = frame.f_code
    if paths.is_machinery(code.co_filename) or through.intersection(_COPYING) or (code, frame.f_lasti) == _copying_at:
        return
    if _on_each_variable and isinstance(name, (str, bytes)):
        _on_each_variable(os.fsdecode(name), frame)
    if name in _listeners:
        _listeners[name](frame, "__contains__" in through)
    elif isinstance(name, (str, bytes)) and name not in _seen:
        _seen.add(name)
        _variables.append(os.fsdecode(name))


def _on_event(event: str, arguments: tuple[Any, ...], is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    """An audit hook cannot be removed, and so outlives this module's names."""
    if not is_exiting() and event in _EVENTS:
        with contextlib.suppress(Exception):  # an error here would be the test's
            _note(event, arguments)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    global _has_loaded
    if event == "ctypes.dlopen":
        _has_loaded = True
        return
    path, flags = _absolute(os.fsdecode(arguments[0] or ".")), arguments[2] if event == "open" else 0
    if flags & os.O_APPEND:
        on_appending(os.path.realpath(path))
    if path in _written or ((event, path) in _seen and not _on_each_file):
        return
    if flags & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY):
        _written.update([path] if not flags & os.O_APPEND else [])
    elif is_for_the_suite(frame := sys._getframe(2)):
        _opened.update({} if (event, path) in _seen else {path: None})
        _seen.add((event, path))
        if _on_each_file:
            _on_each_file(path, frame)


_absolute = os.path.abspath


def is_for_the_suite(frame: FrameType | None) -> bool:
    """As opposed to an import, a traceback, or pytest's and our own look at the source."""
    while frame and paths.is_machinery(path := frame.f_code.co_filename):
        if paths.is_a_runner(path) or path.endswith(("/linecache.py", "<frozen linecache>")):
            return False
        frame = frame.f_back
    return frame is not None


def _new_libraries() -> list[str]:
    """From the process's own map, which also has those that another library has loaded."""
    try:
        with _open("/proc/self/maps", errors="replace") as mappings:
            found = set(_LIBRARY.findall(mappings.read())) - _seen
    except OSError:
        return []
    _seen.update(found)
    own = (path for path in found if paths.is_the_projects(path) and not OF_THE_SYSTEM.search(path))
    return sorted(filter(is_the_users, own))


_open = open
