"""Decides whether a fork of this process would behave like a fresh one."""

import contextlib
import fcntl
import glob
import logging
import os
import socket
import stat
import threading
from pathlib import Path

from ..files import paths
from ..process import cuda, streams, threads
from ..process.link import Link
from ..reporting import identity
from . import forking, inheritance

# Native threads that a child does not miss.
_IDLE_NATIVE = ("jemalloc_bg_thd",)
_NVML_THREAD = "cuda0"  # CUDA's has the same name, and is an obstacle anyway


def obstacle(link: Link) -> str | None:
    """Why this process must not be forked, if there is a reason."""
    return evident_obstacle() or _threads() or _children() or _open_files(link) or _shared_memory()


def evident_obstacle() -> str | None:
    """One that never goes away, and is quick to look for."""
    if not os.path.isdir("/proc/self/task"):
        return "this system cannot show whether a fork is safe"
    if cuda.is_initialised():
        return "CUDA was initialised during collection"
    if identity.id_read_by:
        return f"{paths.shown(identity.id_read_by)} asked for its worker's id during collection"
    if source := next(filter(paths.is_the_projects, inheritance.temporary_files), None):
        return f"{paths.shown(source)} made a temporary file or folder during collection"
    return None


def _shared_memory() -> str | None:
    """An anonymous mmap, or a lock of multiprocessing's, is private under pytest and would be common to all forks."""
    for mapping in _mappings().splitlines():
        _, permissions, *_, name = mapping.split(maxsplit=5)
        if permissions[1::2] == "ws" and not name.startswith("/dev/nvidia"):
            return "memory that processes share was mapped during collection"
    return None


def _threads() -> str | None:
    if thread := threads.working():
        return f"the thread {thread.name!r} was started during collection"
    # In a fork, the main thread's native_id may be its parent's.
    known = {os.getpid(), *(thread.native_id for thread in threading.enumerate())}
    # Pools that are safe to fork, such as OpenBLAS's, end their threads before one.
    if not (pid := forking.fork()):
        os._exit(0)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)
    for number, name in _thread_names().items():
        if number not in known and not name.startswith((*_IDLE_NATIVE, _NVML_THREAD)):
            return f"a native thread ({name}) was started during collection"
    return None


def _thread_names() -> dict[int, str]:
    names = {}
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            names[int(task.name)] = (task / "comm").read_text().strip()
    return names


def _pipes_of_nvml() -> list[int]:
    """Nothing tells who owns a pipe. Once NVML is loaded, those that Python did not make are taken for its own."""
    if "/libnvidia-ml.so" not in _mappings():
        return []
    pipes = ((number, status) for number, status in streams.descriptors() if stat.S_ISFIFO(status.st_mode))
    return [number for number, status in pipes if status.st_ino not in inheritance.pipes]


def _mappings() -> str:
    return Path("/proc/self/maps").read_text(errors="replace")


def _children() -> str | None:
    for listing in glob.glob("/proc/self/task/*/children"):
        with contextlib.suppress(OSError):
            if Path(listing).read_text().strip():
                return "a child process was started during collection"
    return None


def _open_files(link: Link) -> str | None:
    """Forks would share a file's position and its buffer, and a connection's other end."""
    harmless = {link.descriptor, *_pipes_of_nvml()}
    for reference in logging._handlerList:  # type: ignore[attr-defined]
        with contextlib.suppress(AttributeError, OSError, ValueError):
            harmless.add(reference().stream.fileno())  # flushed after every record
    for number, status in streams.descriptors():
        if number in harmless or streams.is_ours(status):
            continue
        if stat.S_ISSOCK(status.st_mode) and not _is_listening(number):
            return "a connection was opened during collection"
        if stat.S_ISFIFO(status.st_mode) or (stat.S_ISREG(status.st_mode) and not _is_mapping(number)):
            return f"{os.readlink(f'/proc/self/fd/{number}')} was left open during collection"
    return None


def _is_mapping(number: int) -> bool:
    """A read-only mmap keeps a descriptor, whose position it never uses."""
    path = os.readlink(f"/proc/self/fd/{number}")
    read_only = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    return read_only and f" {path}\n" in _mappings()


def _is_listening(number: int) -> bool:
    with socket.socket(fileno=os.dup(number)) as copy:
        return bool(copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))
