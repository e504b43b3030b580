"""The answers of ROCm's tools for a profile. It is also run as each of them, and so imports nothing of gpurun's."""

import json
import os
import sys
from collections.abc import Sequence
from typing import Any

_LISTING_GFX_NAMES = ("rocm_agent_enumerator", "amdgpu-arch", "offload-arch")
PROGRAMS = ("rocminfo", "rocm-smi", "amd-smi", *_LISTING_GFX_NAMES)
_AGENT = """*******
Agent {agent}
*******
  Name:                    {gfx}
  Uuid:                    {uuid}
  Marketing Name:          {name}
  Vendor Name:             AMD
  Device Type:             GPU
  Wavefront Size:          {warp}({warp:#x})
  Compute Unit:            {units}
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--{gcn_name}"""
# For each option of rocm-smi, its labels with their fields.
_OF_ROCM_SMI = {
    "--showproductname": {"Card Series": "name", "GFX Version": "gfx"},
    "--showid": {"Device Name": "name"},
    "--showuniqueid": {"Unique ID": "uuid"},
    "--showmeminfo vram": {"VRAM Total Memory (B)": "bytes", "VRAM Total Used Memory (B)": "memory.used"},
}


def answer(program: str, arguments: Sequence[str], gpus: list[dict[str, Any]]) -> tuple[str, list[str]] | None:
    """What it prints, and which of the GPUs' fields that is asked for. None for what only the real program knows."""
    asked, as_json = " ".join(one for one in arguments if one != "--json"), "--json" in arguments
    if program == "rocminfo" and not arguments:
        return "\n".join(["ROCk module is loaded", *(_AGENT.format(agent=gpu["index"] + 2, **gpu) for gpu in gpus)]), []
    if program in _LISTING_GFX_NAMES and not arguments:
        return "\n".join(gpu["gfx"] for gpu in gpus), []
    if program == "rocm-smi" and (labels := _OF_ROCM_SMI.get("--showid" if asked in ("", "-i") else asked)):
        cards = {gpu["index"]: {label: str(gpu[field]) for label, field in labels.items()} for gpu in gpus}
        lines = (f"GPU[{n}]\t\t: {label}: {value}" for n, card in cards.items() for label, value in card.items())
        text = json.dumps({f"card{n}": card for n, card in cards.items()}) if as_json else "\n".join(lines)
        return text, list(labels.values()) if asked else []
    if program == "amd-smi" and asked in ("", "list", "static", "static --asic", "static -a"):
        return _of_amd_smi(gpus, as_json, is_static="static" in asked), ["name"] * ("static" in asked)
    return None


def _of_amd_smi(gpus: list[dict[str, Any]], as_json: bool, *, is_static: bool) -> str:
    def fields(gpu: dict[str, Any]) -> dict[str, str]:
        return (
            {"market_name": gpu["name"], "target_graphics_version": gpu["gfx"]} if is_static else {"uuid": gpu["uuid"]}
        )

    if as_json:
        return json.dumps(
            [{"gpu": gpu["index"], **({"asic": fields(gpu)} if is_static else fields(gpu))} for gpu in gpus]
        )
    start = "    ASIC:\n" * is_static
    lines = (
        start + "".join(f"        {name.upper()}: {value}\n" for name, value in fields(gpu).items()) for gpu in gpus
    )
    return "\n".join(f"GPU: {gpu['index']}\n{text}" for gpu, text in zip(gpus, lines, strict=True))


if __name__ == "__main__":
    with open(f"{os.path.dirname(sys.argv[1])}/gpus.json") as file:
        answered = answer(os.path.basename(sys.argv[1]), sys.argv[2:], json.load(file))
    print(answered[0]) if answered else sys.exit("This query is not simulated.")
