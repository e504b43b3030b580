"""Just enough of the CUDA driver API to run kernels.ptx, so that the examples need no GPU framework."""

import contextlib
import ctypes
import functools
from pathlib import Path

import numpy as np


def _call(name: str, *args: object) -> None:
    if status := getattr(_library(), name)(*args):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


@functools.cache
def _library() -> ctypes.CDLL | None:
    with contextlib.suppress(OSError):
        return ctypes.CDLL("libcuda.so.1")
    return None


@functools.cache
def available() -> bool:
    library = _library()
    return library is not None and library.cuInit(0) == 0


def capability() -> tuple[int, int]:
    """The first visible GPU's, or (0, 0)."""
    if not available():
        return (0, 0) if _library() else _capability_from_nvml()
    major, minor = ctypes.c_int(), ctypes.c_int()
    _call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), 0)
    return major.value, minor.value


def _capability_from_nvml() -> tuple[int, int]:
    """A container may be shown its GPU without being given the CUDA driver."""
    with contextlib.suppress(Exception):
        import pynvml

        pynvml.nvmlInit()
        return tuple(pynvml.nvmlDeviceGetCudaComputeCapability(pynvml.nvmlDeviceGetHandleByIndex(0)))
    return 0, 0


@functools.cache
def _kernel(file: str, name: str) -> ctypes.c_void_p:
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    _call("cuCtxSetCurrent", context)
    source = Path(__file__).with_name(file).read_text().replace("$SM", "{}{}".format(*capability()))
    _call("cuModuleLoadData", ctypes.byref(module), source.encode())
    _call("cuModuleGetFunction", ctypes.byref(function), module, name.encode())
    return function


def launch(name: str, out: np.ndarray, *args: np.ndarray | int, file: str = "kernels.ptx") -> np.ndarray:
    """Runs one block for each element of `out`, and returns it filled."""
    kernel, values = _kernel(file, name), []
    with contextlib.ExitStack() as allocations:
        for arg in (out, *args):
            values.append(ctypes.c_uint64(0 if isinstance(arg, np.ndarray) else arg))
            if isinstance(arg, np.ndarray):
                size = ctypes.c_size_t(arg.nbytes)
                _call("cuMemAlloc_v2", ctypes.byref(values[-1]), size)
                allocations.callback(_call, "cuMemFree_v2", values[-1])
                _call("cuMemcpyHtoD_v2", values[-1], arg.tobytes(), size)
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        _call("cuLaunchKernel", kernel, out.size, 1, 1, 1, 1, 1, 0, None, pointers, None)
        _call("cuMemcpyDtoH_v2", ctypes.c_void_p(out.ctypes.data), values[0], ctypes.c_size_t(out.nbytes))
    return out
