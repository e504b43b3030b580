"""Triton's active driver. A kernel's launch asks it for a stream, and stops there unless it is to be compiled."""

import importlib.util
import linecache
import os
import re
import sys
from typing import Any

from ...files import paths
from ...patches import patching
from ...source import code
from ..machine import Answers, GpuProperties, SimulatedMachine, answer, use_device

_FIGURES = {"max_shared_mem": "shared_memory_per_block", "multiprocessor_count": "multiprocessors"}
_FIGURES |= {"warpSize": "warp_size", "max_num_regs": "registers"}
_OLDEST = (3, 3)


def adapt(triton: Any, machine: SimulatedMachine) -> None:
    def target() -> Any:
        gpu = machine.gpu()
        backend = ("hip", gpu.gfx) if gpu.gfx else ("cuda", 10 * gpu.major + gpu.minor)
        return triton.backends.compiler.GPUTarget(*backend, gpu.figure("warp_size"))

    def properties(ordinal: int) -> GpuProperties:
        gpu = machine.gpu(ordinal)
        return GpuProperties(gpu.later(**_FIGURES), **{"arch": gpu.gcn_name} if gpu.gfx else {})

    driver = Answers(utils=Answers(), get_benchmarker=lambda: use_device, is_active=lambda: True)
    vars(driver).update(get_current_stream=lambda device=None: 0 if machine.compiles else use_device())
    answer(
        driver,
        get_current_target=target,
        get_current_device=lambda: machine.current,
        get_device_capability=lambda device=None: machine.gpu(device).capability,
        get_active_torch_device=lambda: importlib.import_module("torch").device("cuda", machine.current),
        get_device_interface=lambda: importlib.import_module("torch").cuda,
    )
    answer(driver.utils, get_device_properties=properties)
    triton.runtime.driver.set_active(driver)

    def define(real: Any, kernel: Any, function: Any, /, *args: Any, **kwargs: Any) -> None:
        machine.has_triton |= paths.is_the_projects(function.__code__.co_filename)
        real(kernel, function, *args, **kwargs)

    patching.wrap("triton.runtime.jit:JITFunction.__init__", define)


def why_it_cannot_compile() -> str | None:
    if missing := [name for name in ("triton", "torch") if not importlib.util.find_spec(name)]:
        return f"needs {missing[0]} beside the tests. Install it for {sys.executable}. It needs no GPU."
    source = "".join(linecache.getlines(code.source_of("triton") or ""))  # an old one may not even take our driver
    if (version := re.search(r"__version__ = .(\d+)\.(\d+)", source)) and tuple(map(int, version.groups())) < _OLDEST:
        return f"needs Triton 3.3 or later, and {sys.executable} has {version[1]}.{version[2]}."
    if os.environ.get("TRITON_INTERPRET", "0") != "0":
        return "cannot work in Triton's interpreter, which compiles nothing. Unset TRITON_INTERPRET."
    return None
