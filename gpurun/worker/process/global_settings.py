"""The settings of a process that one test can change for all that follow. Reading them changes nothing."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from . import torch_memory

FOLDER = "The working folder"
_PLAIN = (str, int, float, bool, type(None))
# The getters behind these, since torch's public ones may warn, or initialise CUDA.
_TORCH_GETTERS = {
    "torch.are_deterministic_algorithms_enabled()": "_get_deterministic_algorithms",
    "torch.is_grad_enabled()": "is_grad_enabled",
    "torch.is_anomaly_enabled()": "is_anomaly_enabled",
    "torch.get_default_dtype()": "get_default_dtype",
    "torch.backends.cudnn.enabled": "_get_cudnn_enabled",
    "torch.backends.cudnn.deterministic": "_get_cudnn_deterministic",
    "torch.backends.cudnn.benchmark": "_get_cudnn_benchmark",
    "torch.backends.cuda.flash_sdp_enabled()": "_get_flash_sdp_enabled",
    "torch.backends.cuda.mem_efficient_sdp_enabled()": "_get_mem_efficient_sdp_enabled",
    "torch.backends.cuda.math_sdp_enabled()": "_get_math_sdp_enabled",
}
_MATMUL_TF32, _CUDNN_TF32 = "torch.backends.cuda.matmul.allow_tf32", "torch.backends.cudnn.allow_tf32"
# Words that a line which changes a setting holds, where its own name is not one of them.
_SETTERS = {
    FOLDER: "chdir",
    _MATMUL_TF32: "matmul.allow_tf32|matmul_precision|fp32_precision",
    _CUDNN_TF32: "cudnn.allow_tf32|fp32_precision",
    "torch.get_default_dtype()": "set_default_dtype|set_default_tensor_type",
    "torch.get_default_device()": "set_default_device|set_default_tensor_type",
    "torch.cuda.current_device()": r"\bset_device",
    "torch.is_grad_enabled()": "set_grad_enabled",
    "torch.is_anomaly_enabled()": "set_detect_anomaly",
    "torch.are_deterministic_algorithms_enabled()": "use_deterministic_algorithms",
}


def setter_pattern(name: str) -> str:
    return _SETTERS.get(name) or re.escape(name.rpartition(".")[2].removesuffix("_enabled()"))


def read() -> dict[str, object]:
    """All but the variables. A library's are there once it has been imported."""
    found: dict[str, object] = {FOLDER: None}
    with contextlib.suppress(Exception):  # the folder may be gone, and a library may be a mock
        found[FOLDER] = _getcwd()
    with contextlib.suppress(Exception):
        if torch := _imported("torch"):
            found.update({name: getter() for name, getter in _torch_getters(torch).items()})
        if jax := _imported("jax"):
            found.update(
                {f"jax.config.{name}": value for name, value in jax.config.values.items() if type(value) in _PLAIN}
            )
    return found


def gpu_memory() -> int:
    """The bytes that torch's tensors hold."""
    with contextlib.suppress(Exception):
        return sum(device["allocated_bytes"]["all"]["current"] for device in torch_memory.statistics())
    return 0


_getcwd = functools.partial(os.getcwd)  # a test may patch that, and pyfakefs patches every module's name for it


def _imported(name: str) -> Any:
    module = sys.modules.get(name)
    return None if module is None or getattr(module.__spec__, "_initializing", False) else module


@functools.cache
def _torch_getters(torch: Any) -> dict[str, Callable[[], object]]:
    native, cuda = vars(vars(torch)["_C"]), vars(torch.cuda)

    def default_device() -> str:
        context = getattr(vars(torch).get("_GLOBAL_DEVICE_CONTEXT"), "device_context", None)
        return str(context.device if context else "cpu")

    getters = {name: native[getter] for name, getter in _TORCH_GETTERS.items() if getter in native}
    getters["torch.get_default_device()"] = default_device
    getters["torch.cuda.current_device()"] = lambda: native["_cuda_getDevice"]() if cuda["_initialized"] else 0
    if precision := native.get("_get_fp32_precision_getter"):  # the older getters raise once this one's setter is used
        getters[_MATMUL_TF32] = lambda: precision("cuda", "matmul") == "tf32"
        getters[_CUDNN_TF32] = lambda: precision("cuda", "conv") == "tf32"
    else:
        getters[_MATMUL_TF32], getters[_CUDNN_TF32] = native["_get_cublas_allow_tf32"], native["_get_cudnn_allow_tf32"]
    return getters
