"""A map, as it is saved: JSON, compressed. Within a format, fields may be added but never removed or redefined."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from gpurun.base import documents, files, limits, masking
from gpurun.base.errors import InputError
from gpurun.changes.graph import Node
from gpurun.changes.namespaces import Name
from gpurun.changes.outline import FileOutline
from gpurun.hardware.machine import Machine

FORMAT = 1
UNSETTLED = -1  # in place of a set, for a case that neither passed nor skipped


class MappedVariant(msgspec.Struct, gc=False):
    settings: str  # a checksum of what its processes are started with
    matrix: str  # and one of its suite's tables
    fixtures: dict[str, str] = {}  # by test function
    cases: dict[str, tuple[int, float]] = {}  # each with the position of its set, and its seconds


class Recording(msgspec.Struct):
    """Of one suite on one machine. A file is given from the suite's root, or from `site-packages`."""

    machine: Machine
    installed: dict[str, str]
    configuration: tuple[str, str]  # pytest's file, and a checksum
    variants: list[MappedVariant]
    nodes: list[Node]
    sets: list[bytes]  # each has a bit for each node, from the lowest
    beneath: dict[int, list[int]]  # by the nodes' positions
    compiled: list[Name]
    sources: dict[str, str]  # Python files, with checksums
    modules: list[Name]  # by name and file
    collected: list[str]  # the sources that collection imported
    importable: dict[str, tuple[str, list[str]]]  # folders, each with its package and the modules in it
    files: dict[str, str]
    probes: dict[str, str]
    variables: dict[str, str]
    has_all_variables: bool

    def nodes_of(self, position: int) -> Iterator[Node]:
        bits = f"{int.from_bytes(self.sets[position], 'little'):b}"
        return (node for node, bit in zip(self.nodes, reversed(bits), strict=False) if bit == "1")

    def led_to(self) -> dict[Node, list[Node]]:
        return {self.nodes[cause]: [self.nodes[one] for one in events] for cause, events in self.beneath.items()}


class Map(msgspec.Struct):
    format: int
    recordings: list[Recording]
    outlines: dict[str, FileOutline]  # by the checksum of their source


def bits(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


def together(maps: Iterable[Map]) -> Map:
    whole = Map(FORMAT, [], {})
    for one in maps:
        whole.recordings += one.recordings
        whole.outlines |= one.outlines
    return whole


def load(path: Path) -> Map:
    loaded = documents.load(path, Map, kind="map", newest=FORMAT, limit=limits.REPORT_BYTES)
    for one in loaded.recordings:
        nodes = {number for cause, events in one.beneath.items() for number in (cause, *events)}
        sets = {position for variant in one.variants for position, _ in variant.cases.values()} - {UNSETTLED}
        has_all = nodes <= set(range(len(one.nodes))) and sets <= set(range(len(one.sets)))
        if not has_all or not loaded.outlines.keys() >= set(one.sources.values()):
            raise InputError(f"{path}: the map refers to a part that it lacks. Save it again.")
    return loaded


def save(target: str, whole: Map) -> None:
    data = masking.in_json(msgspec.json.encode(whole))
    files.write(target, data if target.endswith(".gz") else gzip.compress(data, compresslevel=6, mtime=0))
