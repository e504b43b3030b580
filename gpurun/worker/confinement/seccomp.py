"""Has Linux hold the system calls that can do harm until a listener has judged them, in a process and all it starts."""

import ctypes
import os
import platform
import struct
from typing import NamedTuple


class _Platform(NamedTuple):
    audit_id: int
    seccomp: int
    calls: dict[int, str]  # by number


_ON_BOTH = {437: "openat2"}
_X86 = {2: "open", 42: "connect", 76: "truncate", 82: "rename", 85: "creat", 87: "unlink", 257: "openat"}
_X86 |= {263: "unlinkat", 264: "renameat", 316: "renameat"}
_ARM = {35: "unlinkat", 38: "renameat", 45: "truncate", 56: "openat", 203: "connect", 276: "renameat"}
PLATFORM = {
    "x86_64": _Platform(0xC000003E, 317, _X86 | _ON_BOTH),
    "aarch64": _Platform(0xC00000B7, 277, _ARM | _ON_BOTH),
}.get(platform.machine())

_FLAGS_AT = {"open": 1, "openat": 2}  # which argument. A file that is only read is let through at once
_LOAD, _IF_EQUAL, _IF_ANY, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_ALL_THREADS, _NEW_LISTENER, _FAIL_AS_USUAL = 1, 8, 16  # Linux 5.7 has all three


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def install() -> int | None:
    """Gives the listener's descriptor. None where the kernel has no such filters, as under gVisor."""
    if not PLATFORM or platform.system() != "Linux":
        return None
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, PLATFORM.audit_id), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, 0)]
    for number, name in PLATFORM.calls.items():
        then = [(_RETURN, 0, 0, _NOTIFY)]
        if name in _FLAGS_AT:
            flags, writing = 16 + 8 * _FLAGS_AT[name], os.O_ACCMODE | os.O_TRUNC
            then = [(_LOAD, 0, 0, flags), (_IF_ANY, 0, 1, writing), *then, (_RETURN, 0, 0, _ALLOW)]
        steps += [(_IF_EQUAL, 0, len(then), number), *then]
    steps.append((_RETURN, 0, 0, _ALLOW))
    program = _Program(len(steps), b"".join(struct.pack("HBBI", *step) for step in steps))
    libc, mode = ctypes.CDLL(None), _ALL_THREADS | _NEW_LISTENER | _FAIL_AS_USUAL
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    listener: int = libc.syscall(PLATFORM.seccomp, _SET_FILTER, mode, ctypes.byref(program))
    return listener if listener >= 0 else None
