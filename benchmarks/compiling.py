"""`where --compile` on a library, from its checkout. With a GPU, a real run then shows how much it had foreseen."""

import argparse
import json
import tempfile
from pathlib import Path

from measure import GPURUN, PYTEST, Command, compare, run

FAULTS = ("does_not_compile", "does_not_fit", "would_fail")


def specialisations(cache: Path) -> set[str]:
    return {path.parent.name for path in cache.glob("*/*.cubin")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("--real", action="store_true", help="this machine has that GPU")
    parser.add_argument("--shard", default="1/1")
    options, tests = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        dry, real, here = Path(scratch, "dry"), Path(scratch, "real"), Path.cwd()
        selection = [*tests, "--shard", options.shard]
        words = [*GPURUN, "where", *selection, "--compile", "--as", options.profile, "--same-packages"]
        compiling = Command([*words, "--json", f"{dry}.json"], {"TRITON_CACHE_DIR": str(dry)}, exits=(0, 4))
        print(f"cold: {run(compiling, here).seconds:.0f} s")
        compare({"gpurun, warm": compiling, "collection": Command([*PYTEST, "--collect-only", *tests])}, here, rounds=1)
        report = json.loads(Path(f"{dry}.json").read_text())
        started = [case for case in report["cases"] if case["verdict"] == "ran"]
        print(f"followed to their end: {sum('cut_short' not in case for case in started)} of {len(started)}")
        if options.real:
            words = [*GPURUN, "audit", *selection, "-j", "auto", "--autotune", "first", "--challenge-limit", "1"]
            words += ["--challenge-budget", "0.001"]  # so that no trial of the passes begins
            run(Command([*words, "--json", f"{real}.json"], {"TRITON_CACHE_DIR": str(real)}, exits=(0, 1, 4)), here)
            cases = json.loads(Path(f"{real}.json").read_text())["cases"]
            passed = {case["id"] for case in cases if case["outcome"] == "passed"}
            faults = (finding for finding in report["findings"] if finding["kind"] in FAULTS)
            blamed = {report["cases"][position]["id"] for finding in faults for position in finding["cases"]}
            print(f"cases with a finding that pass: {len(blamed & passed)} of {len(blamed)}")
            print(f"predicted: {len(specialisations(real) & specialisations(dry))} of {len(specialisations(real))}")
