"""nvidia-smi's answers for a profile. It is also run as a program, and so imports nothing of gpurun's."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

PROGRAMS = ("nvidia-smi",)
_UNITS = {"memory.total": "MiB", "memory.free": "MiB", "memory.used": "MiB"}
_ALIASES = {"gpu_name": "name", "gpu_uuid": "uuid", "compute_capability": "compute_cap"}


def answer(program: str, arguments: Sequence[str], gpus: list[dict[str, Any]]) -> tuple[str, list[str]] | None:
    """What it prints, and which of the GPUs' fields that shows. None for what only the real program knows."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-i", "--id")
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="")
    try:
        asked, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        return None
    gpus = [gpu for gpu in gpus if not asked.id or {str(gpu["index"]), gpu["uuid"]} & {*asked.id.split(",")}]
    if others or not gpus:
        return None
    if not asked.query_gpu:
        versions = "NVIDIA-SMI {driver_version}  Driver Version: {driver_version}  CUDA Version: {cuda}"
        lines = [] if asked.list_gpus else [versions.format(**gpus[0])]
        return "\n".join([*lines, *("GPU {index}: {name} (UUID: {uuid})".format(**gpu) for gpu in gpus)]), []
    fields = [_ALIASES.get(name.strip(), name.strip()) for name in asked.query_gpu.split(",")]
    if not all(name in gpus[0] for name in fields):
        return None
    heading = ", ".join(f"{name} [{_UNITS[name]}]" if name in _UNITS else name for name in fields)
    units = {} if "nounits" in asked.format else _UNITS
    rows = [", ".join(f"{gpu[name]} {units.get(name, '')}".strip() for name in fields) for gpu in gpus]
    return "\n".join(rows if "noheader" in asked.format else [heading, *rows]), fields


if __name__ == "__main__":
    with open(f"{os.path.dirname(sys.argv[1])}/gpus.json") as file:
        answered = answer(PROGRAMS[0], sys.argv[2:], json.load(file))
    print(answered[0]) if answered else sys.exit("This query is not simulated.")
