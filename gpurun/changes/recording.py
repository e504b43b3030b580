"""Makes the map of a run."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gpurun.attempts.attempt import Attempt, own
from gpurun.attempts.observations import Observations
from gpurun.base import masking
from gpurun.changes import checkout, fingerprints, maps, outline, unread_files
from gpurun.changes.checkout import Checkout
from gpurun.changes.graph import EVERY_CASE, Graph, Node, widened
from gpurun.changes.maps import Map, MappedVariant, Recording
from gpurun.changes.namespaces import Name, Namespaces
from gpurun.changes.outline import Outline, Reading
from gpurun.changes.selecting import LeftOut
from gpurun.changes.uses import Uses
from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Collected, Variant
from gpurun.trials import compiling
from gpurun.worker.messages.evidence import Event, EventKind, Inputs, Reached, Simulated
from gpurun.worker.messages.results import FAILURES, Followed

NodeSet = frozenset[Node]


def read_ahead(collections: Mapping[Variant, Collected]) -> None:
    """A large library takes seconds to parse, and this process has little else to do while the cases run."""

    def read() -> None:
        for path in {path for one in collections.values() for _, path in one.facts.modules if path.endswith(".py")}:
            with contextlib.suppress(OSError):
                outline.read(Path(path).read_bytes())

    threading.Thread(target=read, daemon=True).start()


def map_of(runs: Iterable[Observations], left_out: Mapping[tuple[str, str], LeftOut], outputs: Collection[str]) -> Map:
    """What was `left_out`, by machine and id, keeps its record. The `outputs` are gpurun's own."""
    whole = Map(maps.FORMAT, [], {})
    for seen in runs:
        unselected = filter(None, (left_out.get((seen.plan.machine.title, id)) for id in seen.plan.unselected))
        carried = [one for one in unselected if one.is_exact]
        for here in checkout.by_suite(seen.collections):
            recorder = _MapMaker(seen, here)
            whole.recordings.append(
                recorder.make([one for one in carried if one.case.variant in here.collections], outputs)
            )
            whole.outlines |= {digest: reading.outline for digest, reading in recorder.readings.values()}
    return whole


class _MapMaker:
    def __init__(self, seen: Observations, here: Checkout) -> None:
        self._seen, self._here, self._started = seen, here, time.time() - seen.duration
        self.readings: dict[str, tuple[str, Reading]] = {}  # by file, with its checksum
        self._modules: set[Name] = set(here.modules)
        self._beneath: dict[Node, set[Node]] = defaultdict(set)
        self._compiled: set[Name] = set()
        self._translated: dict[Event, list[Node]] = {}
        self._sets: dict[str, NodeSet] = {}
        self._variants = {
            variant: MappedVariant(here.settings(variant, seen.asked.selection), here.suite.tables_digest)
            for variant in here.collections
        }
        self._positions: dict[NodeSet, int] = {}

    def make(self, carried: Sequence[LeftOut], outputs: Collection[str]) -> Recording:
        seen, here = self._seen, self._here
        cases = [case for case in seen.plan.cases if case.variant in self._variants and not case.added_by]
        results = [one.result for case in cases for one in seen.attempts.get(case.id, ()) if one.result]
        at_import = [collected.facts for collected in here.collections.values()]
        for reached in filter(
            None, [*(one.at_import for one in at_import), *(r.evidence.find(Reached) for r in results)]
        ):
            self._add_events(reached)
        for case in cases:
            duration = (result := seen.result(case.id)) and result.duration
            dry = compiling.result(attempts := seen.attempts.get(case.id, ()))
            self._add_case(case, self._nodes_of(case, attempts), dry.duration if dry else duration or 0)
        self._carry(carried)
        for _, key in list(self._modules):
            self._beneath[EVERY_CASE].update([] if key.endswith(".py") else [("file", key, "")])
            self._reading(key)
        self._add_libraries([*(one.inputs for one in at_import), *(r.evidence.find(Inputs) for r in results)])
        self._keep_what_outlasts()
        texts = {(file, name): its for file, (_, one) in self.readings.items() for name, its in one.texts.items()}
        unread_files.add(self._beneath, self._known(), texts, here, lambda path: self._is_an_input(path, outputs))
        return self._recording()

    def _reading(self, key: str) -> Reading:
        if key not in self.readings and key.endswith(".py") and os.path.isfile(path := self._here.path(key)):
            source = Path(path).read_bytes()
            masking.declare_public([path])
            self.readings[key] = fingerprints.of_bytes(source), outline.read(source)
            if self._was_edited(path):  # so the lines that were recorded may be another version's
                self.readings[key] = "edited", Reading(Outline(is_unread=True))
        return self.readings[key][1] if key in self.readings else Reading()

    def _was_edited(self, path: str) -> bool:
        return os.path.isfile(path) and fingerprints.changed_at(path) > self._started

    def _is_an_input(self, path: str, outputs: Collection[str]) -> bool:
        return not (path.endswith(".map") or path in outputs or self._was_edited(path))

    def _add_events(self, reached: Reached) -> None:
        for digest, events in reached.sets.items():
            if digest not in self._sets:
                self._sets[digest] = frozenset(node for event in events for node in self._nodes(event))
        for cause, event in reached.beneath:
            for node in self._nodes(cause):
                self._beneath[node].update(self._nodes(event))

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
            self._modules.update([(name, self._here.key(path))] if self._reading(self._here.key(path)).lines else [])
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
        reading = self._reading(key)
        for name in reading.lines.get(line, ()):
            if kind == "compiled":
                self._compiled.add((key, name))
            else:
                yield "body" if kind == "function" else "making" if kind == "statement" else "calls", key, name
            if kind == "caller" and line in reading.lines_before_writing:
                yield "stores", key, name
        if kind == "function" and line not in reading.lines:
            yield "module", key, ""

    def _nodes_of(self, case: PlannedCase, attempts: Sequence[Attempt]) -> NodeSet | None:
        """None unless the case has passed or skipped."""
        if not case.item:
            is_settled = not case.failed_to_load and (case.uncollected or case.expected == "missing")
            return (
                frozenset([("file", self._here.key(case.path), "")] if case.uncollected else []) if is_settled else None
            )
        dry = compiling.result(attempts)
        results = [one.result for one in own(attempts)]
        followed = dry and dry.evidence.find(Followed)
        if not results or not all(results) or (followed and followed.flaw):
            return None
        if not self._seen.plan.machine.simulated and any(
            one and one.outcome in (*FAILURES, "not_run") for one in results
        ):
            return None
        reached = [one.evidence.find(Reached) for one in (*results, dry) if one]
        digests = [digest for one in reached if one for digest in one.digests]
        if not digests or not self._sets.keys() >= set(digests):
            return None
        nodes = self._sets[digests[0]] if not digests[1:] else NodeSet().union(*map(self._sets.__getitem__, digests))
        simulated = results[-1] and results[-1].evidence.find(Simulated)
        is_in_part = (dry and (not followed or followed.cut_short)) or (simulated and simulated.doubt)
        return frozenset(widened(node, "all") for node in nodes) if is_in_part else nodes

    def _add_case(self, case: PlannedCase, nodes: NodeSet | None, seconds: float) -> None:
        variant = self._variants[case.variant]
        position = maps.UNSETTLED if nodes is None else self._positions.setdefault(nodes, len(self._positions))
        variant.cases[checkout.key_of(case)] = position, round(seconds, 3)
        if case.function:
            variant.fixtures[case.function.nodeid] = case.function.fixtures

    def _carry(self, carried: Sequence[LeftOut]) -> None:
        sets: dict[tuple[int, int], NodeSet] = {}
        for one in carried:
            if (place := (id(one.recording), one.position)) not in sets:
                sets[place] = frozenset(one.recording.nodes_of(one.position))
            self._add_case(one.case, sets[place], one.seconds)
        for recording in {id(one.recording): one.recording for one in carried}.values():
            self._compiled.update(recording.compiled)
            self._modules.update(one for one in recording.modules if os.path.exists(self._here.path(one[1])))
            for cause, events in recording.led_to().items():
                self._beneath[cause].update(
                    events if cause[0] in ("making", "stores", "calls", "child") or cause == EVERY_CASE else ()
                )

    def _add_libraries(self, read: Iterable[Inputs | None]) -> None:
        """One that is loaded for all, or by another, may serve any case without being named."""
        loaded: set[Node] = {("file", self._here.key(path), "") for one in read if one for path in one.libraries}
        by_imports = (events for cause, events in self._beneath.items() if cause[0] == "making" or cause == EVERY_CASE)
        by_cases = NodeSet().union(*self._positions, *self._beneath.values()) - NodeSet().union(*by_imports)
        self._beneath[EVERY_CASE] |= loaded - by_cases
        self._beneath["topic", "", "libraries"] |= {*loaded, unread_files.NATIVE}

    def _keep_what_outlasts(self) -> None:
        outlines = {file: [reading.outline] for file, (_, reading) in self.readings.items()}
        spaces = Namespaces(outlines, [one for one in self._modules if one[1] in outlines])
        graph = Graph(spaces, self._beneath, self._compiled, (), ())
        for cause in [cause for cause in self._beneath if not graph.has_use_for(cause)]:
            del self._beneath[cause]

    def _known(self) -> set[Node]:
        return set(self._beneath).union(*self._beneath.values(), *self._positions)

    def _recording(self) -> Recording:
        here, nodes = self._here, sorted(self._known())
        numbers = {node: number for number, node in enumerate(nodes)}
        paths = {key: here.path(key) for kind, key, _ in nodes if kind == "file"}
        packages = {os.path.dirname(key) or ".": name for name, key in self._modules if key.endswith("__init__.py")}
        has_all = any(kind == "unseen" for kind, _, _ in nodes) or any(map(unread_files.is_native, paths))
        has_all |= any("any variable" in its.topics for its in self._all_uses())
        variables = {name for kind, _, name in nodes if kind == "variable"}
        variables |= {name for name in os.environ if has_all or fingerprints.READ_BY_ALL.fullmatch(name)}
        sets = (maps.bits(map(numbers.__getitem__, one)) for one in self._positions)
        return Recording(
            machine=self._seen.plan.machine,
            installed=here.installed,
            configuration=here.configuration(),
            variants=list(self._variants.values()),
            nodes=nodes,
            sets=[one.to_bytes((one.bit_length() + 7) // 8, "little") for one in sets],
            beneath={numbers[cause]: sorted(map(numbers.__getitem__, its)) for cause, its in self._beneath.items()},
            compiled=sorted(self._compiled),
            sources={key: digest for key, (digest, _) in self.readings.items()},
            modules=sorted(one for one in self._modules if one[1] in self.readings),
            collected=sorted(here.collected),
            importable={
                folder: (package, sorted(here.modules_in(folder)))
                for folder, package in (dict.fromkeys(here.import_folders(), "") | packages).items()
            },
            files={key: "edited" if self._was_edited(one) else fingerprints.of_file(one) for key, one in paths.items()},
            probes={key: fingerprints.of_presence(here.path(key)) for kind, key, _ in nodes if kind == "probe"},
            variables={name: here.variable(name) for name in variables},
            has_all_variables=has_all,
        )

    def _all_uses(self) -> Iterator[Uses]:
        symbols = (symbol for _, reading in self.readings.values() for symbol in reading.outline.symbols.values())
        return (uses for symbol in symbols for uses in (*symbol.values, *symbol.bodies))
