"""Real parts that a machine may lack. A test that needs one is left out, and in CI it fails."""

import os
import shutil
import subprocess
from collections import Counter
from typing import NamedTuple

import pytest


class Part(NamedTuple):
    name: str
    remedy: str


ROOT = Part("the right to make a network namespace", "run as root, and in a container with CAP_SYS_ADMIN")
JUNIT_SCHEMA = Part("the JUnit schema", "make test fetches it")
_SLURM = Part("Slurm", "apt install munge slurm-client slurmctld slurmd")
_UTIL_LINUX = Part("util-linux", "apt install util-linux")

# Each program's part, and harmless arguments with which a working one exits 0.
PROGRAMS = {
    "actionlint": (Part("actionlint", "micromamba install -c conda-forge actionlint"), ["--version"]),
    "cc": (Part("a C compiler", "apt install build-essential"), ["--version"]),
    "chromium": (Part("Chromium", "apt install chromium"), ["--version"]),
    "git": (Part("git", "apt install git"), ["--version"]),
    "ip": (Part("iproute2", "apt install iproute2"), ["-V"]),
    # Other MPIs refuse this option.
    "mpirun": (Part("Open MPI", "apt install openmpi-bin"), ["--allow-run-as-root", "--version"]),
    **dict.fromkeys(("munged", "mungekey", "sbatch", "slurmctld", "slurmd"), (_SLURM, ["-V"])),
    **dict.fromkeys(("nsenter", "prlimit", "taskset", "unshare"), (_UTIL_LINUX, ["--version"])),
    **{
        f"python{version}": (
            Part(f"Python {version}", f"put a python{version} that can make a venv on the PATH"),
            ["-c", "import ensurepip"],
        )
        for version in ("3.10", "3.14")
    },
}


def need(available, part):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{part.name} is missing: {part.remedy}")


def need_programs(*names, env=None):
    """Their paths. Being on the PATH is not enough: pyenv leaves a shim there for a Python that is not active."""
    paths = [shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") for name in names]
    for name, path in zip(names, paths, strict=True):
        part, arguments = PROGRAMS[name]
        need(path and _runs([path, *arguments], os.environ | (env or {})), part)
    return paths


def _runs(command, env):
    try:
        return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:  # such as a script whose interpreter is gone
        return False


def left_out(skipped):
    """One line for each reason among the reports of skipped tests."""
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    return [f"{count:>3} {'test: ' if count == 1 else 'tests:'} {reason}" for reason, count in reasons.most_common()]
