"""JAX's list of devices. Its computations run on the CPU."""

from __future__ import annotations

from typing import Any

from ..device import Answers, SimulatedGpu, SimulatedMachine


class _Device(Answers):
    def __init__(self, gpu: SimulatedGpu, profile: SimulatedMachine) -> None:
        client = Answers(platform="gpu", platform_version=f"cuda {profile.cuda_number}")
        super().__init__(id=gpu.ordinal, local_hardware_id=gpu.ordinal, process_index=0, platform="gpu")
        vars(self).update(device_kind=gpu.name, compute_capability=f"{gpu.major}.{gpu.minor}", client=client)

    def __str__(self) -> str:
        return f"cuda:{self.id}"

    def __repr__(self) -> str:
        return f"CudaDevice(id={self.id})"


def adapt(jax: Any, profile: SimulatedMachine) -> None:
    real, gpus = jax.devices, [_Device(gpu, profile) for gpu in profile.gpus]

    def devices(backend: str | None = None) -> list[Any]:
        return list(gpus if backend in (None, "gpu", "cuda") else real(backend))

    jax.devices = devices
    jax.local_devices = lambda process_index=None, backend=None, host_id=None: devices(backend)
    jax.device_count = jax.local_device_count = lambda backend=None: len(devices(backend))
    jax.default_backend = lambda: "gpu"
