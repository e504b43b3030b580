"""Turns the events that workers have seen, which are by path and line, into the nodes of a graph."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpurun.base import masking
from gpurun.changes import fingerprints, outline, unread_files
from gpurun.changes.checkout import Checkout
from gpurun.changes.graph import EVERY_CASE, Graph, Node
from gpurun.changes.namespaces import Name, Namespaces
from gpurun.changes.outline import FileOutline, ReadFile
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.messages.evidence import Event, EventKind, Reached

NodeSet = frozenset[Node]


def read_ahead(collections: Mapping[Variant, Collected]) -> None:
    """A large library takes seconds to parse, and this process has little else to do while the cases run."""

    def read() -> None:
        for path in {path for one in collections.values() for _, path in one.facts.modules if path.endswith(".py")}:
            with contextlib.suppress(OSError):
                outline.read(Path(path).read_bytes())

    threading.Thread(target=read, daemon=True).start()


class EventsOfASuite:
    def __init__(self, here: Checkout, started: float) -> None:
        self._here, self._started = here, started
        self.readings: dict[str, tuple[str, ReadFile]] = {}  # by file, with its checksum
        self.modules: set[Name] = set(here.modules)
        self.beneath: dict[Node, set[Node]] = defaultdict(set)
        self.compiled: set[Name] = set()
        self.sets: dict[str, NodeSet] = {}  # by the workers' checksums
        self._translated: dict[Event, list[Node]] = {}

    def reading(self, key: str) -> ReadFile:
        if key not in self.readings and key.endswith(".py") and os.path.isfile(path := self._here.path(key)):
            source = Path(path).read_bytes()
            masking.declare_public([path])
            self.readings[key] = fingerprints.of_bytes(source), outline.read(source)
            if self.was_edited(path):  # so the lines that were recorded may be another version's
                self.readings[key] = "edited", ReadFile(FileOutline(is_unread=True))
        return self.readings[key][1] if key in self.readings else ReadFile()

    def was_edited(self, path: str) -> bool:
        return os.path.isfile(path) and fingerprints.changed_at(path) > self._started

    def add(self, reached: Reached) -> None:
        for digest, events in reached.sets.items():
            if digest not in self.sets:
                self.sets[digest] = frozenset(node for event in events for node in self._nodes(event))
        for cause, event in reached.beneath:
            for node in self._nodes(cause):
                self.beneath[node].update(self._nodes(event))

    def keep_what_outlasts(self) -> None:
        outlines = {file: [reading.outline] for file, (_, reading) in self.readings.items()}
        spaces = Namespaces(outlines, [one for one in self.modules if one[1] in outlines])
        graph = Graph(spaces, self.beneath, self.compiled, (), ())
        for cause in [cause for cause in self.beneath if not graph.has_use_for(cause)]:
            del self.beneath[cause]

    def may_read_any_variable(self) -> bool:
        symbols = (symbol for _, reading in self.readings.values() for symbol in reading.outline.symbols.values())
        return any("any variable" in uses.topics for symbol in symbols for uses in (*symbol.values, *symbol.bodies))

    def _nodes(self, event: Event) -> list[Node]:
        if event not in self._translated:
            self._translated[event] = list(self._translate(event))
        return self._translated[event]

    def _translate(self, event: Event) -> Iterator[Node]:
        kind, what, line = event
        name, path = what.split(" ", 1) if kind in ("name", "loaded") else ("", what)
        if kind in ("function", "statement", "caller", "compiled"):
            yield from self._at_line(kind, self._here.key(path), line)
        elif kind == "loaded":
            self.modules.update([(name, self._here.key(path))] if self.reading(self._here.key(path)).lines else [])
        elif kind == "name":
            yield "value", self._here.key(path), name
        elif kind in ("script", "file", "probe"):
            yield kind, self._here.key(path), ""
        elif kind == "child":
            yield "child", "", str(line)
        elif kind == "library":
            yield from (("file", self._here.key(path), ""), unread_files.NATIVE)
        elif kind in ("variable", "unseen", "module"):
            yield "import" if kind == "module" else kind, "", what
        else:
            yield EVERY_CASE if kind == "process" else unread_files.NATIVE

    def _at_line(self, kind: EventKind, key: str, line: int) -> Iterator[Node]:
        reading = self.reading(key)
        for name in reading.lines.get(line, ()):
            if kind == "compiled":
                self.compiled.add((key, name))
            else:
                yield "body" if kind == "function" else "making" if kind == "statement" else "calls", key, name
            if kind == "caller" and line in reading.lines_before_writing:
                yield "stores", key, name
        if kind == "function" and line not in reading.lines:
            yield "module", key, ""
