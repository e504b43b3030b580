"""Keeps the files that hooks write for a whole run from a session that is not that run, such as a simulation."""

import functools
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..files import paths
from ..files.user_files import UserFiles
from ..patches import patching
from . import hooks

_kept_from: list[Callable[[str], bool]] = []  # each says whether the hooks of a source file are
_appended: dict[str, int] = {}
is_exiting = False  # pytest has ended, so whatever runs is an exit handler


def protect(from_hooks_of: Callable[[str], bool], appended: Mapping[str, int] | None = None) -> None:
    """The hooks still run, for the sake of what they set up and tidy away. What they write goes nowhere.

    `appended` has the files to which the workers' hooks have added their cases already, with the sizes after that.
    """
    _kept_from.append(from_hooks_of)
    _appended.update(appended or {})
    _patch()


@functools.cache
def _patch() -> None:
    for target in ("builtins:open", "io:open", "pathlib:Path.open"):
        patching.wrap(target, _open)
    for target in ("os:remove", "os:unlink", "os:rmdir", "shutil:rmtree", "os:rename", "os:replace"):
        patching.wrap(target, _take_away)
    patching.wrap("os:mkdir", _make_folder)
    _files()


@functools.cache
def _files() -> UserFiles:
    return UserFiles.of(paths.ROOT)


def _stage() -> str | None:
    """The hook that is running, if it is one whose files are kept as they are."""
    if frame := hooks.running():
        name, path = frame.f_code.co_name, frame.f_code.co_filename
    else:
        frame = paths.caller(sys._getframe())
        is_import = frame.f_code.co_name == "<module>" and frame.f_code.co_filename.endswith("conftest.py")
        name, path = "exit" if is_exiting else hooks.AT_THE_START[0] if is_import else "", frame.f_code.co_filename
    return name if name and not paths.is_machinery(path) and any(kept(path) for kept in _kept_from) else None


def _path(file: object) -> str | None:
    return os.path.realpath(os.fsdecode(file)) if isinstance(file, (str, bytes, os.PathLike)) else None


def _open(real: Callable[..., Any], file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if set(mode) & set("wax") and "opener" not in kwargs and (path := _path(file)) and not _may_write(path, mode):
        return real(
            type(file)(os.devnull) if hasattr(file, "open") else os.devnull, mode.replace("x", "w"), *args, **kwargs
        )
    return real(file, mode, *args, **kwargs)


def _may_write(path: str, mode: str) -> bool:
    if "a" in mode and path in _appended and os.path.exists(path) and hooks.running():
        if os.path.getsize(path) >= _appended[path]:
            return False
        del _appended[path]  # it was emptied since, and is being written anew
    if not (stage := _stage()):
        return True
    if stage in hooks.AT_THE_START:  # the tests may need what it makes
        return not _files().would_overwrite(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    return _files().is_disposable(path)


def _take_away(real: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """Removes or renames. A draft that went nowhere cannot take a file's place either."""
    named = [] if kwargs.get("dir_fd") is not None else [path for path in map(_path, args[:2]) if path]
    if not (named and (stage := _stage())):
        return real(*args, **kwargs)
    if stage in hooks.AT_THE_START:
        is_kept = any(map(_files().holds_any, named))
    else:
        is_kept = _files().holds_any(named[0]) or not all(map(_files().is_disposable, named[1:]))
    return None if is_kept else real(*args, **kwargs)


def _make_folder(real: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """One that a hook has just tried to remove is still there."""
    if not (args and _stage() and os.path.isdir(args[0])):
        real(*args, **kwargs)
