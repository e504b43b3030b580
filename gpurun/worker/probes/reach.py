"""What a case reached, with what its wider fixtures, its threads and its child processes did for it."""

import functools
import hashlib
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any

import pytest

from ..messages.evidence import Event, Reached
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import Facts, Result
from ..patches import pytest_compat
from ..process import reads
from ..reach import entries, trail
from ..reach.child_logs import ChildLogs
from ..source.code import unwrapped
from .probe import Probe

_OF_PATHS = ("file", "probe", "library")
_OF_THE_HOST = re.compile(r"/etc/(host|resolv|passwd|group|machine-id|localtime|mtab)")


class ReachProbe(Probe):
    def __init__(self, folder: str) -> None:
        self._children = ChildLogs(folder)
        self._of_fixtures: dict[object, set[Event]] = {}  # that outlive a case, and count for each case that uses them
        self._so_far: set[Event] = set()
        self._sent: set[str] = set()

    def collected(self, facts: Facts) -> None:
        """pytest's own questions to a module's objects are left out. What its hooks do lies beneath them."""
        for kind, what, line in self._take():
            if kind == "unseen":
                trail.note_for_all(kind, what, line)
        self._children.read()
        facts.at_import = Reached(beneath=_new_beneath())

    def begin(self, job: Job, order: RunCases) -> None:
        self._children.follow_forks()

    def start(self, item: pytest.Item) -> None:
        self._so_far = self._take()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None]:
        if fixturedef.scope == "function":
            yield
            return
        self._so_far, outer = set(), self._so_far | self._take()
        yield
        self._so_far |= self._take()
        if "request" in fixturedef.argnames:  # it may have asked for others by name
            self._so_far.update(*self._shared(request))
        self._of_fixtures[fixturedef], self._so_far = self._so_far, outer | self._so_far

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Reached:
        taken = self._so_far | self._take()
        self._children.read()
        return self._as_evidence(taken.union(_written_as(item)))

    def foreseen(self, item: pytest.Item) -> Reached:
        return self._as_evidence(set(_written_as(item)))

    def _as_evidence(self, taken: set[Event]) -> Reached:
        events = sorted(filter(None, map(_as_sent, taken)))
        digest = hashlib.blake2b(repr(events).encode(errors="replace"), digest_size=8).hexdigest()
        reached = Reached([digest], {} if digest in self._sent else {digest: events}, _new_beneath())
        self._sent.add(digest)
        return reached

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        self._so_far.update(*self._shared(item))

    def _shared(self, asker: pytest.Item | pytest.FixtureRequest) -> list[set[Event]]:
        return [self._of_fixtures[one] for one in pytest_compat.fixtures_in_use(asker) if one in self._of_fixtures]

    def _take(self) -> set[Event]:
        """Those since the last call."""
        taken, trail.events = trail.events, set()
        entries.forget()
        taken.update(trail.on_other_threads(), self._children.alive())
        if entries.missed_some():
            taken.add(("unseen", "it runs a profiler, which takes gpurun's place before Python 3.12", 0))
        return taken


def _written_as(item: pytest.Item) -> Iterator[Event]:
    """A mark may skip a case before anything is entered, and a class may only inherit its tests."""
    if not isinstance(item, pytest.Function):  # a doctest, say
        yield from ((kind, str(item.path), 0) for kind in ("file", "script"))
        return
    outermost = next((node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.originalname)
    yield "name", f"{outermost} {item.path}", 0
    for function in filter(None, [unwrapped(item.function), *map(unwrapped, _fixture_functions(item))]):
        if trail.is_followed((code := function.__code__).co_filename):
            yield "function", code.co_filename, code.co_firstlineno


def _fixture_functions(item: pytest.Item) -> Iterable[Any]:
    return (getattr(one.func, "__func__", one.func) for one in pytest_compat.fixtures_of(item).values())


def _new_beneath() -> list[tuple[Event, Event]]:
    pairs, trail.new_beneath = trail.new_beneath, []
    return [(cause, sent) for cause, event in pairs if (sent := _as_sent(event))]


def _as_sent(event: Event) -> Event | None:
    """A library in a cache was built from the project's sources."""
    kind, path, _ = event
    if kind not in _OF_PATHS or _is_an_input(path):
        return event
    return ("native", "", 0) if path.endswith(".so") and not reads.OF_THE_SYSTEM.search(path) else None


@functools.lru_cache(maxsize=2**14)
def _is_an_input(path: str) -> bool:
    return reads.is_the_users(path) and not reads.OF_THE_SYSTEM.search(path) and not _OF_THE_HOST.match(path)
