"""The host's side of a worker: its interpreter, its environment and how many of them fit."""

import contextlib
import math
import os
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpurun.base import files
from gpurun.base.errors import IncompleteError
from gpurun.hardware import visibility
from gpurun.hardware.machine import Gpu, Machine
from gpurun.plan.variants import Variant

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_RANK_VARIABLES = ("RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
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
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us") + _numbers("cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else count


def automatic_jobs(machine: Machine) -> int:
    """One per core, as far as host and GPU memory go."""
    memory = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    memory += _numbers("memory.max") + _numbers("memory/memory.limit_in_bytes")
    bounds = [cores(), min(memory) / 1e9 / _HOST_GB_PER_WORKER]
    if machine.gpus and machine.gpus[0].memory_gb and not machine.simulated:
        bounds.append(machine.gpus[0].memory_gb / _GPU_GB_PER_WORKER)
    return max(1, int(min(bounds)))


def _numbers(name: str) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split() if word.isdigit()]
    return []


def environment(variant: Variant, machine: Machine, devices: Sequence[Gpu] | None, jobs: int) -> dict[str, str]:
    env = {"PYTHONHASHSEED": "0", **os.environ, **variant.env}
    if jobs > 1:
        env.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if _THREAD_VARIABLES[0] not in env:  # the others would override it
            env = dict.fromkeys(_THREAD_VARIABLES, str(max(1, cores() // jobs))) | env
    mixed = len({gpu.sm for gpu in machine.gpus}) > 1  # then we can only estimate CUDA's own order
    unconfined = "CUDA_VISIBLE_DEVICES" not in env and visibility.allocation(env)
    if devices is None and (mixed or unconfined):
        devices = machine.gpus
    if machine.simulated:
        env["CUDA_VISIBLE_DEVICES"] = ""
    elif devices is not None:
        env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.selector for gpu in devices)
        env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    return env


def arrange_rendezvous(env: dict[str, str], *, alone: bool) -> None:
    """A free port, and no rank from an outer job. Without its launcher, a process is a group of one."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    for name in _RANK_VARIABLES:
        env.pop(name, None)
    env.setdefault("MASTER_ADDR", "127.0.0.1")
    env |= {"MASTER_PORT": port, "PET_MASTER_PORT": port}  # torchrun reads the second
    env |= {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"} if alone else {}


def launch(launcher: Sequence[str], gpus: int, python: str, env: Mapping[str, str]) -> list[str]:
    port = env["MASTER_PORT"]
    words = [word.replace("{gpus}", str(max(gpus, 1))).replace("{port}", port) for word in launcher]
    beside = os.pathsep.join([os.path.dirname(python), env.get("PATH", os.defpath)])
    program = words[0] if "/" in words[0] else shutil.which(words[0], path=beside)
    if not program:
        raise IncompleteError(f"The launcher {words[0]} is not on PATH or beside {python}.")
    return [program, *words[1:]]
