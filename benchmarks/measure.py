"""Times whole commands against each other. Only ratios from one run mean anything."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

GPURUN = [sys.executable, "-m", "gpurun"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
COMPILER_CACHES = ("TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
EMPTY_CASES = """
import pytest

@pytest.mark.parametrize("a", range({cases} // 100))
@pytest.mark.parametrize("b", range(100))
def test_empty(a, b):
    if b < {skipping}:
        pytest.skip("too small")
"""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    exits: Sequence[int] = (0,)


@dataclass(frozen=True)
class Run:
    seconds: float
    last_line: str


def run(command: Command, folder: Path) -> Run:
    """With cold compiler caches, and no durations from an earlier run."""
    with tempfile.TemporaryDirectory() as cold:
        caches = {name: os.path.join(cold, name) for name in (*COMPILER_CACHES, "GPURUN_STATE_DIR")}
        env = {**os.environ, **caches, **command.env}
        start = time.perf_counter()
        done = subprocess.run(command.words, cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode not in command.exits:
        sys.exit(f"{' '.join(command.words)} exited with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr}")
    return Run(seconds, done.stdout.strip().rpartition("\n")[2])


def compare(commands: Mapping[str, Command], folder: Path, rounds: int) -> None:
    """Prints each command's median time, and the median of gpurun's paired ratios to each other one."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            runs[name].append(run(command, folder))
            # At once, so that a benchmark that is stopped early still leaves its times.
            print(f"round {number}, {name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr)
    for name, its_runs in runs.items():
        print(f"{name:<18}{statistics.median(r.seconds for r in its_runs):8.2f} s   {its_runs[-1].last_line}")
    for ours in (name for name in runs if name.startswith("gpurun")):
        for theirs in (name for name in runs if not name.startswith("gpurun")):
            ratios = [a.seconds / b.seconds for a, b in zip(runs[ours], runs[theirs], strict=True)]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"  {ours} / {theirs}: {statistics.median(ratios):.2f} ({spread})")
    sys.stdout.flush()
