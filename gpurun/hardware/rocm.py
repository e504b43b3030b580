"""The GPU query on a ROCm machine, as the tests' HIP will see it."""

import ctypes
import glob
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from gpurun.base.errors import IncompleteError
from gpurun.hardware import visibility
from gpurun.hardware.machine import Gpu, Machine, Survey

DRIVER = "/dev/kfd"
OF_THE_RUNTIME = "ROCR_VISIBLE_DEVICES"  # which the runtime applies itself
OF_HIP = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")  # the first that is not empty counts what is left
_LIBRARY = "libhsa-runtime64.so"
_SCRIPT = Path(__file__).with_name("hsa_runtime.py")
_SECONDS = 120
_IDLE_SHARE = 0.03  # the driver never offers all of the memory


class _Agent(msgspec.Struct):
    gfx: str
    name: str
    uuid: str
    memory: int
    free: int | None


def survey() -> Survey:
    library, has_driver = _find_library(), os.path.exists(DRIVER)
    agents = _ask_the_runtime(library) if library else []
    numbers = os.environ.get(OF_THE_RUNTIME, "").replace(" ", "").split(",")
    listed = [_gpu(agent, position, numbers) for position, agent in enumerate(agents)]
    gpus, notes = named(listed, os.environ), []
    if listed and not gpus:
        notes.append(f"ROCm has GPUs, and {' or '.join(filter(os.getenv, OF_HIP))} names none of them.")
        notes += [f"It counts from 0 among those that {OF_THE_RUNTIME} leaves."] * (OF_THE_RUNTIME in os.environ)
    elif has_driver and not library:
        notes.append(f"AMD's driver is here, and {_LIBRARY} is not. To use its GPUs, set ROCM_PATH to ROCm's folder.")
    elif has_driver and not os.access(DRIVER, os.R_OK | os.W_OK):
        notes.append(f"AMD's GPUs are left out, since this user has no permission for {DRIVER}.")
    used = (
        (gpu, one.memory - one.free, one.memory)
        for gpu, one in zip(listed, agents, strict=True)
        if one.free is not None
    )
    taken = {gpu: round(size / 1e9, 1) for gpu, size, of in used if gpu in gpus and size > max(1e9, _IDLE_SHARE * of)}
    return Survey(Machine.of(*gpus), taken, notes)


def named(gpus: Sequence[Gpu], environ: Mapping[str, str]) -> list[Gpu]:
    """HIP's list ends at the first entry that is not valid, and an entry that is repeated counts once."""
    if not (setting := next(filter(None, map(environ.get, OF_HIP)), None)):
        given = visibility.allocation(environ) if OF_THE_RUNTIME not in environ else []
        return [gpu for gpu in gpus if not 0 < len(given) < len(gpus) or str(gpu.index) in given]
    listed: list[Gpu] = []
    for entry in setting.split(","):
        fitting = (gpu for gpu in gpus if entry == gpu.selector or ("GPU-" in entry and entry in (gpu.uuid or "")))
        if not (gpu := next(fitting, None)):
            break
        listed += [] if gpu in listed else [gpu]
    return listed


def _gpu(agent: _Agent, position: int, numbers: Sequence[str]) -> Gpu:
    index = int(numbers[position]) if numbers[position:] and numbers[position].isdecimal() else position
    known_as, memory = None if index == position else str(position), round(agent.memory / 1e9, 1) or None
    return Gpu(index, agent.uuid, agent.name or agent.gfx, 0, memory, known_as=known_as, gfx=agent.gfx)


def _find_library() -> str | None:
    """That of ROCm's own folder, or of ROCm's or torch's wheels, or else the system's."""
    prefixes = filter(None, [os.getenv("VIRTUAL_ENV"), os.getenv("CONDA_PREFIX"), sys.prefix])
    wheels = (f"{one}/lib/python*/*-packages/{name}" for one in prefixes for name in ("_rocm_sdk_core", "torch"))
    for folder in (os.getenv("ROCM_PATH") or "/opt/rocm", *wheels):
        if found := sorted(glob.glob(f"{folder}/lib/{_LIBRARY}*")):
            return found[0]
    try:
        ctypes.CDLL(f"{_LIBRARY}.1")
    except OSError:
        return None
    return f"{_LIBRARY}.1"


def _ask_the_runtime(library: str) -> list[_Agent]:
    try:
        command = [sys.executable, "-I", "-S", str(_SCRIPT), library]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS, check=True)
    except subprocess.SubprocessError as error:
        said = error.stderr.strip()[-300:] if isinstance(error, subprocess.CalledProcessError) else ""
        raise IncompleteError(f"The GPU query failed: {said or error}. Check that rocminfo works here.") from None
    return msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=list[_Agent])
