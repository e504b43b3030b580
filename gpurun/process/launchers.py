"""What torchrun, mpirun and srun each need in order to start a group of ranks."""

import os
import re
import shutil
import socket
from collections.abc import Mapping, Sequence

from gpurun.base.errors import IncompleteError
from gpurun.hardware import rocm

_VISIBILITY = (*rocm.OF_HIP, rocm.OF_THE_RUNTIME)  # among which is NVIDIA's
_RANK_VARIABLES = ("RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
# Left to themselves, launches that run at once would be bound to the same cores, or wait for each other.
SIDE_BY_SIDE = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",  # Open MPI 5
    "SLURM_CPU_BIND": "none",
    "SLURM_OVERLAP": "1",
}


def tasks_needed(launcher: Sequence[str], gpus: int) -> int:
    """Of a Slurm job. mpirun and srun start no more ranks than it has tasks, and torchrun does not care."""
    if not any(map(_uses_slurms_tasks, launcher)):
        return 1
    fixed = re.search(r"(?:^| )(?:--?np?|--ntasks(?:-per-node)?)[ =]?(\d+)", " ".join(launcher))
    return int(fixed[1]) if fixed else gpus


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


def command(launcher: Sequence[str], gpus: int, python: str, env: Mapping[str, str]) -> list[str]:
    port = env["MASTER_PORT"]
    words = [word.replace("{gpus}", str(max(gpus, 1))).replace("{port}", port) for word in launcher]
    beside = os.pathsep.join([os.path.dirname(python), env.get("PATH", os.defpath)])
    program = words[0] if "/" in words[0] else shutil.which(words[0], path=beside)
    if not program:
        raise IncompleteError(f"The launcher {words[0]} is not on PATH or beside {python}.")
    visible = [f"{name}={env[name]}" for name in _VISIBILITY if name in env]
    if "SLURM_JOB_ID" in env and visible and _leaves_devices_to_slurm(words, beside):
        words += ["env", *visible]
    return [program, *words[1:]]


def _leaves_devices_to_slurm(words: Sequence[str], path: str) -> bool:
    """A step gets all of the job's GPUs, whatever the variable said. Options or a wrapper script may choose some."""
    chooses = (
        word.startswith(("--gpu", "--gres", "-G")) or "/" in word or shutil.which(word, path=path) for word in words[1:]
    )
    return _uses_slurms_tasks(words[0]) and not any(chooses)


def _uses_slurms_tasks(program: str) -> bool:
    return os.path.basename(program).startswith(("mpirun", "mpiexec", "srun"))
