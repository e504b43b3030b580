"""All the flaws that the source and the collection show."""

import collections
from collections.abc import Iterable, Iterator

import pytest

from ..files import paths
from ..guards import declared
from ..messages.results import Flaw, Function
from ..patches import pytest_compat
from ..source import functions
from ..source.code import Callee, unwrapped
from ..source.functions import giving_up
from . import fingerprint, parameters, vacuous
from .lost_tests import LostTests


class Review:
    """Only selected tests are read, so that a narrow run of a large suite stays quick."""

    def __init__(self) -> None:
        self.copies: set[pytest.Item] = set()  # each repeats an earlier case
        self._flaws: dict[object, list[Flaw]] = {}
        self._places: dict[object, tuple[str, int]] = {}
        self._fingerprints: dict[object, str] = {}
        self._modules: list[pytest.Module] = []
        self._classes: set[object] = set()
        self._files_with_cases: set[object] = set()
        self._guards: dict[int, list[Flaw]] = {}

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if type(collector) is pytest.Module:
            self._modules.append(collector)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        for node in (node for node in report.result if isinstance(node, pytest.Item)):
            self._classes.add(getattr(node, "cls", None))
            self._files_with_cases.add(node.path)

    def read(self, items: Iterable[pytest.Item]) -> list[Flaw]:
        """Gives the flaws that belong to no case."""
        by_file: dict[object, dict[object, list[pytest.Item]]] = collections.defaultdict(dict)
        for item in items:
            by_file[item.path].setdefault(_test_of(item), []).append(item)
        lost: list[Flaw] = []
        for module in filter(pytest_compat.is_imported, {module.path: module for module in self._modules}.values()):
            with giving_up():
                if module.path in by_file or module.path not in self._files_with_cases:
                    lost += LostTests(module, self._classes)
            for test, its_items in by_file[module.path].items():
                with giving_up():
                    self._flaws[test] = list(dict.fromkeys(self._in_test(its_items)))
        return lost

    def add_to(self, function: Function, item: pytest.Item) -> None:
        function.flaws, function.defined_at = self._flaws.get(_test_of(item)) or None, self._places.get(_test_of(item))
        function.fingerprint = self._fingerprints.get(_test_of(item))

    def _in_test(self, items: list[pytest.Item]) -> Iterator[Flaw]:
        if not (body := functions.body_of(first := items[0])):
            return
        self._places[_test_of(first)] = paths.shown(body.path), body.node.lineno
        self._fingerprints[_test_of(first)] = fingerprint.of(body, first)
        yield from vacuous.in_test(body)
        for mark in first.iter_markers("skipif"):
            if id(mark) not in self._guards:
                self._guards[id(mark)] = list(vacuous.in_guard(site)) if (site := declared.site_of(mark)) else []
            yield from self._guards[id(mark)]
        for fixture in pytest_compat.fixtures_of(first).values():
            function = unwrapped(fixture.func)
            if function and paths.belongs_to_the_tests(function.__code__.co_filename, body.path):
                yield from vacuous.in_function(Callee(function))
        unread, copies = parameters.unread(body, items)
        self.copies.update(copies)
        yield from filter(None, [unread])


def _test_of(item: pytest.Item) -> object:
    return item.parent, getattr(item, "originalname", item.name)
