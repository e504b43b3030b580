"""Stops a case whose guard is lifted before it does harm.

The kernel holds each system call that could, and the supervisor judges it. That covers native code and other programs.
Where the kernel cannot, Python's own events are judged here, and starting a program is taken for harm.
"""

import functools
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import pytest

from ..files import paths
from ..files.user_files import UserFiles
from ..messages.protocol import HARM, Confined
from ..patches import patching
from ..process import children
from ..process.link import Link
from . import seccomp
from .harm import Harm

_STARTING = {"subprocess.Popen": 1, "os.system": 0, "os.posix_spawn": 1, "os.exec": 1}  # where each has its command
_NATIVE_WRITERS = ("torch:save", "safetensors.torch:save_file")  # each takes a path second


@functools.cache
def confine(link: Link, config: pytest.Config) -> "Confinement":
    """It lasts as long as the process."""
    return Confinement(link, *filter(None, [config.known_args_namespace.basetemp]))


class Confinement:
    def __init__(self, link: Link, *temporary_folders: str) -> None:
        self._link, self._pid = link, os.getpid()
        files = UserFiles.of(paths.ROOT, link.job.folder, *temporary_folders)
        self._harm, listener = Harm(paths.ROOT, files), seccomp.install()
        self._judges_all = listener is None
        if listener is not None:
            self._link.send_descriptor(Confined(files.own_folders, files.disposable_folders), listener)
            os.close(listener)
        else:
            for target in _NATIVE_WRITERS:
                patching.wrap(target, self._write_natively)
            patching.wrap("multiprocessing.util:spawnv_passfds", lambda *_: self._stop("start another Python"))
        sys.addaudithook(self._on_event)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        # A name that is looked up is as good as a connection, and says more than its address would.
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            self._stop(self._harm.of_connecting(os.fsdecode(arguments[0] or "")))
        elif self._judges_all:
            self._stop(self._judge(event, arguments))

    def _judge(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        harm = self._harm
        if event in ("open", "os.truncate", "sqlite3.connect") and not isinstance(arguments[0], int):
            flags = arguments[2] if event == "open" else os.O_RDWR | os.O_CREAT
            return harm.of_opening(_path(arguments[0]), flags) if flags & (os.O_ACCMODE | os.O_TRUNC) else None
        if event in ("os.remove", "shutil.rmtree"):
            return harm.of_deleting(_path(*arguments))
        if event == "os.rename":
            return harm.of_moving(_path(*arguments[::2]), _path(*arguments[1::2]))
        if event == "socket.connect" and isinstance(arguments[1], tuple):
            return harm.of_connecting(str(arguments[1][0]))
        if event in _STARTING and not children.only_builds(command := arguments[_STARTING[event]]):
            return f"start {children.program_of(command)}, which cannot be watched on this system"
        return None

    def _write_natively(self, write: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        for path in (one for one in (*args[1:2], *kwargs.values()) if isinstance(one, (str, os.PathLike))):
            self._stop(self._harm.of_opening(_path(path), os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        return write(*args, **kwargs)

    def _stop(self, harm: str | None) -> None:
        """Not by an exception, which the test could catch."""
        if harm:
            with open(self._link.path(HARM), "w", errors="replace") as file:
                file.write(harm)
            os.kill(self._pid, signal.SIGKILL)
            os._exit(1)  # a fork of the worker


def _path(path: Any, folder: int | None = None) -> str:
    base = os.getcwd() if folder in (None, -1) else os.readlink(f"/dev/fd/{folder}")
    return os.path.join(base, os.fsdecode(path) or os.devnull)
