"""One pytest session: collect, then either serve as a template for forks or run cases."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import calls, coverage, declared, deferral, environment, forking, lifting, overrides, paths, safety, streams
from .catalogue import Catalogue
from .collection import Collection
from .executor import Executor
from .link import Link
from .messages import Facts, Ready, Refused, Unforkable
from .observer import Observer
from .supply import Supply

_COLLECTION_THRESHOLD = 100_003


def run(link: Link) -> None:
    job = link.job
    session = Session(link)
    plugins = [overrides.Overrides(link), coverage.SharedCoverage(link), session.collection, session.supply]
    plugins += [session.observer, session]
    declared.install(job.lift)
    if job.profile:
        from .simulation import plugin

        plugins.append(simulation := plugin.Simulation(job))
        session.observer.witnesses.append(simulation)
        session.collection.doubt = lambda error: plugin.doubt_about_skip(error, None)
    elif job.template:
        deferral.begin()
    if job.calls:
        session.observer.witnesses.append(session.watch)
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *job.args]
    sys.argv += session.collection.arguments
    if pytest.main(sys.argv[1:], plugins) == pytest.ExitCode.USAGE_ERROR and not session.ready:
        streams.flush()
        with open(link.path("log"), errors="replace") as log:
            link.send(Refused(log.read()[-2000:].strip(), usage=True))


class Session:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.collection = Collection(link)
        self.supply = Supply(link.job.supplied)
        self.observer = Observer(link)
        self.watch = calls.Watch(link.job.calls)
        self.ready = False
        self._hopeful = link.job.template and link.job.describe

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None]:
        if self._link.job.lift:  # only now, to get ahead of pytest's own import hook
            lifting.lift_on_import(self._link.job.lift)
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
        gc.freeze()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if self._hopeful and self._evident_obstacle(collector.config):
            self._hopeful = False
            self._link.send(Unforkable())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        link, config = self._link, session.config
        capture: Any = config.pluginmanager.get_plugin("capturemanager")
        catalogue = Catalogue(session, self.collection)
        facts = Facts()
        self.watch.resolve(facts)
        if link.job.describe:
            for found in catalogue.describe(self.supply.functions):
                link.send(found)
            self._gather(facts, catalogue, config)
        deferral.end()
        streams.name_capture_files(link, capture)
        self.ready = True
        obstacle = (self._evident_obstacle(config) or safety.obstacle(link)) if link.job.template else None
        link.send(Ready(obstacle, facts))

        while (order := forking.serve(link, lifting.prepare)) is None:
            streams.name_capture_files(link, capture)
            config.pluginmanager.set_blocked("nfplugin")  # the template saves the list of cases
            link.send(Ready())
        overrides.separate_basetemp(config, link)
        if link.job.lift:
            self.observer.witnesses.append(lifting.Challenge(link.job.lift))
        os.truncate(link.path("log"), 0)  # so that a crash is not shown with pytest's banner
        Executor(link, catalogue.items, self.observer).run(config, order)
        config.option.tbstyle = "no"  # nobody reads pytest's list of failures, which takes quadratic time
        return True

    def _gather(self, facts: Facts, catalogue: Catalogue, config: pytest.Config) -> None:
        job = self._link.job
        loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        own = [path for path in loaded if isinstance(path, str) and paths.is_the_projects(path)]
        facts.entries = list(catalogue.entries)
        facts.files = list(self.collection.files)
        facts.sources = [*facts.files, *own, *([str(config.inipath)] if config.inipath else [])]
        facts.constants = catalogue.constants(job.constants)
        facts.packages = environment.packages(job.packages)
        facts.variables = environment.variables(job.variables)
        facts.coverage = coverage.is_measured(config)

    def _evident_obstacle(self, config: pytest.Config) -> str | None:
        if coverage.is_measured(config):
            return "coverage is being measured"
        # What it ends was begun once, and the first fork to finish would end it for all.
        for hook in ("pytest_sessionfinish", "pytest_unconfigure"):
            if conftest := overrides.conftest_with(config, hook):
                return f"{paths.shown(conftest)} implements {hook}"
        return safety.evident_obstacle()
