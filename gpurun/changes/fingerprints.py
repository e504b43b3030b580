"""Checksums of files and variables, by which a later run tells what has changed."""

import contextlib
import hashlib
import mmap
import os
import re
import stat
from collections.abc import Collection
from pathlib import Path

from gpurun.changes import words

# They say which job or terminal this is. A job that was preempted resumes with others.
_OF_THE_JOB = re.compile(r"(SLURMD?|SBATCH|SUBMITIT|SSH|TMUX|XDG_SESSION|GITHUB|RUNNER|CI_JOB)_.*")
OF_THE_PLACE = re.compile(
    r"GPURUN_.*|PYTEST_CURRENT_TEST|(CUDA|NVIDIA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|HOST(NAME)?|TMPDIR|TERM"
    r"|COLUMNS|LINES|SHLVL|(OLD)?PWD|_"
)
# Native code and Python itself read these, out of the worker's sight.
READ_BY_ALL = re.compile(
    r"(CUDA|CUBLAS|CUDNN|NCCL|NVIDIA|NVTE|PYTORCH|TORCH|TRITON|XLA|LD|OMP|MKL|HIP|HSA|ROCM|ROCBLAS|MIOPEN)_.*"
    r"|PYTHON(PATH|HASHSEED|OPTIMIZE|WARNINGS)|PYTEST_ADDOPTS"
)


def of_bytes(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def of_variable(name: str, checkout: str = "") -> str:
    """Too short to give a secret away. A path in the checkout stays the same when that moves."""
    value = os.environ.get(name)
    return "" if value is None else of_bytes(os.fsencode(value.replace(checkout, ".") if checkout else value))[:6]


def is_of_the_job(name: str) -> bool:
    return bool(_OF_THE_JOB.fullmatch(name) or OF_THE_PLACE.fullmatch(name))


def of_file(path: str, large: int = 2**30) -> str:
    """The size and the time stand for a large one."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return of_bytes(repr(_listing(path)).encode())
        if not stat.S_ISREG(status.st_mode):
            return "special"
        return of_bytes(Path(path).read_bytes()) if status.st_size < large else f"{status.st_size}-{status.st_mtime_ns}"
    except OSError:
        return "absent"


def of_presence(path: str) -> str:
    return "folder" if os.path.isdir(path) else "file" if os.path.exists(path) else "absent"


def changed_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0


def is_a_library(path: str) -> bool:
    return ".so" in Path(path).suffixes


def asks_for(path: str, variables: Collection[str]) -> list[str]:
    """Those of them that a library or a native source may ask for by `getenv`."""
    end = b"\0" if is_a_library(path) else b'"' if words.NATIVE_SOURCE.fullmatch(path) else None
    if variables and end:
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return [name for name in variables if data.find(os.fsencode(name) + end) >= 0]
    return []


def _listing(folder: str) -> list[str]:
    """Of installed packages, each one's list of its files, which changes when the same version is built again."""
    names = sorted(name for name in os.listdir(folder) if name != "__pycache__" and not name.startswith("."))
    if not folder.endswith("-packages"):
        return names
    return [name + of_file(os.path.join(folder, name, "RECORD")) for name in names if name.endswith("-info")]
