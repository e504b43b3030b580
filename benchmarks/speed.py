"""gpurun against pytest and xdist: `python benchmarks/speed.py WORK`."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import EMPTY_CASES, GPURUN, PYTEST, Command, compare

WORKLOADS = Path(__file__).resolve().parent / "workloads"
SKLEARN = [f"sklearn.{name}" for name in ("metrics", "preprocessing", "decomposition", "utils")]


def empty(folder: Path) -> dict[str, Command]:
    (folder / "test_empty.py").write_text(EMPTY_CASES.format(cases=10_000, skipping=30))
    (folder / "matrix.toml").write_text('tests = "test_empty.py"\nskip = [{ when = "b < 30" }]')
    return {
        "pytest": Command(PYTEST),
        "xdist -n2": Command([*PYTEST, "-n2"]),
        "gpurun -j1": Command([*GPURUN, "matrix.toml", "-j1"]),
        "gpurun -j2": Command([*GPURUN, "matrix.toml", "-j2"]),
    }


def start_up(folder: Path) -> dict[str, Command]:
    return {"python": Command([sys.executable, "-c", "pass"]), "gpurun --help": Command([*GPURUN, "--help"])}


def on_gpu(matrix: str, arguments: list[str], env: dict[str, str]) -> dict[str, Command]:
    tuned = {**env, "OMP_NUM_THREADS": "1"}
    return {
        "pytest": Command([*PYTEST, *arguments], env),
        "xdist -n8": Command([*PYTEST, "-n8", *arguments], tuned),
        "xdist -n12": Command([*PYTEST, "-n12", *arguments], tuned),
        "gpurun -j auto": Command([*GPURUN, str(WORKLOADS / matrix), "-j", "auto"]),
    }


def recording(folder: Path) -> dict[str, Command]:
    run = [*GPURUN, str(WORKLOADS / "kernels.toml"), "-j", "auto"]
    return {"unrecorded": Command(run), "gpurun --kernels": Command([*run, "--kernels"])}


def probes(folder: Path) -> dict[str, Command]:
    """All that gpurun adds to real tests on a CPU, of which the probes are a part."""
    (folder / "matrix.toml").write_text(f"tests = {SKLEARN}\npytest_args = ['--pyargs']\nallow = [{{}}]")
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return {
        "pytest": Command([*PYTEST, "--pyargs", *SKLEARN], threads),
        "gpurun -j1": Command([*GPURUN, "matrix.toml", "-j1"], threads),
    }


WORK = {
    "empty": empty,
    "help": start_up,
    "kernels": lambda _: on_gpu("kernels.toml", [str(WORKLOADS / "kernels")], {}),
    "probes": probes,
    "recording": recording,
    "sklearn": lambda _: on_gpu("sklearn.toml", ["--pyargs", *SKLEARN, "-k", "array_api"], {"SCIPY_ARRAY_API": "1"}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=WORK)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", action="append", default=[], metavar="NAME", help="leave out a command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        commands = WORK[options.work](Path(scratch))
        compare({k: v for k, v in commands.items() if k not in options.without}, Path(scratch), options.rounds)
