"""Triton's active driver. A kernel's launch asks it for a stream, and stops there."""

from __future__ import annotations

import importlib
from typing import Any

from ..device import Answers, SimulatedMachine, use_device


def adapt(triton: Any, profile: SimulatedMachine) -> None:
    def target() -> Any:
        gpu = profile.gpu()
        return triton.backends.compiler.GPUTarget("cuda", 10 * gpu.major + gpu.minor, 32)

    triton.runtime.driver.set_active(
        Answers(
            get_current_target=target,
            get_current_device=lambda: profile.current,
            get_device_capability=lambda device=None: profile.gpu(device).capability,
            get_active_torch_device=lambda: importlib.import_module("torch").device("cuda", profile.current),
            get_benchmarker=lambda: use_device,
        )
    )
