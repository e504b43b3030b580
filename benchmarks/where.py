"""`gpurun where` for four profiles against one collection. Run it in a library's checkout, with its tests' paths."""

import argparse
import sys
from pathlib import Path

from measure import GPURUN, Command, compare, run

FLEET = [word for name in ("8xA100", "8xH100", "8xB200", "8xsm_120") for word in ("--as", name)]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--python", default=sys.executable, help="the tests' interpreter")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # A file that does not import without a GPU makes pytest exit 2, and a finding makes gpurun exit 4.
    collect = Command([options.python, "-m", "pytest", "-q", "--collect-only", *options.paths], exits=(0, 2))
    where = Command([*GPURUN, "where", *options.paths, "--python", options.python, *FLEET], exits=(0, 4))
    run(collect, Path.cwd())  # writes the bytecode caches
    compare({"collection": collect, "gpurun where": where}, Path.cwd(), options.rounds)
