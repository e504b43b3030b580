"""Names every launch that reaches the CUDA driver, through CUPTI's callbacks. It can also drop some."""

import contextlib
import ctypes
import glob
import os
import re
import sys
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

from ..messages.evidence import Unseen
from ..patches import patching
from . import symbols

_DRIVER_API, _ENTER, _TAKEN = 1, 0, 39
# The driver's calls that launch a kernel, each with the offset of the CUfunction among its parameters.
_LAUNCHES = {307: 0, 442: 0, 477: 0, 478: 0, 652: 8, 653: 8}
# Those that add a node to a graph, each with the offset of the node's parameters, and of the kernel's among those.
_NODES = {502: (32, 0), 689: (32, 0), 712: (32, 16), 723: (40, 16)}
_KERNEL_NODE, _CONTEXTLESS_KERNEL = 0, 56  # a node's type, and the offset of the CUkernel that may stand for a function
_INSTANTIATIONS, _REPLAYS = (513, 578, 643, 656, 657), (514, 515)
_EMPTY_KERNEL = b".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing() { ret; }\n"
_DYNAMIC_SHARED_MEMORY, _MOST_SHARED_MEMORY = 8, 97  # attributes of a function, and of a device
# CUPTI has one subscriber, and these want to be it.
_PROFILERS = (
    "torch.autograd.profiler:profile._prepare_trace",
    "jax._src.profiler:start_trace",
    "jax.experimental.mosaic.gpu.profiler:Cupti.measure",
    "jax.experimental.mosaic.gpu.profiler:_measure_cupti",
    "triton.profiler.profile:start",
    "cupti.cupti:activity_enable",
    "cupti.cupti:subscribe",
)


class _CallbackData(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.c_int),
        ("call", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("result", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("context", ctypes.c_void_p),
    )


_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_CallbackData))


class DriverLaunches:
    def __init__(self, obstacle: Unseen | None = None) -> None:
        self.obstacle = obstacle
        self.symbols: set[bytes] = set()
        self.graphs: set[int | None] = set()  # those that this case has built, and whose kernels it is known to have
        self.unseen: Unseen | None = None  # in a graph
        self.dropped = False
        self.to_drop: Container[str] = ()
        self._cupti: ctypes.CDLL | None = None
        self._subscriber, self._callback = ctypes.c_void_p(), _Callback(self._on_call)
        self._empty_kernels: dict[int, int | None] = {}  # by context
        for target in _PROFILERS:
            patching.wrap(target, self._before_profiling)

    def subscribe(self) -> None:
        if self._cupti or self.obstacle:
            return
        if not (cupti := _load()):
            self.obstacle = "no_cupti"
        elif status := cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._callback, None):
            self.obstacle = "cupti_taken" if status == _TAKEN else "no_cupti"
        else:
            self._cupti, calls = cupti, (*_LAUNCHES, *_NODES, *_INSTANTIATIONS, *_REPLAYS)
            if any(cupti.cuptiEnableCallback(1, self._subscriber, _DRIVER_API, call) for call in calls):
                self.obstacle = "no_cupti"

    def unsubscribe(self) -> None:
        if self._cupti:
            self._cupti.cuptiUnsubscribe(self._subscriber)
            self._cupti = None

    @property
    def is_subscribed(self) -> bool:
        return self._cupti is not None

    def give_way(self) -> None:
        """For good, since a profiler may shut CUPTI down at any time after it has finished."""
        self.unsubscribe()
        self.obstacle = self.obstacle or "profiler"

    def _before_profiling(self, profile: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.give_way()
        return profile(*args, **kwargs)

    def _on_call(self, _: object, domain: int, call: int, pointer: Any) -> None:
        data = pointer[0]
        if data.site != _ENTER:
            if call in _INSTANTIATIONS and (graph := _pointer_at(data.parameters)):
                self.graphs.add(_pointer_at(graph))
        elif call in _REPLAYS and _pointer_at(data.parameters) not in self.graphs:
            self.unseen = self.unseen or "graph"
        elif call in _NODES:
            self._on_node(data.parameters, *_NODES[call])
        elif call not in _LAUNCHES:
            return
        elif symbol := data.symbol:
            self.symbols.add(symbol)
            if self.to_drop and symbols.readable(symbol) in self.to_drop:
                self._drop(data, _LAUNCHES[call])

    def _on_node(self, parameters: int, of_the_node: int, of_the_kernel: int) -> None:
        """XLA builds its graphs node by node, and launches none of those kernels by itself."""
        node = _pointer_at(parameters + of_the_node)
        if node and not (of_the_kernel and ctypes.c_int.from_address(node).value != _KERNEL_NODE):
            if name := _name_of_kernel(node + of_the_kernel):
                self.symbols.add(name)
            else:
                self.unseen = "graph_node"

    def _drop(self, data: Any, offset: int) -> None:
        if data.context not in self._empty_kernels:
            self._empty_kernels[data.context] = _empty_kernel()
        if empty := self._empty_kernels[data.context]:
            ctypes.c_void_p.from_address(data.parameters + offset).value = empty
            self.dropped = True


def _pointer_at(address: int) -> int | None:
    return ctypes.c_void_p.from_address(address).value


def _name_of_kernel(parameters: int) -> bytes | None:
    """From a kernel node's. Drivers before CUDA 12.3 cannot tell."""
    driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_char_p()
    kernel = ctypes.c_void_p(_pointer_at(parameters) or _pointer_at(parameters + _CONTEXTLESS_KERNEL))
    askers = (getattr(driver, one, None) for one in ("cuFuncGetName", "cuKernelGetName"))
    return name.value if any(ask(ctypes.byref(name), kernel) == 0 for ask in askers if ask) else None


def _empty_kernel() -> int | None:
    """In the current context. It accepts as much shared memory as any real kernel could ask for."""
    driver, module, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    device, most = ctypes.c_int(), ctypes.c_int()
    driver.cuModuleLoadData(ctypes.byref(module), _EMPTY_KERNEL)
    driver.cuModuleGetFunction(ctypes.byref(function), module, b"nothing")
    driver.cuCtxGetDevice(ctypes.byref(device))
    driver.cuDeviceGetAttribute(ctypes.byref(most), _MOST_SHARED_MEMORY, device)
    driver.cuFuncSetAttribute(function, _DYNAMIC_SHARED_MEMORY, most)
    return function.value


def _load() -> ctypes.CDLL | None:
    for path in _candidates():
        with contextlib.suppress(OSError):
            return ctypes.CDLL(path)
    return None


def _candidates() -> Iterator[str]:
    """The one that is loaded already, then that of the tests' packages, which they may load later, then a toolkit's."""
    with contextlib.suppress(OSError):
        yield from re.findall(r"/.*/libcupti[^/\n]*", Path("/proc/self/maps").read_text(errors="replace"))[:1]
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    folders = [f"{glob.escape(str(folder))}/nvidia/*/lib" for folder in sys.path]
    folders += [glob.escape(one) for one in os.environ.get("LD_LIBRARY_PATH", "").split(":") if one]
    folders += [f"{glob.escape(top)}/{lib}" for top in (sys.prefix, toolkit) for lib in ("lib*", "extras/CUPTI/lib*")]
    for folder in [*folders, "/usr/lib/*-linux-gnu"]:
        yield from sorted(glob.glob(f"{folder}/libcupti.so*"), reverse=True)
