"""JAX's list of devices. Its computations run on the CPU."""

from typing import Any

from ..machine import Answers, SimulatedGpu, SimulatedMachine, answer


class _Device(Answers):
    def __init__(self, gpu: SimulatedGpu, machine: SimulatedMachine) -> None:
        client = Answers(platform="gpu", platform_version=f"cuda {machine.cuda_number}")
        super().__init__(id=gpu.ordinal, local_hardware_id=gpu.ordinal, process_index=0, platform="gpu")
        vars(self).update(device_kind=gpu.name, compute_capability=f"{gpu.major}.{gpu.minor}", client=client)

    def __str__(self) -> str:
        return f"cuda:{self.id}"

    def __repr__(self) -> str:
        return f"CudaDevice(id={self.id})"


def adapt(jax: Any, machine: SimulatedMachine) -> None:
    real, gpus = jax.devices, [_Device(gpu, machine) for gpu in machine.gpus]

    def devices(backend: str | None = None) -> list[Any]:
        return list(gpus if backend in (None, "gpu", "cuda") else real(backend))

    answer(jax, devices=devices, local_devices=lambda process_index=None, backend=None, host_id=None: devices(backend))
    answer(jax, **dict.fromkeys(("device_count", "local_device_count"), lambda backend=None: len(devices(backend))))
    answer(jax, default_backend=lambda: "gpu")
