"""CUDA_VISIBLE_DEVICES as CUDA reads it. NVML itself ignores the variable."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpurun.hardware.machine import Gpu


@dataclass(frozen=True)
class Card:
    """A physical GPU. In MIG mode it has `instances`, and CUDA can use only those."""

    gpu: Gpu
    instances: tuple[Gpu, ...] | None = None


def visible(cards: Sequence[Card], environ: Mapping[str, str]) -> list[Gpu]:
    if environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        # CUDA puts the fastest first, by a heuristic that it does not publish.
        cards = sorted(cards, key=lambda card: -card.gpu.sm)
    setting = environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None and (given := allocation(environ)) and len(given) < len(cards):
        # No cgroup hides the node's other GPUs. Where one does, ours are all that NVML lists.
        cards = [card for card in cards if str(card.gpu.index) in given]
    named = list(cards) if setting is None else _named(setting, cards)
    if any(card.instances for card in named):
        # A process gets one MIG instance, and then no other device.
        return next([card.instances[0]] for card in named if card.instances)
    return [card.gpu for card in named if card.instances is None]


def allocation(environ: Mapping[str, str]) -> list[str]:
    """The node's numbers of the GPUs that Slurm gave this job."""
    return re.findall(r"\d+", environ.get("SLURM_STEP_GPUS") or environ.get("SLURM_JOB_GPUS") or "")


def _named(setting: str, cards: Sequence[Card]) -> list[Card]:
    named: list[Card] = []
    for entry in setting.split(","):
        card = _find(entry.strip(), cards)
        if card is None:
            break
        if card in named:
            return []
        named.append(card)
    return named


def _find(entry: str, cards: Sequence[Card]) -> Card | None:
    if ordinal := re.match(r"\+?0*([0-9]{1,9})", entry):
        return cards[int(ordinal[1])] if int(ordinal[1]) < len(cards) else None
    if not entry.startswith(("GPU-", "MIG-")) or len(entry) == len("GPU-"):
        return None
    instances = [Card(card.gpu, (one,)) for card in cards for one in card.instances or ()]
    choices = [(card.gpu, card) for card in cards] + [(c.instances[0], c) for c in instances if c.instances]
    matches = [card for gpu, card in choices if (gpu.uuid or "").lower().startswith(entry.lower())]
    return matches[0] if len(matches) == 1 else None
