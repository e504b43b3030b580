"""One pytest session: collect, then either serve as a template for forks or run cases."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import streams
from .collect import facts
from .collect.catalogue import Catalogue
from .collect.collection import Collection
from .collect.supply import Supply
from .execute import coverage, overrides
from .execute.executor import Executor
from .execute.observer import Observer
from .fork import forking, lazy_cuda, safety, session_safety
from .guards import declared, lifting
from .job import Describe, Lift, Simulate, WatchCalls
from .link import Link
from .probes.calls import CallProbe
from .probes.challenge import ChallengeProbe
from .probes.cuda_state import CudaProbe
from .protocol import Ready, Refused, RunCases, Unforkable
from .results import Facts

_COLLECTION_THRESHOLD = 100_003


def run(link: Link) -> None:
    job = link.job
    session = Session(link)
    plugins = [overrides.Overrides(link), coverage.SharedCoverage(link), session.collection, session.supply]
    plugins += [session.observer, session]
    declared.install(job.settings.find(Lift))
    if simulate := job.settings.find(Simulate):
        from .simulation import plugin

        plugins.append(simulation := plugin.Simulation(simulate))
        session.observer.probes.append(simulation)
        session.collection.examine_skip = plugin.examine_collection_skip
    else:
        session.observer.probes.append(CudaProbe())
        if job.role == "template":
            lazy_cuda.begin()
    if watch := job.settings.find(WatchCalls):
        session.observer.probes.append(CallProbe(watch.targets))
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *job.tests.args]
    sys.argv += session.collection.arguments
    if pytest.main(sys.argv[1:], plugins) == pytest.ExitCode.USAGE_ERROR and not session.ready:
        streams.flush()
        with open(link.path("log"), errors="replace") as log:
            link.send(Refused(log.read()[-2000:].strip(), usage=True))


class Session:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.collection = Collection(link)
        self.supply = Supply(link.job.tests.supplied)
        self.observer = Observer(link)
        self.ready = False
        self._may_be_forked = link.job.role == "template"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None]:
        if lift := self._link.job.settings.find(Lift):  # only now, to get ahead of pytest's own import hook
            lifting.lift_on_import(lift)
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "no_challenge: gpurun never runs this test with its guard lifted")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None]:
        overrides.mute_terminal(session.config)
        # Nearly all that collection allocates stays alive, so looking for garbage in it is time lost.
        thresholds = gc.get_threshold()
        gc.set_threshold(_COLLECTION_THRESHOLD, *thresholds[1:])
        yield
        if gc.get_threshold()[0] == _COLLECTION_THRESHOLD:
            gc.set_threshold(*thresholds)
            if gc.isenabled():  # a test that looks for leaks must not find the garbage that was put off
                gc.collect()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if self._may_be_forked and self._evident_obstacle(collector.config):
            self._may_be_forked = False
            self._link.send(Unforkable())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        link, config = self._link, session.config
        capture: Any = config.pluginmanager.get_plugin("capturemanager")
        catalogue = Catalogue(session, self.collection)
        learnt = self._describe(catalogue, config)
        lazy_cuda.end()
        streams.name_capture_files(link, capture)
        self.ready = True
        obstacle = (self._evident_obstacle(config) or safety.obstacle(link)) if link.job.role == "template" else None
        link.send(Ready(obstacle, learnt))

        while (order := forking.serve(link, lifting.prepare)) is None:
            streams.name_capture_files(link, capture)
            config.pluginmanager.set_blocked("nfplugin")  # the template saves the list of cases
            overrides.separate_basetemp(config, link)
            link.send(Ready())
        if isinstance(order, RunCases):
            lazy_cuda.catch_up()
        if lift := link.job.settings.find(Lift):
            config.pluginmanager.register(guard := lifting.LiftedGuard(lift))
            self.observer.probes.append(ChallengeProbe(guard))
        os.truncate(link.path("log"), 0)  # so that a crash is not shown with pytest's banner
        Executor(link, catalogue.items, self.observer).run(order)
        config.option.tbstyle = "no"  # nobody reads pytest's list of failures, which takes quadratic time
        return True

    def _describe(self, catalogue: Catalogue, config: pytest.Config) -> Facts:
        learnt = Facts()
        for probe in self.observer.probes:
            probe.collected(learnt)
        if asked := self._link.job.settings.find(Describe):
            for found in catalogue.describe(self.supply.functions):
                self._link.send(found)
            facts.gather(learnt, asked, catalogue, list(self.collection.files), config)
        return learnt

    def _evident_obstacle(self, config: pytest.Config) -> str | None:
        return session_safety.obstacle(config, self.collection.files) or safety.evident_obstacle()
