"""A kernel's symbol as a person would write it."""

import ctypes
import functools


@functools.cache
def readable(symbol: bytes) -> str:
    """With its namespaces and template arguments, and without its return type and parameters."""
    name = _demangled(symbol).decode(errors="replace")
    depth = 0
    for position in reversed(range(len(name) if name.endswith(")") else 0)):
        depth += (name[position] == ")") - (name[position] == "(")
        if depth == 0:
            return name[:position].removeprefix("void ")
    return name


def _demangled(symbol: bytes) -> bytes:
    if not symbol.startswith(b"_Z") or not (library := _standard_library()):
        return symbol
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p  # its buffer is not freed, once for each kernel
    return bytes(demangle(symbol, None, None, ctypes.byref(ctypes.c_int())) or symbol)


@functools.cache
def _standard_library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None
