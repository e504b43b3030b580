"""One pytest session: collect, then either serve as a template for forks or run cases."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import children, cuda, dynamo, hooks, streams
from .collect import facts
from .collect.catalogue import Catalogue
from .collect.collection import Collection
from .collect.supply import Supply
from .execute import coverage, overrides, terminal
from .execute.ending import Ending
from .execute.executor import Executor
from .execute.foreign_loop import ForeignLoop
from .execute.observer import Observer
from .fork import forking, lazy_cuda, safety, session_safety
from .guards import declared, lifting
from .job import Describe, Lift, RecordLaunches, Sanitize, Simulate, WatchCalls
from .kernels import sanitizer
from .link import Link
from .probes.calls import CallProbe
from .probes.challenge import ChallengeProbe
from .probes.checks import CheckProbe
from .probes.child_errors import ChildErrorProbe
from .probes.cuda_state import CudaProbe
from .probes.launches import LaunchProbe
from .probes.leaks import LeakProbe
from .probes.sanitizer import SanitizerProbe
from .probes.tuning import TuningProbe
from .probes.warnings import WarningProbe
from .probes.xfail import XfailProbe
from .protocol import Aborted, Ready, Refused, RunCases, SessionEnded, Unforkable
from .results import Facts
from .review.review import Review

_COLLECTION_THRESHOLD = 100_003


class WorkerSession:
    def __init__(self, link: Link) -> None:
        self._link, job = link, link.job
        self._collection, self._supply = Collection(link), Supply(job.tests.supplied)
        self._observer, self._ending, self._warnings = Observer(link), Ending(), WarningProbe()
        self._plugins = [overrides.Overrides(link), coverage.SharedCoverage(link), self._collection, self._supply]
        self._plugins += [self._observer, self._ending, self._warnings, self]
        self._executor: Executor | None = None
        self._foreign_loop: ForeignLoop | None = None
        self._ready = False
        self._may_be_forked = job.role == "template"
        declared.install(job.settings.find(Lift), simulating=bool(job.settings.find(Simulate)))
        self._observer.probes.append(self._warnings)
        self._review, self._checks, leaks = Review(), CheckProbe(link), LeakProbe()
        self._plugins += [self._review, leaks]
        self._observer.probes.append(leaks)
        if simulate := job.settings.find(Simulate):
            from .simulation import plugin, skips

            self._plugins.append(simulation := plugin.Simulation(simulate))
            self._observer.probes.append(simulation)
            self._collection.examine_error = skips.of_collection
        else:
            self._observer.probes += [XfailProbe(), CudaProbe(), TuningProbe(), self._checks, ChildErrorProbe(link)]
            if job.role == "template":
                lazy_cuda.begin()
        if watch := job.settings.find(WatchCalls):
            self._observer.probes.append(CallProbe(watch.targets))
        if job.settings.find(RecordLaunches):
            self._plugins.append(launches := LaunchProbe(job))
            self._observer.probes.append(launches)
        if job.settings.find(Sanitize):
            self._observer.probes.append(SanitizerProbe(link.path(sanitizer.LOG)))

    def run(self) -> None:
        dynamo.hide_the_worker()
        main = os.path.join(os.path.dirname(pytest.__file__), "__main__.py")
        sys.argv = [main, *overrides.command_line(self._collection.arguments, self._link.job.tests.args)]
        try:
            status: int = pytest.main(sys.argv[1:], self._plugins)
        except BaseException as error:  # pytest lets through what a hook raises at the session's end
            status, self._ending.error = pytest.ExitCode.INTERNAL_ERROR, error
        streams.flush()
        with open(self._link.path("log"), errors="replace") as log:
            self._say_how_it_ended(status, log.read())

    def _say_how_it_ended(self, status: int, log: str) -> None:
        if not self._ready and status == pytest.ExitCode.USAGE_ERROR:
            self._link.send(Refused(log[-2000:].strip(), usage=True))
        elif not self._ready:
            self._link.send(Aborted(self._ending.describe(status, log)))
        else:
            blamed = self._executor.ended_by if self._executor else None
            failure = self._ending.failure(status, log, cases_failed=self._observer.saw_a_failure, blamed=blamed)
            warned, used_cuda = self._warnings.take_those_outside_cases(), children.started or cuda.is_initialised()
            self._link.send(SessionEnded(failure, warned, idle=not self._executor, without_cuda=not used_cuda))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None]:
        if lift := self._link.job.settings.find(Lift):  # only now, to get ahead of pytest's own import hook
            lifting.lift_on_import(lift)
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "no_challenge: gpurun never runs this test with its guard lifted")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None]:
        # Nearly all that collection allocates stays alive, so looking for garbage in it is time lost.
        thresholds = gc.get_threshold()
        gc.set_threshold(_COLLECTION_THRESHOLD, *thresholds[1:])
        yield
        if gc.get_threshold()[0] == _COLLECTION_THRESHOLD:
            gc.set_threshold(*thresholds)
            if gc.isenabled():  # a test that looks for leaks must not find the garbage that was put off
                gc.collect()
        if hooks.sources(session.config, "pytest_runtestloop", wrappers=False):
            self._foreign_loop = ForeignLoop(session.config, lambda: self._serve(session))
            session.config.pluginmanager.register(self._foreign_loop)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if self._may_be_forked and self._evident_obstacle(collector.config):
            self._may_be_forked = False
            self._link.send(Unforkable())

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """After those of conftests and plugins, and in place of pytest's own."""
        if self._foreign_loop:
            self._foreign_loop.run_once()
        else:
            self._serve(session)
        return True

    def _serve(self, session: pytest.Session) -> None:
        link, config = self._link, session.config
        capture: Any = config.pluginmanager.get_plugin("capturemanager")
        catalogue = Catalogue(
            session, self._collection, self._supply.functions, self._review, link.job.settings.find(Describe)
        )
        learnt = self._describe(catalogue, config)
        terminal.mute(config)
        lazy_cuda.end()
        streams.name_capture_files(link, capture)
        self._ready = True
        obstacle = (self._evident_obstacle(config) or safety.obstacle(link)) if link.job.role == "template" else None
        link.send(Ready(obstacle, learnt))

        while (order := forking.serve(link, lifting.prepare)) is None:
            streams.name_capture_files(link, capture)
            config.pluginmanager.set_blocked("nfplugin")  # the template saves the list of cases
            overrides.separate_basetemp(config, link)
            self._warnings.take_those_outside_cases()  # and reports these
            link.send(Ready())
        os.truncate(link.path("log"), 0)  # so that a crash is not shown with pytest's banner
        if isinstance(order, RunCases):
            self._run_cases(config, catalogue, order)
        config.option.tbstyle = "no"  # nobody reads pytest's list of failures, which takes quadratic time

    def _run_cases(self, config: pytest.Config, catalogue: Catalogue, order: RunCases) -> None:
        lazy_cuda.catch_up()
        if lift := self._link.job.settings.find(Lift):
            config.pluginmanager.register(guard := lifting.LiftedGuard(lift))
            self._observer.probes.append(ChallengeProbe(guard, self._checks))
        for probe in self._observer.probes:
            probe.begin(self._link.job, order)
        self._executor = Executor(self._link, catalogue, self._observer)
        self._executor.run(order)

    def _describe(self, catalogue: Catalogue, config: pytest.Config) -> Facts:
        learnt = Facts(most_warnings=terminal.take_over_warning_limit(config))
        for probe in self._observer.probes:
            probe.collected(learnt)
        if asked := self._link.job.settings.find(Describe):
            learnt.flaws = self._review.read(catalogue.selected)
            for found in catalogue.describe():
                self._link.send(found)
            facts.gather(learnt, asked, catalogue, list(self._collection.files), config)
        return learnt

    def _evident_obstacle(self, config: pytest.Config) -> str | None:
        return session_safety.obstacle(config, self._collection.files) or safety.evident_obstacle()
