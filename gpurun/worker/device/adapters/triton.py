"""Triton's active driver. A kernel's launch asks it for a stream, and stops there."""

import importlib
from typing import Any

from ..machine import Answers, GpuProperties, SimulatedMachine, answer, use_device

_FIGURES = {"max_shared_mem": "shared_memory_per_block", "multiprocessor_count": "multiprocessors"}


def adapt(triton: Any, machine: SimulatedMachine) -> None:
    def target() -> Any:
        gpu = machine.gpu()
        return triton.backends.compiler.GPUTarget(machine.triton_backend, 10 * gpu.major + gpu.minor, 32)

    driver = Answers(utils=Answers(), get_benchmarker=lambda: use_device, is_active=lambda: True)
    answer(
        driver,
        get_current_target=target,
        get_current_device=lambda: machine.current,
        get_device_capability=lambda device=None: machine.gpu(device).capability,
        get_active_torch_device=lambda: importlib.import_module("torch").device("cuda", machine.current),
        get_device_interface=lambda: importlib.import_module("torch").cuda,
    )
    answer(
        driver.utils,
        get_device_properties=lambda n: GpuProperties(
            machine.gpu(n).later(**_FIGURES), warpSize=32, max_num_regs=65536
        ),
    )
    triton.runtime.driver.set_active(driver)
