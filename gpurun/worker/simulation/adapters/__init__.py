"""One adapter for each library, applied as that library is imported."""

from __future__ import annotations

import functools
import importlib
import os
import subprocess
from typing import Any

from ... import imports
from ..device import SimulatedMachine, use_device
from . import cupy, jax, numba, pynvml, torch, triton

ADAPTERS = {
    "torch": torch.adapt,
    "pynvml": pynvml.adapt,
    "jax": jax.adapt,
    "cupy": cupy.adapt,
    "numba.cuda": numba.adapt,
    "triton": triton.adapt,
}
_COMPILERS = ("nvcc", "ninja", "ptxas")


def install(profile: SimulatedMachine) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    _stop_at_compilers()
    if profile.gpus:  # without one, the libraries' own answers are right
        for name, adapt in ADAPTERS.items():
            imports.when_imported(name, functools.partial(adapt, profile=profile))
    else:
        imports.when_imported("pynvml", pynvml.hide)


def install_the_projects(names: list[str], machine: dict[str, Any]) -> None:
    """Each names a module with a function `simulate(machine)`."""
    for name in names:
        try:
            simulate = importlib.import_module(name).simulate
        except (ImportError, AttributeError) as error:
            raise LookupError(f"adapters: {name!r} is no module with a function simulate(machine): {error}") from None
        simulate(machine)


def _stop_at_compilers() -> None:
    """Building a kernel takes minutes, and leads only to the device."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def checked(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        words = os.fsdecode(args).split() if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if words and os.path.basename(os.fsdecode(words[0])) in _COMPILERS and not {"--version", "-V"} & set(words):
            self._child_created = False
            use_device()
        start(self, args, *rest, **options)

    subprocess.Popen.__init__ = checked  # type: ignore[method-assign]
