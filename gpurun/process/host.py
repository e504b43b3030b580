"""The host's side of a worker: its interpreter, its environment and how many of them fit."""

import os
import shutil
import sys
from collections.abc import Sequence

from gpurun.base import files
from gpurun.base.errors import IncompleteError
from gpurun.hardware import rocm, vendors, visibility
from gpurun.hardware.machine import Gpu, Machine
from gpurun.plan.variants import Variant, usable
from gpurun.process import cgroups
from gpurun.schedule.placement import Taken, free_gb

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_HOST_GB_PER_WORKER = 1.5
_GPU_GB_PER_WORKER = 2  # a context takes about 0.7


def interpreter(chosen: str | None) -> str:
    if not chosen:
        active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
        candidates = (os.path.join(prefix, "bin", "python") for prefix in active if prefix)
        return next(filter(os.path.exists, candidates), sys.executable)
    path = files.portable(chosen)
    found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
    if not found:
        raise IncompleteError(f"There is no interpreter {chosen}. Give the path of a python that has pytest.")
    return os.path.abspath(found)  # not resolved: a virtual environment's python is a link


def cores() -> int:
    """Those that we may use: a container's quota is often far below what the host has."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *cgroups.cores()])


def automatic_jobs(machine: Machine, taken: Taken | None = None) -> int:
    """One per core, as far as host and GPU memory go."""
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *cgroups.memory()])
    bounds = [cores(), memory / 1e9 / _HOST_GB_PER_WORKER]
    if machine.gpus and machine.gpus[0].memory_gb and not machine.simulated:
        bounds.append(max(free_gb(gpu, taken or {}) for gpu in usable(machine, 1, None)) / _GPU_GB_PER_WORKER)
    return max(1, int(min(bounds)))


def environment(variant: Variant, machine: Machine, devices: Sequence[Gpu] | None, jobs: int) -> dict[str, str]:
    env = {"PYTHONHASHSEED": "0", **os.environ, **variant.env}
    if jobs > 1:
        env.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if _THREAD_VARIABLES[0] not in env:  # the others would override it
            env = dict.fromkeys(_THREAD_VARIABLES, str(max(1, cores() // jobs))) | env
    mixed = len({gpu.name for gpu in machine.gpus}) > 1  # then we may have only estimated CUDA's own order
    vendor = vendors.of(machine)
    unconfined = env.keys().isdisjoint(vendor.visibility_variables) and visibility.allocation(env)
    if devices is None and (mixed or unconfined):
        devices = machine.gpus
    if machine.simulated:
        env |= {"CUDA_VISIBLE_DEVICES": ""} | ({rocm.OF_THE_RUNTIME: ""} if os.path.exists(rocm.DRIVER) else {})
    elif devices is not None:
        env |= vendor.showing(devices)
    return env
