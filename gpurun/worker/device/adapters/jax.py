"""JAX's devices, as its public functions, its arrays and its `test_util` give them. Computations run on the CPU."""

import sys
import types
from collections.abc import Callable
from typing import Any

from ...patches import imports
from ..machine import Answers, SimulatedGpu, SimulatedMachine, answer, query, use_device


class _JaxDevice(Answers):
    def __init__(self, gpu: SimulatedGpu, client: Answers) -> None:
        place = {"id": gpu.ordinal, "local_hardware_id": gpu.ordinal, "process_index": 0, "client": client}
        figures = gpu.later(device_kind="name", core_count="multiprocessors")
        super().__init__(**place, **figures, platform="gpu", compute_capability=gpu.gfx or f"{gpu.major}.{gpu.minor}")
        self._kind = "rocm" if gpu.gfx else "cuda"

    def __str__(self) -> str:
        return f"{self._kind}:{self.id}"

    def __repr__(self) -> str:
        return f"{self._kind.title()}Device(id={self.id})"


def adapt(jax: Any, machine: SimulatedMachine) -> None:
    kind, version = ("rocm", machine.hip_number) if machine.hip else ("cuda", machine.cuda_number)
    client = Answers(platform="gpu", platform_version=f"PJRT C API\n{kind} {version}")
    real, gpus = jax.devices, [_JaxDevice(gpu, client) for gpu in machine.gpus]

    def devices(backend: str | None = None) -> list[Any]:
        return list(gpus if backend in (None, "gpu", kind) else real(backend))

    lists: dict[str, Any] = {"devices": devices}
    lists["local_devices"] = lambda process_index=None, backend=None, host_id=None: devices(backend)
    backend = {"get_backend": lambda platform=None: devices(platform)[0].client}

    def adapt_the_guards(test_util: Any) -> None:
        """JAX itself goes on seeing the CPU, on which it computes."""
        test_util.xla_bridge = types.SimpleNamespace(**vars(test_util.xla_bridge))
        answer(test_util.xla_bridge, **lists, **backend)
        test_util.cuda_versions = None if machine.hip else Answers(cuda_runtime_get_version=query(lambda: version))

    answer(jax, **lists, default_backend=lambda: "gpu")
    answer(jax, **dict.fromkeys(("device_count", "local_device_count"), lambda backend=None: len(devices(backend))))
    imports.when_imported("jax._src.test_util", adapt_the_guards)
    imports.when_imported("jax.extend.backend", lambda module: answer(module, **backend))
    array = sys.modules["jax._src.array"].ArrayImpl
    array.device = property(_unless_placed(array.device.fget, lambda: gpus[0]))
    array.devices = _unless_placed(array.devices, lambda: {gpus[0]})


def _unless_placed(real: Callable[[Any], Any], default: Callable[[], Any]) -> Callable[[Any], Any]:
    """An array is on the first GPU, unless it was put somewhere or JAX itself is asking."""

    def where(array: Any) -> Any:
        is_jax = sys._getframe(1).f_globals.get("__name__", "").startswith("jax.")
        return real(array) if is_jax or array.committed else query(default)()

    return where


def adapt_triton(gpu_triton: Any, machine: SimulatedMachine) -> None:
    """jaxlib fills this module from its CUDA plugin, which a laptop lacks."""
    answer(gpu_triton, get_compute_capability=lambda n: 10 * machine.gpu(n).major + machine.gpu(n).minor)
    if machine.hip:
        answer(gpu_triton, get_arch_details=lambda n: machine.gpu(int(n)).gcn_name)
    vars(gpu_triton).setdefault("get_serialized_metadata", use_device)
