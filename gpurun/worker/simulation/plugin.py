"""Decides for each case whether it would skip, would run, or cannot be told."""

from __future__ import annotations

import contextlib
import traceback
import unittest
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from .. import pytest_compat, syntax
from ..evidence import Simulated
from ..guards import declared, guard_location, liftable, trace
from ..guards.guard_location import Site
from ..job import Simulate
from ..probes.probe import Probe
from ..results import Result
from . import adapters, code, origin, reach
from .device import Placeholder, SimulatedMachine

_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


class Simulation(Probe):
    def __init__(self, settings: Simulate) -> None:
        self._settings = settings
        self._profile = SimulatedMachine(settings.machine)
        self._doubtful_fixtures: dict[object, str] = {}
        self._doubt: str | None = None
        self._stopped_at: str | None = None
        adapters.install(self._profile)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        try:
            adapters.install_the_projects(self._settings.adapters, self._settings.machine)
        except LookupError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any]:
        """A fixture that needs the device gives a placeholder, since the case's guards lie beyond it."""
        outcome = yield
        if site := code.site_of(fixturedef.func):
            origin.FIXTURES[fixturedef.argname] = site
        self._doubtful_fixtures.pop(fixturedef, None)
        error = outcome.excinfo[1] if outcome.excinfo else None
        if error and not isinstance(error, (*_SKIPS, KeyboardInterrupt)):
            if doubt := _guard_ahead(guard_location.raised_at(error)):
                self._doubtful_fixtures[fixturedef] = doubt
            pytest_compat.give_fixture_value(fixturedef, request, placeholder := Placeholder())
            outcome.force_result(placeholder)

    @pytest.hookimpl(hookwrapper=True, trylast=True, specname="pytest_runtest_makereport")
    def pytest_spare_the_traceback(self, item: pytest.Item) -> Generator[None]:
        """Formatting one takes longer than simulating the case."""
        pytest_compat.shorten_failures(item)
        yield

    def start(self, item: pytest.Item) -> None:
        self._doubt = self._stopped_at = None

    @contextlib.contextmanager
    def calling(self, item: pytest.Item) -> Iterator[None]:
        self._profile.in_body = True
        try:
            yield
        finally:
            self._profile.in_body = False

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        if error is None or report.when == "teardown" or self._doubt:
            return
        stack = [site for site in guard_location.raised_at(error) if not site.code.co_name.startswith("pytest_")]
        if isinstance(error, _SKIPS):
            self._doubt = _doubt_about_skip(error, item)
        elif report.when == "setup":
            self._doubt = f"its set-up failed here: {traceback.format_exception_only(type(error), error)[-1].strip()}"
        else:
            self._stopped_at = str(stack[-1]) if stack else "its first line"
            self._doubt = _guard_ahead(stack)
            if liftable.test_code(item) not in [site.code for site in stack] and (found := _guards_of(item)):
                self._doubt = f"it stopped before its body, which has a guard at {found[0]}"

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Simulated:
        doubts = map(self._doubtful_fixtures.get, pytest_compat.fixtures_of(item).values())
        doubt = self._doubt or (next(filter(None, doubts), None) if result.began else None)
        if result.began and not result.guard:
            return Simulated(doubt or _blind_guard(item), self._stopped_at)
        return Simulated(doubt)


def examine_collection_skip(error: BaseException) -> Simulated:
    return Simulated(_doubt_about_skip(error, None))


def _doubt_about_skip(error: BaseException, item: pytest.Item | None) -> str | None:
    """Why a skip may say more about this host than about the profile."""
    error = trace.original(error) or error
    stack, condition = guard_location.raised_at(error), None
    if trace.raiser(error) == "importorskip":
        return f"the guard at {stack[-1]} needs a package that this host lacks" if stack else None
    if item and (not stack or trace.raiser(error) == "skip_wrapper"):
        firing = declared.firing_mark(item)
        site = firing[1] if firing else declared.site_of(declared.decorated(item))
        stack = [site] if site and site.steps else []
        condition = syntax.declared_condition(stack[0].steps, stack[0].line) if stack else None
    leak = origin.of_skip(stack, condition)
    return f"the guard at {stack[-1]} {leak.why}" if leak else None


def _guard_ahead(stack: list[Site]) -> str | None:
    guard = reach.ahead(stack)
    return f"it could go no further here, and a guard lies ahead at {guard}" if guard else None


def _guards_of(item: pytest.Item) -> list[Site]:
    test = code.site_of(getattr(item, "function", None), getattr(item, "cls", None) or guard_location.UNKNOWN)
    return reach.within(test) if test else []


def _blind_guard(item: pytest.Item) -> str | None:
    """A guard that let the case through on an answer that the profile did not give."""
    fixtures = (origin.FIXTURES[name] for name in getattr(item, "fixturenames", ()) if name in origin.FIXTURES)
    passed = [(site, None) for site in [*_guards_of(item), *(s for f in fixtures for s in reach.within(f))]]
    marks = filter(None, map(declared.site_of, item.iter_markers("skipif")))
    conditions = [(site, syntax.declared_condition(site.steps, site.line)) for site in marks if site.steps]
    for site, condition in [*conditions, *passed]:
        if leak := origin.of_pass(site, condition):
            return f"the guard at {site} {leak.why}"
    return None
