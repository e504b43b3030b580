"""The kernels that a case launches, its fixtures included."""

import functools
import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from ..kernels import symbols
from ..kernels.cupti import DriverLaunches
from ..kernels.triton_launches import TritonLaunches
from ..messages.evidence import CompiledLines, Launches, Unseen
from ..messages.job import Job, Sanitize
from ..messages.protocol import RunCases
from ..messages.results import Result
from ..patches import pytest_compat
from ..process import children, cuda
from .probe import Probe


class LaunchProbe(Probe):
    def __init__(self, job: Job, tracer: str | None) -> None:
        self.driver = DriverLaunches("sanitizer" if job.settings.find(Sanitize) else None if tracer else "rocm")
        self.triton = TritonLaunches()
        self._so_far = Launches()
        self._of_fixtures: dict[object, Launches] = {}  # that outlive a case, and count for each case that uses them
        self._children = 0
        self._had_a_child = False
        children.watch()

    def begin(self, job: Job, order: RunCases) -> None:
        if order.leave_cupti:
            self.driver.give_way()
        self.driver.subscribe()

    def pytest_unconfigure(self) -> None:
        self.driver.unsubscribe()  # a callback must not outlive the interpreter

    def start(self, item: pytest.Item) -> None:
        self._take()
        self._so_far = Launches()
        self.driver.graphs.clear()

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        """A profiler that gpurun does not know of says so, when it finds CUPTI taken."""
        is_refusal = report.failed and not isinstance(error, AssertionError) and "CUPTI" in str(report.longrepr)
        self._so_far.was_in_the_way |= is_refusal and self.driver.is_subscribed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None]:
        if fixturedef.scope == "function":
            yield
            return
        self._so_far = self._so_far.joined(self._take())
        yield
        self._of_fixtures[fixturedef] = launched = self._take()
        self._so_far = self._so_far.joined(launched)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Launches:
        used = pytest_compat.fixtures_of(item).values() if result.began else ()
        shared = [self._of_fixtures[fixture] for fixture in used if fixture in self._of_fixtures]
        return functools.reduce(Launches.joined, [self._so_far, *shared], self._take())

    def _take(self) -> Launches:
        """Those since the last call."""
        driver, triton = self.driver, self.triton
        launched, driver.symbols, kernels, triton.kernels = driver.symbols, set(), triton.kernels, set()
        names = {*map(symbols.readable, list(launched)), *(kernel.name for kernel in kernels)}
        taken = Launches(sorted(names), sorted(kernels), self._unseen(), has_torch="torch" in sys.modules)
        taken.lines, triton.compiled = [CompiledLines(*pair) for pair in list(triton.compiled.values())], {}
        self._children, self._had_a_child, driver.unseen = children.started, children.any_alive(), None
        return taken

    def _unseen(self) -> Unseen | None:
        if self._had_a_child or children.started != self._children:
            return "child"
        if self.driver.obstacle and cuda.is_initialised():
            return self.driver.obstacle
        return self.driver.unseen
