"""One adapter for each library, applied as that library is imported."""

import functools
import importlib
import os
from typing import Any

from ...patches import imports
from ...source import influences
from ..machine import SimulatedMachine
from . import cupy, jax, numba, pynvml, torch, torch_ranks, triton

ADAPTERS = {
    "torch": torch.adapt,
    "torch.testing._internal.common_distributed": torch_ranks.adapt,
    "pynvml": pynvml.adapt,
    "jax": jax.adapt,
    "jaxlib.gpu_triton": jax.adapt_triton,
    "cupy": cupy.adapt,
    "numba.cuda": numba.adapt,
    "triton": triton.adapt,
}
_ONLY_FOR_NVIDIA = ("pynvml", "numba.cuda")


def install(machine: SimulatedMachine) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    for name, adapt in ADAPTERS.items() if machine.gpus else ():  # without one, the libraries' own answers are right
        if not (machine.hip and name in _ONLY_FOR_NVIDIA):
            imports.when_imported(name, functools.partial(adapt, machine=machine))
    if machine.hip or not machine.gpus:
        imports.when_imported("pynvml", pynvml.hide)
    if machine.hip:
        os.environ.setdefault("PYTORCH_TEST_WITH_ROCM", "1")  # as PyTorch's own guards need it


def install_the_projects(names: list[str], machine: dict[str, Any]) -> None:
    """Each names a module with a function `simulate(machine)`."""
    influences.ADAPTER_MODULES.update(names)
    for name in names:
        try:
            simulate = importlib.import_module(name).simulate
        except (ImportError, AttributeError) as error:
            raise LookupError(f"adapters: {name!r} is no module with a function simulate(machine): {error}") from None
        simulate(machine)
