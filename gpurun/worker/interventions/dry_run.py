"""Runs a simulated case to its end, without data."""

from dataclasses import dataclass
from typing import Any

from ..messages.job import Intervention


@dataclass
class DryRun(Intervention):
    all_configs: bool

    @property
    def shares_process(self) -> bool:
        return True

    def describe(self) -> str:
        return "without data"

    def before_forking(self) -> None:
        from ..dry_run import passing_over

        passing_over.rewrite_the_project()

    def before_running(self, session: Any) -> None:
        from ..dry_run.probe import DryRunProbe
        from ..probes.launches import LaunchProbe
        from ..probes.reach import ReachProbe
        from ..probes.tuning import TuningProbe

        job, plugins = session.link.job, session.config.pluginmanager
        plugins.unregister(session.simulation)
        tuning = TuningProbe(mode="first")
        dry_run = DryRunProbe(session.simulation.machine, job.folder, all_configs=self.all_configs)
        launches = LaunchProbe(job, tracer=None)  # the last to wrap a launch, so that it sees each as it was made
        reach = [probe for probe in session.observer.probes if isinstance(probe, ReachProbe)]
        session.observer.probes[:] = [tuning, dry_run, launches, *reach]
        plugins.register(dry_run)
        plugins.register(launches)
