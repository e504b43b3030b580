"""One pytest session: collect, then either serve as a template for forks or run cases."""

import gc
import os
from collections.abc import Generator
from typing import Any

import pytest

from ..collect import facts, for_a_map
from ..collect.catalogue import Catalogue
from ..collect.collection import Collection
from ..collect.supply import Supply
from ..execute import overrides
from ..execute.ending import Ending
from ..execute.executor import Executor
from ..execute.foreign_loop import ForeignLoop
from ..execute.observer import Observer
from ..fork import forking, lazy_cuda, safety, session_safety
from ..guards import declared, switches
from ..kernels import sanitizer
from ..messages.job import Describe, FindSwitches, ForAMap, OneOfMany, RecordLaunches, Sanitize, Simulate, WatchCalls
from ..messages.protocol import (
    Aborted,
    NeedsController,
    Ready,
    Refused,
    RunCases,
    SessionEnded,
    Unforkable,
    WorkerInputs,
)
from ..messages.results import Facts
from ..patches import dynamo, pytest_compat
from ..probes.calls import CallProbe
from ..probes.checks import CheckProbe
from ..probes.child_errors import ChildErrorProbe
from ..probes.cuda_state import CudaProbe
from ..probes.inputs import InputProbe
from ..probes.launches import LaunchProbe
from ..probes.leaks import LeakProbe
from ..probes.memory import MemoryProbe
from ..probes.reach import ReachProbe
from ..probes.recording import Recorder
from ..probes.sanitizer import SanitizerProbe
from ..probes.tuning import TuningProbe
from ..probes.warnings import WarningProbe
from ..probes.xfail import XfailProbe
from ..process import children, cuda, streams
from ..process.link import Link
from ..reporting import coverage, hooks, identity, log_file, own_files, terminal
from ..review.review import Review

_COLLECTION_THRESHOLD = 100_003


class WorkerSession:
    """An intervention acts through its public attributes."""

    def __init__(self, link: Link) -> None:
        self.link, job = link, link.job
        self.collection, self._supply = Collection(link), Supply(job.tests.supplied)
        self.observer, self._ending, self._warnings = Observer(link), Ending(), WarningProbe()
        self._plugins = [overrides.Overrides(link), coverage.SharedCoverage(link), self.collection, self._supply]
        self._summaries = terminal.Summaries(link)
        self._plugins += [self.observer, self._warnings, self._summaries, self]
        self._recorder: Recorder | None = None
        self.executor: Executor | None = None
        self._foreign_loop: ForeignLoop | None = None
        self._ready = self._has_controller = False
        self._may_be_forked = job.role == "template"
        declared.install(simulating=bool(job.settings.find(Simulate)))
        self.observer.probes.append(self._warnings)
        self._review, self.checks, leaks = Review(), CheckProbe(link), LeakProbe()
        self._plugins += [self._review, leaks]
        self.observer.probes.append(leaks)
        if simulate := job.settings.find(Simulate):
            from ..simulation import plugin, skips

            self.simulation = plugin.Simulation(simulate, job.folder)
            self._plugins.append(self.simulation)
            self.observer.probes.append(self.simulation)
            self.collection.examine_error = skips.of_collection
        else:
            self.tuning = TuningProbe()
            self.observer.probes += [
                XfailProbe(),
                CudaProbe(job.sticky_errors),
                self.tuning,
                self.checks,
                ChildErrorProbe(link),
                MemoryProbe(),
            ]
            self.observer.probes.append(InputProbe())
            if job.role == "template":
                lazy_cuda.begin()
        if watch := job.settings.find(WatchCalls):
            self.observer.probes.append(CallProbe(watch.targets))
        if record := job.settings.find(RecordLaunches):
            self.launches = LaunchProbe(job, record.tracer)
            self._plugins.append(self.launches)
            self.observer.probes.append(self.launches)
        if (mapping := job.settings.find(ForAMap)) and mapping.records:
            self._plugins.append(reach := ReachProbe(job.folder))
            self.observer.probes.append(reach)
        if job.settings.find(Sanitize):
            self.observer.probes.append(SanitizerProbe(link.path(sanitizer.LOG)))

    def run(self) -> None:
        dynamo.hide_the_worker()
        identity.on_being_asked = self._await_controller
        log_file.share(self.link)
        if not self.link.job.writes_files:
            own_files.protect(lambda source: True)
        status, log = self._ending.run(self.link, self.collection.arguments, self._plugins)
        own_files.is_exiting = True
        if self._recorder:
            self._recorder.end()
        self._say_how_it_ended(status, log)

    def _await_controller(self) -> None:
        """Before any case, since a suite that knows of xdist may count on what only its controller sets up."""
        if self.link.job.settings.find(OneOfMany) and not (
            self._has_controller or self._ready or self.link.is_inherited
        ):
            self._has_controller = True
            self.link.send(NeedsController())
            if isinstance(order := self.link.receive(), WorkerInputs):
                identity.add_inputs(order.inputs)

    def _say_how_it_ended(self, status: int, log: str) -> None:
        if not self._ready and status == pytest.ExitCode.USAGE_ERROR:
            self.link.send(Refused(log[-2000:].strip(), usage=True))
        elif not self._ready:
            self.link.send(Aborted(self._ending.describe(status, log)))
        else:
            blamed = self.executor.ended_by if self.executor else None
            failure = self._ending.failure(status, log, cases_failed=self.observer.saw_a_failure, blamed=blamed)
            warned, used_cuda = self._warnings.take_those_outside_cases(), children.started or cuda.is_initialised()
            self.link.send(SessionEnded(failure, warned, not self.executor, not used_cuda, self._summaries.by_source))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self.config = early_config
        if self.link.job.settings.find(FindSwitches):
            switches.look_for(early_config)
        if change := self.link.job.change:  # only now, to get ahead of pytest's own import hook
            change.before_collecting(self)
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
            self.link.send(Unforkable())

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """After those of conftests and plugins, and in place of pytest's own."""
        if self._foreign_loop:
            self._foreign_loop.run_once()
        else:
            self._serve(session)
        return True

    def _serve(self, session: pytest.Session) -> None:
        link, config = self.link, session.config
        capture: Any = config.pluginmanager.get_plugin("capturemanager")
        self.catalogue = catalogue = Catalogue(
            session, self.collection, self._supply.functions, self._review, link.job.settings.find(Describe)
        )
        learnt = self._describe(catalogue, config)
        if is_reported := hooks.report_on_the_run(config):
            self._await_controller()
        terminal.mute(session)
        lazy_cuda.end()
        streams.name_capture_files(link, capture)
        self._ready = True
        obstacle = (self._evident_obstacle(config) or safety.obstacle(link)) if link.job.role == "template" else None
        link.send(Ready(obstacle, learnt))

        while (order := forking.serve(link)) is None:
            streams.name_capture_files(link, capture)
            overrides.separate_basetemp(config, link)
            self._warnings.take_those_outside_cases()  # and reports these
            link.send(Ready())
        os.truncate(link.path("log"), 0)  # so that a crash is not shown with pytest's banner
        if not isinstance(order, RunCases) or not link.job.writes_files:
            own_files.protect(lambda source: True)
            pytest_compat.stop_logging_to_file(config)
        elif is_reported or self._has_controller:
            config.pluginmanager.register(recorder := Recorder(link, config, catalogue.items))
            self.observer.probes.append(recorder)
            self._recorder = recorder
        if isinstance(order, RunCases):
            self._run_cases(order)
        elif link.job.role == "template":
            gc.freeze()  # each fork has finalised its copy of all this, and the run need not wait for one more
        config.option.tbstyle = "no"  # nobody reads pytest's list of failures, which takes quadratic time

    def _run_cases(self, order: RunCases) -> None:
        lazy_cuda.catch_up()
        self.executor = Executor(self.link, self.catalogue, self.observer)
        if change := self.link.job.change:
            change.before_running(self)
            self.executor.apply = lambda its_own: its_own.before_case(self)
            if not change.reuses_process:
                change.before_case(self)
        for probe in self.observer.probes:
            probe.begin(self.link.job, order)
        self.executor.run(order)

    def _describe(self, catalogue: Catalogue, config: pytest.Config) -> Facts:
        learnt = Facts(most_warnings=terminal.take_over_warning_limit(config))
        for probe in self.observer.probes:
            probe.collected(learnt)
        if asked := self.link.job.settings.find(Describe):
            learnt.flaws = self._review.read(catalogue.selected.values())
            mapping = self.link.job.settings.find(ForAMap)
            for found in catalogue.describe():
                found.function.fixtures = for_a_map.fixtures(catalogue.items[found.items[0].key]) if mapping else ""
                self.link.send(found)
            facts.gather(learnt, asked, catalogue, list(self.collection.files), config)
            if mapping:
                for_a_map.add(learnt, mapping, self.link.job, config)
        return learnt

    def _evident_obstacle(self, config: pytest.Config) -> str | None:
        return session_safety.obstacle(config, self.collection.files) or safety.evident_obstacle()
