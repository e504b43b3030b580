"""What state CUDA or ROCm is in, from errors' text and from the driver, which is never loaded or initialised for it."""

import ctypes
import os
import re
import traceback

_NOT_INITIALISED, _HSA_NOT_INITIALISED = 3, 0x100B
# CUresult codes after which every call in the process fails: ECC, a contained error, illegal address, launch timeout,
# device-side assert, stack error, illegal instruction, misaligned address, address space, PC, launch failure,
# a leak of tensor memory, a client that MPS has ended, and an external device's error.
_STICKY_CODES = frozenset({214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})
# As the driver, the runtime, their libraries, torch, Triton, NCCL and XLA say it.
_OUT_OF_MEMORY = re.compile(
    r"(?:CUDA|HIP)(?: driver)?(?: error:)? out of memory|\[(?:CUDA|HIP)\]: (?:Code: 2, Messs?age: )?out of memory"
    r"|Cuda failure (?:2 )?'out of memory'"
    r"|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory|(?:CU|HIP)[A-Z]+_(?:STATUS_)?ALLOC_FAILED"
    r"|RESOURCE_EXHAUSTED: (?:Out of memory|.*[Ff]ailed to allocate)"
)


def _loaded(library: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def is_initialised() -> bool:
    driver = _loaded("libcuda.so.1")
    if driver and driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALISED:
        return True
    runtime = _loaded("libhsa-runtime64.so.1") or _loaded("libhsa-runtime64.so")  # as torch's wheels name it
    return bool(runtime and runtime.hsa_system_get_info(0, ctypes.byref(ctypes.c_int())) != _HSA_NOT_INITIALISED)


def ran_out_of_memory(error: BaseException) -> bool:
    """Whether a device said so. A test's own words, in an assert or a ValueError, do not count."""
    kind = type(error)
    if kind.__name__ == "OutOfMemoryError":  # torch's and CuPy's
        return True
    from_a_library = isinstance(error, (RuntimeError, MemoryError)) or kind.__module__ != "builtins"
    if not from_a_library or isinstance(error, AssertionError) or not isinstance(error, Exception):
        return False
    # A child's error arrives with its traceback, whose lines of source are indented.
    lines = "".join(traceback.format_exception_only(kind, error)).splitlines()
    return any(_OUT_OF_MEMORY.search(line) for line in lines if not line.startswith((" ", "AssertionError")))


def is_poisoned() -> bool:
    return synchronize() in _STICKY_CODES


def synchronize() -> int | None:
    """Waits for the current context's kernels, and gives the driver's status."""
    driver = _loaded("libcuda.so.1")
    return int(driver.cuCtxSynchronize()) if driver else None
