"""The base of the changes that end with their case, and their control run."""

from dataclasses import dataclass
from typing import Any

from ..messages.evidence import Experimented
from ..messages.job import Intervention


@dataclass(kw_only=True)
class Experiment(Intervention):
    fresh: bool = False  # it is to have a process of its own all the same

    @property
    def reuses_process(self) -> bool:
        return not self.fresh

    @property
    def shares_process(self) -> bool:
        return not self.fresh

    def is_borne_out(self, seen: Experimented) -> bool:
        """Whether a pass under it says anything. A cache may have kept the case from launching the kernel again."""
        return seen.was_reached

    def before_forking(self) -> None:
        from ..experiments import extensions

        extensions.loaded()

    def before_running(self, session: Any) -> None:
        """The same for all of them, so that a control run differs in nothing but the change."""
        from ..confinement import enforcing
        from ..experiments.probe import ExperimentProbe
        from ..probes.cuda_state import CudaProbe
        from ..probes.guard import GuardProbe
        from ..probes.memory import MemoryProbe
        from ..reporting import hooks

        hooks.stop_reruns(session.config)
        enforcing.confine(session.link, session.config)  # a wrong result must not replace a saved one
        session.tuning.imposed, session.experiment = "first", ExperimentProbe(session.launches)
        kept = [one for one in session.observer.probes if isinstance(one, (GuardProbe, CudaProbe, MemoryProbe))]
        session.observer.probes[:] = [*kept, session.tuning, session.experiment]


@dataclass
class ChangeNothing(Experiment):
    after: str  # the change under which the case has just failed

    def describe(self) -> str:
        return "unchanged" if self.fresh else "unchanged, in the same process"
