"""Keeps a worker's output in named files, where the supervisor finds it after a crash."""

import contextlib
import ctypes
import faulthandler
import gc
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..messages.protocol import STACK_SIGNAL
from .link import Link

_PACKERS = (("zipfile", "ZipFile"), ("gzip", "GzipFile"), ("bz2", "BZ2File"), ("lzma", "LZMAFile"))

_ours: list[os.stat_result] = []


def descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for name in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):
            yield int(name), os.fstat(int(name))


def is_ours(status: os.stat_result) -> bool:
    """Whether it is one of the files that each fork replaces by its own."""
    return any(os.path.samestat(status, one) for one in _ours)


def open_log(link: Link) -> None:
    """Redirects standard output and error, with every copy that pytest has made of them."""
    for stream in (1, 2):
        _rebind(stream, link.path("log"), os.O_APPEND)
    stacks = os.dup(2)
    faulthandler.enable(stacks)
    faulthandler.register(STACK_SIGNAL, stacks)


def name_capture_files(link: Link, capture: Any) -> None:
    """pytest captures into unnamed files, which a crash would lose and forks would share."""
    if capture is None:
        return
    log = os.fstat(1)
    capture.resume_global_capture()
    try:
        for stream, suffix in ((1, "stdout"), (2, "stderr")):
            if not os.path.samestat(os.fstat(stream), log):
                _rebind(stream, link.path(suffix), os.O_TRUNC)
    finally:
        capture.suspend_global_capture()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    ctypes.CDLL(None).fflush(None)  # or each fork would write C's buffers again


def close_those_left_open() -> None:
    """Python finalises what is left in the order of its garbage collector, which may take a file before its buffer.

    Under plain pytest that order is mostly the lucky one. Ours differs, so the outer layers go first by hand.
    """
    packers = tuple(filter(None, (getattr(sys.modules.get(module), name, None) for module, name in _PACKERS)))
    alive, layers = gc.get_objects(), (io.TextIOWrapper, io.BufferedWriter, *packers)
    types = {kind for kind in set(map(type, alive)) if issubclass(kind, layers)}
    left = [one for one in alive if type(one) in types]
    for kinds, step in (((io.TextIOWrapper,), "flush"), (packers, "close"), ((io.BufferedWriter,), "flush")):
        for stream in (one for one in left if isinstance(one, kinds)):
            with contextlib.suppress(Exception):
                getattr(stream, step)()


def _rebind(stream: int, path: str, mode: int) -> None:
    old = os.fstat(stream)
    copies = [number for number, status in descriptors() if os.path.samestat(status, old)]
    new = os.open(path, os.O_RDWR | os.O_CREAT | mode, 0o600)
    # A launcher may give a rank one terminal as all three streams.
    for number in {stream, *copies} - {0}:
        os.dup2(new, number, os.get_inheritable(number))
    _ours.append(os.fstat(new))
    os.close(new)
