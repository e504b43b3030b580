"""What has changed since a recording, and which of its nodes that affects."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from gpurun.attempts import reach
from gpurun.base.words import listed
from gpurun.changes import fingerprints, maps, outline
from gpurun.changes.checkout import Checkout
from gpurun.changes.graph import EVERY_CASE, Graph, Node, is_of_tests, widened
from gpurun.changes.maps import Recording
from gpurun.changes.namespaces import Namespaces
from gpurun.changes.outline import EXPORTS, UNNAMED, FileOutline, Symbol
from gpurun.hardware.machine import Machine

_NO_SYMBOL = Symbol(0)


def of_the_machine(recording: Recording, machine: Machine) -> str | None:
    then = recording.machine
    if then.title != machine.title:
        return f"the map is of another machine, {then.title}"
    return f"the driver has changed, from {then.driver}" if then.driver != machine.driver else None


class ChangesSince:
    """If it is not exact, the recording is of another machine, where the code may have taken other branches."""

    def __init__(
        self, recording: Recording, outlines: Mapping[str, FileOutline], here: Checkout, machine: Machine
    ) -> None:
        self.recording, self._here = recording, here
        self.is_exact = of_the_machine(recording, machine) is None
        self._follows_branches = recording.machine.architecture == machine.architecture
        self._outlines = {key: [outlines[digest]] for key, digest in recording.sources.items()}
        self._modules = {*recording.modules, *(one for one in here.modules if one[1] in here.collected)}
        self._changed: dict[Node, str] = {}
        self.for_all = self._of_the_surroundings()
        self.changed_files: set[str] = set()
        self._causes: dict[int, str] = {}  # by the position of a node
        if not self.for_all:
            self._compare_sources()
            self._compare_inputs()
            self._spread()
        self._bits = maps.bits(self._causes)
        self.cause = functools.cache(self._cause)

    def _cause(self, position: int) -> str | None:
        """For the cases that have this set."""
        if self.for_all or not (hit := int.from_bytes(self.recording.sets[position], "little") & self._bits):
            return self.for_all
        return self._causes[(hit & -hit).bit_length() - 1]

    def _of_the_surroundings(self) -> str | None:
        then, now = self.recording, self._here
        if self.is_exact and (packages := sorted({name for name, _ in then.installed.items() ^ now.installed.items()})):
            return f"what is installed has changed: {listed(packages, 3)}"
        if then.configuration[1] != (configuration := now.configuration())[1]:
            return f"pytest's settings have changed, in {configuration[0] or then.configuration[0]}"
        return None

    def _compare_sources(self) -> None:
        then, here = self.recording, self._here
        # What collection no longer imports no longer has its effects. Paths that were given may leave out test files.
        dropped = set(then.collected) - here.collected if self.is_exact else set()
        dropped = {key for key in dropped if here.suite.digest or not is_of_tests(key)}
        for key in sorted(then.sources.keys() | here.collected):
            is_there = key not in dropped and os.path.isfile(path := here.path(key))
            source = Path(path).read_bytes() if is_there else None
            if source is None or fingerprints.of_bytes(source) != then.sources.get(key):
                self._compare(key, None if source is None else outline.read(source).outline)
        for folder, (package, names) in then.importable.items():
            for name, key in here.modules_in(folder).items():
                if name not in names:
                    self._modules.add((f"{package}.{name}" if package else name, key))
                    self._outlines.setdefault(key, [FileOutline()])
                    for node in (("module", key, ""), ("new names", f"{folder}/__init__.py", "")):
                        self._changed.setdefault(node, f"{key} is new")

    def _compare(self, key: str, now: FileOutline | None) -> None:
        is_new = key not in self._outlines
        then = self._outlines.setdefault(key, [FileOutline() if self.is_exact else now or FileOutline()])[0]
        self._outlines[key].append(after := now or FileOutline())
        self.changed_files.add(key)
        if now is None or (is_new and self.is_exact) or then.is_unread or after.is_unread:
            how = "is gone, or no longer imported" if now is None else "is new" if is_new else "has changed"
            self._changed["module", key, ""] = f"{key} {how}"
        if then.docstrings != after.docstrings:
            self._changed["docstrings", key, ""] = f"a docstring in {key} has changed"
        for name in then.symbols.keys() | after.symbols.keys():
            old, new = then.symbols.get(name, _NO_SYMBOL), after.symbols.get(name, _NO_SYMBOL)
            said = self._changed.get(("module", key, "")) or _described(key, name, old, new)
            if [one.digest for one in old.values] != [one.digest for one in new.values]:
                self._changed["binding", key, name] = said
            if [one.digest for one in old.bodies] != [one.digest for one in new.bodies]:
                self._changed["body", key, name] = said
            if old is _NO_SYMBOL or new is _NO_SYMBOL:
                self._changed["new names", key, ""] = said

    def _compare_inputs(self) -> None:
        then, here = self.recording, self._here
        for key, digest in then.files.items():
            # Another machine has its own libraries, and its own files outside the checkout.
            is_comparable = self.is_exact or not (os.path.isabs(key) or fingerprints.is_a_library(key))
            if is_comparable and fingerprints.of_file(here.path(key)) != digest:
                self._changed["file", key, ""] = f"{key} has changed"
        for key, presence in then.probes.items() if self.is_exact else ():
            if fingerprints.of_presence(here.path(key)) != presence:
                self._changed["probe", key, ""] = f"{key} is {'new' if presence == 'absent' else 'gone'}"
        if self.is_exact:
            self._compare_variables()

    def _compare_variables(self) -> None:
        then, here = self.recording, self._here
        for_all = {name for kind, _, name in then.led_to().get(EVERY_CASE, ()) if kind == "variable"}
        by_name = {name for kind, _, name in then.nodes if kind == "variable"} - for_all
        names = {
            *then.variables,
            *(n for n in os.environ if then.has_all_variables or fingerprints.READ_BY_ALL.fullmatch(n)),
        }
        names = {name for name in names if name in by_name or not fingerprints.is_of_the_job(name)}
        names = {name for name in names - here.suite.env.keys() if not fingerprints.OF_THE_PLACE.fullmatch(name)}
        changed = sorted(name for name in names if here.variable(name) != then.variables.get(name, ""))
        for name in changed:
            said = self._changed["variable", "", name] = f"the variable {name} has changed"
            self._changed.setdefault(("topic", "", "any variable"), said)
            if fingerprints.READ_BY_ALL.fullmatch(name) and not name.endswith("_CACHE_DIR"):
                self._changed.setdefault(EVERY_CASE, said)
        for key in then.files:
            for name in fingerprints.asks_for(here.path(key), changed):
                self._changed.setdefault(("file", key, ""), f"the variable {name} has changed, and {key} names it")

    def _spread(self) -> None:
        then = self.recording
        if not self._changed:
            return
        has_run = {(file, name) for kind, file, name in then.nodes if kind in ("body", "all")}
        spaces = Namespaces(self._outlines, self._modules)
        graph = Graph(spaces, then.led_to(), then.compiled, has_run, self._here.collected)
        nodes = then.nodes if self._follows_branches else [widened(node, "all") for node in then.nodes]
        in_sets = functools.reduce(int.__or__, (int.from_bytes(one, "little") for one in then.sets), 0)
        wanted = {position: node for position, node in enumerate(nodes) if in_sets >> position & 1}
        causes = reach.affected([EVERY_CASE, *wanted.values()], graph.needs, self._said)
        if EVERY_CASE in causes:
            self.for_all = f"{self._said(causes[EVERY_CASE])}, and any case may depend on it"
        self._causes = {at: self._said(causes[node]) or "" for at, node in wanted.items() if node in causes}

    def _said(self, node: Node) -> str | None:
        if node[0] == "unseen":
            return f"{next(iter(self._changed.values()))}, and {node[2]}"
        return self._changed.get(node)


def _described(file: str, name: str, old: Symbol, new: Symbol) -> str:
    what = "a statement" if name.startswith((UNNAMED, "/")) else "__all__" if name.startswith(EXPORTS) else name
    if new is _NO_SYMBOL:
        return f"{what} is gone from {file}"
    return f"{what} {'is new' if old is _NO_SYMBOL else 'has changed'} at {file}:{new.line}"
