"""Judges the system calls that Linux holds for a worker whose guard is lifted."""

import asyncio
import contextlib
import errno
import fcntl
import ipaddress
import os
import select
import socket
import struct
from collections.abc import Callable

from gpurun.worker.confinement import seccomp
from gpurun.worker.confinement.harm import Harm

_RECEIVE, _ANSWER = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("QIIiIQ6Q")  # its id, the thread, flags, the call, the platform, an address, arguments
_RESPONSE = struct.Struct("QqiI")  # the id, a result, an error, flags
_GO_ON = 1
_WORKING_FOLDER = -100
_LONGEST_PATH = 4096


def judge(listener: int, harm: Harm, stop: Callable[[str], None]) -> None:
    """Until the last process that has the filter has ended. A harmful call is refused, and `stop` is told why."""
    loop, waiting = asyncio.get_running_loop(), select.poll()
    waiting.register(listener)

    def on_readable() -> None:
        events = sum(event for _, event in waiting.poll(0))
        if events & select.POLLIN:
            with contextlib.suppress(OSError):  # the caller has been killed meanwhile
                _answer(listener, harm, stop)
        elif events & select.POLLHUP:
            loop.remove_reader(listener)
            os.close(listener)

    loop.add_reader(listener, on_readable)


def _answer(listener: int, harm: Harm, stop: Callable[[str], None]) -> None:
    assert seccomp.PLATFORM
    fcntl.ioctl(listener, _RECEIVE, received := bytearray(_NOTIFICATION.size))
    id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
    try:
        objection = _Call(thread, arguments).objection(seccomp.PLATFORM.calls[number], harm)
    except PermissionError:
        objection = "do what cannot be watched on this system"
    except (OSError, OverflowError, ValueError, struct.error):  # a bad argument, which the kernel will refuse
        objection = None
    if objection:
        stop(objection)
    response = _RESPONSE.pack(id, 0, -errno.EPERM, 0) if objection else _RESPONSE.pack(id, 0, 0, _GO_ON)
    fcntl.ioctl(listener, _ANSWER, response)


class _Call:
    def __init__(self, thread: int, arguments: list[int]) -> None:
        self._process, self._arguments = f"/proc/{thread}", arguments

    def objection(self, name: str, harm: Harm) -> str | None:
        given = self._arguments
        match name:
            case "open":
                return harm.of_opening(self._path(0), given[1])
            case "creat" | "truncate":
                return harm.of_opening(self._path(0), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            case "openat":
                return harm.of_opening(self._path(1, folder=0), given[2])
            case "openat2":
                return harm.of_opening(self._path(1, folder=0), struct.unpack("Q", self._memory(2, 8))[0])
            case "unlink":
                return harm.of_deleting(self._path(0))
            case "unlinkat":
                return harm.of_deleting(self._path(1, folder=0))
            case "rename":
                return harm.of_moving(self._path(0), self._path(1))
            case "renameat":
                return harm.of_moving(self._path(1, folder=0), self._path(3, folder=2))
        return harm.of_connecting(host) if (host := self._peer()) else None

    def _memory(self, argument: int, size: int) -> bytes:
        with open(f"{self._process}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, self._arguments[argument])

    def _descriptor(self, argument: int) -> int:
        return int.from_bytes(self._arguments[argument].to_bytes(8, "little")[:4], "little", signed=True)

    def _path(self, argument: int, folder: int | None = None) -> str:
        path = os.fsdecode(self._memory(argument, _LONGEST_PATH).partition(b"\0")[0])
        # The CUDA driver unlinks "" as it starts. The others would lead to our own files here.
        if not path or path.startswith(("/dev/std", "/dev/fd/", "/proc/self/")):
            return os.devnull
        base = _WORKING_FOLDER if folder is None or path.startswith("/") else self._descriptor(folder)
        return os.path.join(os.readlink(f"{self._process}/{'cwd' if base == _WORKING_FOLDER else f'fd/{base}'}"), path)

    def _peer(self) -> str | None:
        """Connecting a UDP socket sends nothing. Libraries do it to learn their own address."""
        address = self._memory(1, 24)
        where = {socket.AF_INET: address[4:8], socket.AF_INET6: address[8:24]}.get(struct.unpack_from("H", address)[0])
        kind = os.getxattr(f"{self._process}/fd/{self._descriptor(0)}", "system.sockprotoname")
        return str(ipaddress.ip_address(where)) if where and not kind.startswith(b"UDP") else None
