"""What state CUDA is in, from errors' text and from the driver, which is never loaded or initialised for it."""

from __future__ import annotations

import ctypes
import os
import re

_NOT_INITIALISED = 3
# CUresult codes after which every call in the process fails: ECC, illegal address, launch timeout,
# device-side assert, stack error, illegal instruction, misaligned address, address space, PC, launch failure.
_STICKY_CODES = frozenset({214, 700, 702, 710, 714, 715, 716, 717, 718, 719})
_STICKY_TEXT = re.compile(
    r"illegal memory access|device-side assert|an illegal instruction was encountered|misaligned address"
    r"|unspecified launch failure|uncorrectable ECC|launch timed out"
    r"|cuda_?Error_?(Illegal_?(Address|Instruction)|Assert|Misaligned_?Address|Launch_?Fail)",
    re.IGNORECASE,
)
_OUT_OF_MEMORY = re.compile(
    r"out[ _]?of[ _]?memory|RESOURCE_EXHAUSTED|cudaErrorMemoryAllocation|CU\w+_ALLOC_FAILED", re.IGNORECASE
)


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def is_initialised() -> bool:
    driver = _driver()
    return driver is not None and driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALISED


def ran_out_of_memory(error: str) -> bool:
    return _OUT_OF_MEMORY.search(error) is not None


def is_poisoned(error: str) -> bool:
    """Whether a failure with this text, or the context itself, shows a sticky error."""
    if _STICKY_TEXT.search(error):
        return True
    driver = _driver()
    return driver is not None and driver.cuCtxSynchronize() in _STICKY_CODES
