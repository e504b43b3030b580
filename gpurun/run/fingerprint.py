"""What a journal's results depend on, so that a run is resumed only while they still hold."""

import contextlib
import hashlib
import mmap
import os
import re
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from gpurun.attempts.reach import Difference
from gpurun.base import files
from gpurun.base.words import listed
from gpurun.hardware.machine import Machine
from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.files import project_files
from gpurun.worker.messages.evidence import Inputs

STATE_FORMAT = 4
# They say which job or terminal this is. A job that was preempted resumes with others.
_OF_THE_JOB = re.compile(
    r"(SLURMD?|SBATCH|SUBMITIT|SSH|TMUX|XDG_SESSION|GITHUB|RUNNER|CI_JOB|GPURUN)_.*|PYTEST_CURRENT_TEST"
    r"|(CUDA|NVIDIA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|HOST(NAME)?|TMPDIR|TERM|COLUMNS|LINES|SHLVL|(OLD)?PWD|_"
)
# Native code and Python itself read these, out of the worker's sight.
_READ_BY_ALL = re.compile(
    r"(CUDA|CUBLAS|CUDNN|NCCL|NVIDIA|NVTE|PYTORCH|TORCH|TRITON|XLA|LD|OMP|MKL)_.*"
    r"|PYTHON(PATH|HASHSEED|OPTIMIZE|WARNINGS)|PYTEST_ADDOPTS"
)
_LARGE = 2**22  # a checkpoint or a library can be a gigabyte, so its size and time stand for it


class Fingerprint(msgspec.Struct):
    format: int  # of the state folder
    machine: str
    arguments: str
    suites: dict[str, str]
    sources: dict[str, str]
    variables: dict[str, str]
    started: float

    @classmethod
    def of(cls, machine: Machine, arguments: list[str], collections: Mapping[Variant, Collected]) -> "Fingerprint":
        suites = {variant.suite for variant in collections}
        sources = {path for collected in collections.values() for path in collected.facts.sources}
        return cls(
            STATE_FORMAT,
            machine.title,  # not the UUIDs: a preempted job resumes on another node
            _digest(repr(arguments).encode()),
            {suite.name: _digest_of_suite(suite) for suite in suites},
            {files.displayed(path): _digest_of_file(path) for path in sorted(sources)},
            # Too short to give a secret away.
            {
                name: _digest(os.fsencode(one))[:6]
                for name, one in os.environ.items()
                if not _OF_THE_JOB.fullmatch(name)
            },
            time.time(),
        )

    def refusal(self, old: "Fingerprint", difference: Difference) -> str | None:
        """Why this is another run altogether."""
        if self.machine != old.machine:
            return f"the GPU has changed, from {old.machine} to {self.machine}"
        if self.arguments != old.arguments:
            return "the interpreter or the arguments for pytest have changed"
        if changed := [name for name, digest in self.suites.items() if old.suites.get(name, digest) != digest]:
            return f"the matrix of {listed(changed)} has changed, or an option that overrides it"
        if old.suites and self.suites.keys().isdisjoint(old.suites):
            return f"it was of another matrix, with {listed(old.suites)}"
        changed = [path for path, digest in old.sources.items() if _digest_of_file(path) != digest]
        changed += sorted(self.sources.keys() - old.sources.keys()) if self.suites == old.suites else []
        changed += [files.displayed(path) for path in difference.paths if path.endswith(".py")]
        return f"the tests or what they import have changed: {listed(dict.fromkeys(changed))}" if changed else None

    def difference(self, old: "Fingerprint", read: Mapping[str, str], roots: Iterable[Path]) -> Difference:
        """`read` has the digests that the old run took of all that it read."""
        variables = frozenset(name for name, _ in self.variables.items() ^ old.variables.items())
        paths = (path for path, digest in read.items() if digest != _digest_of_file(path) or _names(path, variables))
        others = (path for root in roots for path in project_files.under(str(root), ("",)))
        return Difference(frozenset(paths), variables, any(_changed_at(path) > old.started for path in others))


def read_by_all(collections: Iterable[Collected], difference: Difference) -> list[str]:
    """The part of a difference that no case escapes."""
    read = [changed for collected in collections for changed in difference.among(collected.facts.inputs)]
    return list(dict.fromkeys([*read, *filter(_READ_BY_ALL.fullmatch, sorted(difference.variables))]))


def digests(read: Inputs, known: Mapping[str, str]) -> dict[str, str]:
    return {path: _digest_of_file(path) for path in (*read.files, *read.libraries) if path not in known}


def _names(library: str, variables: frozenset[str]) -> bool:
    """Whether it is a library that may ask for one of these by `getenv`."""
    if not variables or not _is_a_library(library):
        return False
    with contextlib.suppress(OSError, ValueError), open(library, "rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return any(data.find(os.fsencode(name) + b"\0") >= 0 for name in variables)
    return False


def _is_a_library(path: str) -> bool:
    return ".so" in Path(path).suffixes


def _changed_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0


def _digest_of_suite(suite: Suite) -> str:
    said = (suite.digest, suite.env, suite.pytest_args, suite.tests, suite.python)
    return _digest(repr((said, suite.autotune_option, suite.sanitize)).encode())


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _digest_of_file(path: str) -> str:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return _digest(repr(_listing(path)).encode())
        if not stat.S_ISREG(status.st_mode):
            return "special"
        is_small = status.st_size < _LARGE and not _is_a_library(path)
        return _digest(Path(path).read_bytes()) if is_small else f"{status.st_size}-{status.st_mtime_ns}"
    except OSError:
        return "absent"


def _listing(folder: str) -> list[str]:
    """Of installed packages, each one's list of its files, which changes when the same version is built again."""
    names = sorted(name for name in os.listdir(folder) if name != "__pycache__" and not name.startswith("."))
    if not folder.endswith("-packages"):
        return names
    return [name + _digest_of_file(os.path.join(folder, name, "RECORD")) for name in names if name.endswith("-info")]
