"""`--autotune first` against xdist, on the operator tests of Liger-Kernel. Run it in that library's checkout."""

import argparse
import os
import tempfile
from pathlib import Path

from measure import GPURUN, PYTEST, Command, compare, run

OPERATORS = (
    "dyt embedding fused_add_rms_norm geglu group_norm jsd kl_div layer_norm poly_norm qwen2vl_mrope relu_squared"
    " rms_norm rope softmax sparsemax swiglu tvd"
)
TESTS = [f"test/transformers/test_{name}.py" for name in OPERATORS.split()]
SELECTION = ["-k", "not dtensor"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--without", action="append", default=[], metavar="NAME", help="leave out a command")
    parser.add_argument("--ahead", metavar="PROFILE", help="also with a cache that `where --compile` has filled")
    parser.add_argument("--audit", action="store_true", help="compare an audit with one that makes no trial of passes")
    options = parser.parse_args()
    path = [os.path.abspath("src"), str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH", "")]
    env = {"PYTHONPATH": os.pathsep.join(path)}
    xdist, tuned = [*PYTEST, "-n12", *TESTS, *SELECTION], {**env, "OMP_NUM_THREADS": "1"}
    run(Command([*PYTEST, "--collect-only", *TESTS], env), Path.cwd())  # writes the bytecode caches
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as matrix, tempfile.TemporaryDirectory() as cache:
        print(f"root = {os.getcwd()!r}\ntests = {TESTS}\nallow = [{{}}]", file=matrix, flush=True)
        commands = {
            "gpurun": Command([*GPURUN, matrix.name, *SELECTION, "-j", "auto", "--autotune", "first"], env),
            "patched xdist": Command([*xdist, "-p", "first_config"], tuned),
            "patched worksteal": Command([*xdist, "-p", "first_config", "--dist", "worksteal"], tuned),
            "xdist": Command(xdist, tuned),
        }
        if options.audit:
            audit = [*GPURUN, "audit", *TESTS, *SELECTION, "-j", "auto", "--autotune", "first"]
            without = Command([*audit, "--challenge-budget", "0.001"], env, exits=(0, 4))
            commands = {"gpurun audit": Command(audit, env, exits=(0, 4)), "without the trials": without}
        elif options.ahead:
            warm = {"TRITON_CACHE_DIR": cache}
            run(
                Command([*GPURUN, "where", *TESTS, *SELECTION, "--compile", "--as", options.ahead], env | warm),
                Path.cwd(),
            )
            for name in ("gpurun", "patched worksteal"):
                commands[f"{name}, warm"] = Command(commands[name].words, {**commands[name].env, **warm})
        compare({k: v for k, v in commands.items() if k not in options.without}, Path.cwd(), options.rounds)
