"""Decides for each case whether it would skip, would run, or cannot be told."""

import ast
import contextlib
import gc
import re
import traceback
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from ..device import adapters, host
from ..device.machine import DeviceUse, Placeholder, SimulatedMachine
from ..files import paths
from ..guards import declared, trace
from ..messages.evidence import GuardTrace, Simulated
from ..messages.job import Simulate
from ..messages.results import Facts, Result, clipped
from ..messages.tagged import ByType
from ..patches import pytest_compat
from ..probes.probe import Probe
from ..reporting import hooks
from ..source import code, constants, sites, syntax, tracing
from ..source.sites import Site
from . import conditions, reach, skips
from .instructions import InstructionSearch
from .outlook import Outlook
from .stopping import BodyWatch, PastGuards

_EMPTY = Simulated("its parameter set is empty on this host", "host")
_OF_THE_DEVICE = re.compile(r"\b(meta|cuda|gpu)\b", re.IGNORECASE)


class Simulation(Probe):
    def __init__(self, settings: Simulate, folder: str) -> None:
        self._settings = settings
        self.machine = machine = SimulatedMachine(settings)
        self._search = InstructionSearch(machine.gpus[0], settings.lacking) if settings.lacking else None
        self._outlooks: dict[object, Outlook] = {}
        self._by_mark: dict[int, tuple[pytest.Mark, GuardTrace, Simulated]] = {}
        self._doubtful_fixtures: dict[object, Simulated] = {}
        self._seen: Simulated | None = None
        self._first_skip: Simulated | None = None  # subtests go on after one
        self._watch: BodyWatch | None = None
        gc.set_threshold(100_000)  # imports and syntax trees make many objects, and little garbage
        host.watch(machine, folder)
        adapters.install(machine)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        if self._settings.compiles and (obstacle := adapters.triton.why_it_cannot_compile()):
            raise pytest.UsageError(f"--compile {obstacle}")
        try:
            adapters.install_the_projects(self._settings.adapters, self._settings.machine)
        except LookupError as error:
            raise pytest.UsageError(str(error)) from None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        hooks.stop_reruns(session.config)
        gc.freeze()  # GPU suites collect garbage after each case, which with torch takes longer than all the rest

    def collected(self, facts: Facts) -> None:
        facts.has_triton = self.machine.has_triton

    # Without starting the case

    def foresee(self, item: pytest.Item) -> Result | None:
        try:
            firing = list(declared.firing_marks(item))
        except (Exception, pytest.fail.Exception):  # pytest will say what is wrong with the mark
            return None
        if firing:
            return self._skip_by_mark(item, firing)
        outlook, certain = self._outlook(item), pytest_compat.direct_parameters(item)
        given = pytest_compat.parameters(item)
        if not outlook.site or outlook.before_the_body or declared.decorated(item):
            return None
        if outlook.last_statement(given, certain):
            if not (found := constants.certain_skip(outlook.site, certain)):
                return None
            evidence = ByType.of(trace.at(*found, "statement"), skips.of_stack(found[:1]))
            return Result("skipped", began=True, evidence=evidence)
        return Result("passed", began=True, evidence=ByType.of(self._would_run(item, None)))

    def _skip_by_mark(self, item: pytest.Item, firing: list[declared.FiringMark]) -> Result:
        """Where a mark that waits for a package comes first, another may skip the case for the GPU's sake anyway."""
        for one in firing:
            if id(one.mark) not in self._by_mark or not one.site:
                is_empty = one.reason.startswith("got empty parameter set")
                seen = _EMPTY if is_empty else skips.of_declaration(one.site, one.stack)
                self._by_mark[id(one.mark)] = one.mark, trace.of_mark(one, item), seen
        mark, guard, seen = min((self._by_mark[id(one.mark)] for one in firing), key=lambda found: bool(found[2].doubt))
        return Result("xfailed" if mark.name == "xfail" else "skipped", evidence=ByType.of(guard, seen))

    def _outlook(self, item: pytest.Item) -> Outlook:
        key = item.parent, getattr(item, "originalname", item.name)
        if key not in self._outlooks:
            self._outlooks[key] = Outlook(item, returns_are_guards=self._settings.returns_are_guards)
        return self._outlooks[key]

    # Following it to its guards

    def start(self, item: pytest.Item) -> None:
        self._seen = self._first_skip = self._watch = None
        self.machine.in_case, self.machine.allocated = True, False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any]:
        """A fixture that needs the device gives a placeholder, since the case's guards lie beyond it."""
        outcome = yield
        for callee in code.callees(fixturedef.func)[-1:]:
            tracing.FIXTURES[fixturedef.argname] = callee
        self._doubtful_fixtures.pop(fixturedef, None)
        error = outcome.excinfo[1] if outcome.excinfo else None
        if error and not isinstance(error, (*skips.SKIPS, KeyboardInterrupt)):
            if guard := reach.ahead(_stack(error)):
                self._doubtful_fixtures[fixturedef] = _stopped_short(guard, error)
            pytest_compat.give_fixture_value(fixturedef, request, placeholder := Placeholder())
            outcome.force_result(placeholder)

    @pytest.hookimpl(hookwrapper=True, trylast=True, specname="pytest_runtest_makereport")
    def pytest_spare_the_traceback(self, item: pytest.Item) -> Generator[None]:
        """Formatting one takes longer than simulating the case."""
        pytest_compat.shorten_failures(item)
        yield

    @contextlib.contextmanager
    def calling(self, item: pytest.Item) -> Iterator[None]:
        outlook = self._outlook(item)
        if outlook.site:
            last = outlook.last_statement(getattr(item, "funcargs", {}), pytest_compat.direct_parameters(item))
            self._watch = BodyWatch(outlook.site.code, syntax.span(last)[-1] if last else 0, outlook.returns)
        self.machine.in_body = True
        try:
            with self._watch.watching() if self._watch else contextlib.nullcontext():
                yield
        finally:
            self.machine.in_body = False

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        if error is None or report.when == "teardown" or (self._seen and self._seen.doubt):
            return
        if isinstance(error, skips.SKIPS):
            self._seen = self._first_skip = self._first_skip or skips.of_skip(error, item)
        elif report.when == "setup":
            self._seen = _stopped("its set-up failed here", error)
        else:
            self._seen = self._after_a_stop(item, error)

    def _after_a_stop(self, item: pytest.Item, error: BaseException) -> Simulated:
        stack, outlook = _stack(error), self._outlook(item)
        in_body = next((n for n, site in enumerate(stack) if outlook.site and site.code is outlook.site.code), None)
        if in_body is None and self._watch and self._watch.has_guards:
            return _stopped("its body has a guard, and it stopped before that", error)
        # What lies ahead of the body's own line has been weighed already, with the case's parameters.
        guard = reach.ahead(stack, in_body if isinstance(error, PastGuards) else None)
        return _stopped_short(guard, error) if guard else Simulated(stopped_at=str(stack[-1]) if stack else None)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Simulated:
        self.machine.in_case = False
        if result.guard and self._first_skip:
            return self._first_skip
        if result.guard or not result.began or (self._seen and self._seen.doubt):
            return self._seen or Simulated()
        if doubt := next(
            filter(None, map(self._doubtful_fixtures.get, pytest_compat.fixtures_of(item).values())), None
        ):
            return doubt
        if (site := self._watch and self._watch.returned_at) and (seen := skips.of_stack([site])).asks_device:
            seen.early_return = trace.at(site, "The test returns before any check.", "statement")
            return seen
        if self.machine.allocated and (guard := next(filter(_follows_an_error, self._outlook(item).guards), None)):
            return Simulated(f"the guard at {guard} follows an error, which only the device could give", "stopped")
        return self._would_run(item, self._seen.stopped_at if self._seen else None)

    # A case that got past its guards

    def _would_run(self, item: pytest.Item, stopped_at: str | None) -> Simulated:
        outlook = self._outlook(item)
        for site, condition in _guards_passed(item, outlook):
            if blind := conditions.of_pass(site, condition):
                return skips.from_influences(site, blind)
        seen = Simulated(stopped_at=stopped_at)
        if self._search and outlook.body:
            seen.instructions = (
                self._search.of([outlook.body, *outlook.fixtures], pytest_compat.direct_parameters(item)) or None
            )
        return seen


def _guards_passed(item: pytest.Item, outlook: Outlook) -> Iterator[tuple[Site, ast.expr | None]]:
    """Each with its condition, if it is a declaration."""
    declarations = [*map(declared.site_of, item.iter_markers("skipif")), *declared.passed_decorators(item)]
    for site in (site for site in declarations if site and site.steps):
        yield site, syntax.declared_condition_at(site.path, site.line)
    yield from ((guard, None) for guard in outlook.guards)


def _follows_an_error(guard: Site) -> bool:
    handler = syntax.handler(guard.steps)
    return handler is not None and "ImportError" not in ast.unparse(handler.type or handler)


def _stack(error: BaseException) -> list[Site]:
    return [site for site in sites.raised_at(error) if not site.code.co_name.startswith("pytest_")]


def _stopped_short(guard: Site, error: BaseException) -> Simulated:
    return _stopped(f"a guard lies ahead at {guard}, and it stopped", error)


def _stopped(what: str, error: BaseException) -> Simulated:
    """Only a use of the device is mended by moving the guard. Any other error is this host's."""
    at = next((f" at {site}" for site in reversed(_stack(error)) if paths.is_the_projects(site.path)), "")
    said = traceback.format_exception_only(type(error), error)[-1].strip().partition("\n")[0]
    uses_the_device = isinstance(error, (DeviceUse, PastGuards)) or _OF_THE_DEVICE.search(said)
    why = "it needs the real device" if isinstance(error, (DeviceUse, PastGuards)) else clipped(said, 200)
    seen = Simulated(f"{what}{at}: {why}")
    return skips.with_cause(seen, error, "stopped" if uses_the_device else "broken")
