"""Makes the map of a run."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence

from gpurun.attempts.attempt import Attempt, own
from gpurun.attempts.observations import Observations
from gpurun.changes import checkout, fingerprints, maps, unread_files
from gpurun.changes.checkout import Checkout
from gpurun.changes.events import EventsOfASuite, NodeSet
from gpurun.changes.graph import EVERY_CASE, Node, widened
from gpurun.changes.maps import Map, MappedVariant, Recording
from gpurun.changes.selecting import LeftOut
from gpurun.plan.model import PlannedCase
from gpurun.trials import compiling
from gpurun.worker.messages.evidence import Inputs, Reached, Simulated
from gpurun.worker.messages.results import FAILURES, Followed, Result


def map_of(runs: Iterable[Observations], left_out: Mapping[tuple[str, str], LeftOut], outputs: Collection[str]) -> Map:
    """What was `left_out`, by machine and id, keeps its record. The `outputs` are gpurun's own."""
    whole = Map(maps.FORMAT, [], {})
    for seen in runs:
        unselected = filter(None, (left_out.get((seen.plan.machine.title, id)) for id in seen.plan.unselected))
        carried = [one for one in unselected if one.is_exact]
        for here in checkout.by_suite(seen.collections):
            maker, its = _MapMaker(seen, here), [one for one in carried if one.case.variant in here.collections]
            whole.recordings.append(maker.make(its, outputs))
            whole.outlines |= {digest: reading.outline for digest, reading in maker.events.readings.values()}
    return whole


class _MapMaker:
    def __init__(self, seen: Observations, here: Checkout) -> None:
        self._seen, self._here, self.events = seen, here, EventsOfASuite(here, seen.started)
        self._variants = {
            variant: MappedVariant(here.settings(variant, seen.asked.selection), here.suite.tables_digest)
            for variant in here.collections
        }
        self._positions: dict[NodeSet, int] = {}

    def make(self, carried: Sequence[LeftOut], outputs: Collection[str]) -> Recording:
        seen, events = self._seen, self.events
        cases = [case for case in seen.plan.cases if case.variant in self._variants]
        evidence = [one.result.evidence for case in cases for one in seen.attempts.get(case.id, ()) if one.result]
        facts = [collected.facts for collected in self._here.collections.values()]
        for reached in [one.at_import for one in facts] + [one.find(Reached) or Reached() for one in evidence]:
            events.add(reached)
        creators = {case.added_by for case in cases}  # only they can bring back the cases that they add
        for case in (case for case in cases if not case.added_by):
            attempts = seen.attempts.get(case.id, ())
            dry = compiling.result(attempts)
            timed = dry or seen.result(case.id)
            nodes = None if case.id in creators else self._nodes_of(case, own(attempts), dry)
            self._add_case(case, nodes, timed.duration if timed else 0)
        self._carry(carried)
        for _, key in events.modules:
            events.reading(key)
        events.beneath[EVERY_CASE].update(("file", key, "") for _, key in events.modules if not key.endswith(".py"))
        self._add_libraries([one.inputs for one in facts] + [one.find(Inputs) or Inputs() for one in evidence])
        events.keep_what_outlasts()
        texts = {(file, name): its for file, (_, one) in events.readings.items() for name, its in one.texts.items()}
        unread_files.add(events.beneath, self._known(), texts, self._here, lambda one: self._is_an_input(one, outputs))
        return self._recording()

    def _is_an_input(self, path: str, outputs: Collection[str]) -> bool:
        return not (path.endswith(".map") or path in outputs or self.events.was_edited(path))

    def _nodes_of(self, case: PlannedCase, attempts: Sequence[Attempt], dry: Result | None) -> NodeSet | None:
        """None unless the case has passed or skipped."""
        if case.uncollected:
            return None if case.failed_to_load else frozenset([("file", self._here.key(case.path), "")])
        if not case.item:
            return NodeSet() if case.expected == "missing" else None
        results = [one.result for one in attempts if one.result]
        if not results or len(results) < len(attempts):
            return None
        if not self._seen.plan.machine.simulated:
            return None if any(one.outcome in (*FAILURES, "not_run") for one in results) else self._reached(results)
        simulated = results[-1].evidence.find(Simulated)
        followed = dry.evidence.find(Followed) if dry else None
        if (followed and followed.flaw) or not (nodes := self._reached([*results, *filter(None, [dry])])):
            return None
        is_in_part = (dry and (not followed or followed.cut_short)) or (simulated and simulated.doubt)
        return frozenset(widened(node, "all") for node in nodes) if is_in_part else nodes

    def _reached(self, results: Sequence[Result]) -> NodeSet | None:
        """None if a part of it was lost, as with a result that --resume has kept from a run without a map."""
        evidence, sets = [one.evidence.find(Reached) for one in results], self.events.sets
        digests = [digest for one in evidence if one for digest in one.digests]
        if not all(evidence) or not sets.keys() >= set(digests):
            return None
        return NodeSet().union(*map(sets.__getitem__, digests)) if digests[1:] else sets[digests[0]]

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
            self.events.compiled.update(recording.compiled)
            self.events.modules.update(one for one in recording.modules if os.path.exists(self._here.path(one[1])))
            for cause, events in recording.led_to().items():
                if cause[0] in ("making", "stores", "calls", "child") or cause == EVERY_CASE:  # others are found anew
                    self.events.beneath[cause].update(events)

    def _add_libraries(self, read: Iterable[Inputs]) -> None:
        """One that is loaded for all, or by another, may serve any case without being named."""
        loaded: set[Node] = {("file", self._here.key(path), "") for one in read for path in one.libraries}
        beneath = self.events.beneath
        by_imports = (events for cause, events in beneath.items() if cause[0] == "making" or cause == EVERY_CASE)
        by_cases = NodeSet().union(*self._positions, *beneath.values()) - NodeSet().union(*by_imports)
        beneath[EVERY_CASE] |= loaded - by_cases
        beneath["topic", "", "libraries"] |= {*loaded, unread_files.NATIVE}

    def _known(self) -> set[Node]:
        return set(self.events.beneath).union(*self.events.beneath.values(), *self._positions)

    def _recording(self) -> Recording:
        here, events, nodes = self._here, self.events, sorted(self._known())
        numbers = {node: number for number, node in enumerate(nodes)}
        paths = {key: here.path(key) for kind, key, _ in nodes if kind == "file"}
        packages = {os.path.dirname(key) or ".": name for name, key in events.modules if key.endswith("__init__.py")}
        has_all = any(kind == "unseen" for kind, _, _ in nodes) or any(map(unread_files.is_native, paths))
        has_all |= events.may_read_any_variable()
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
            beneath={numbers[cause]: sorted(map(numbers.__getitem__, its)) for cause, its in events.beneath.items()},
            compiled=sorted(events.compiled),
            sources={key: digest for key, (digest, _) in events.readings.items()},
            modules=sorted(one for one in events.modules if one[1] in events.readings),
            collected=sorted(here.collected),
            importable={
                folder: (package, sorted(here.modules_in(folder)))
                for folder, package in (dict.fromkeys(here.import_folders(), "") | packages).items()
            },
            files={
                key: "edited" if events.was_edited(one) else fingerprints.of_file(one) for key, one in paths.items()
            },
            probes={key: fingerprints.of_presence(here.path(key)) for kind, key, _ in nodes if kind == "probe"},
            variables={name: here.variable(name) for name in variables},
            has_all_variables=has_all,
        )
