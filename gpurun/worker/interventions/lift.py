"""Takes away the guard that skipped a case."""

from dataclasses import dataclass
from typing import Any

from ..messages.evidence import NO_CHALLENGE, Form, Inconclusive, Revealed
from ..messages.job import Intervention
from ..messages.results import FAILURES, Result
from ..messages.tagged import ByType


@dataclass
class Lift(Intervention):
    form: Form
    path: str
    line: int
    hides_cases: bool = False  # it skipped a whole file or folder as that was collected
    use: int | None = None  # the line of the test's decorator, where other decorators share the guard's

    @property
    def precedes_collection(self) -> bool:
        return self.hides_cases or self.form == "class"  # pytest collects a skipped class without its setUpClass

    @property
    def shares_process(self) -> bool:
        return self.hides_cases

    def describe(self) -> str:
        return "without its guard"

    def before_forking(self) -> None:
        from ..guards import lifting

        lifting.prepare(self.form, self.path)

    def before_collecting(self, session: Any) -> None:
        from ..confinement import enforcing
        from ..guards import lifting

        lifting.lift_on_import(self.form, self.path, self.line)
        lifting.before_passing(lambda: enforcing.confine(session.link, session.config))

    def before_running(self, session: Any) -> None:
        from ..confinement import enforcing
        from ..guards import lifting
        from ..probes.challenge import ChallengeProbe

        enforcing.confine(session.link, session.config)
        session.config.pluginmanager.register(guard := lifting.LiftedGuard(self.form, self.path, self.line))
        guard.use = self.use
        session.observer.probes.append(ChallengeProbe(guard, session.checks))
        if self.hides_cases:
            session.executor.without_an_item = lambda: _revealed(session)


def _revealed(session: Any) -> Result:
    """What the file has become without its guard."""
    if obstacles := [one.result for one in session.collection.records]:
        return max(obstacles, key=lambda result: result.outcome in FAILURES)  # type: ignore[no-any-return]
    selected = session.catalogue.selected
    if keys := [key for key, item in selected.items() if not item.get_closest_marker("no_challenge")]:
        return Result("not_run", evidence=ByType.of(Revealed(keys)))
    why = NO_CHALLENGE if selected else "without the guard, it has no cases"
    return Result("not_run", evidence=ByType.of(Inconclusive(why)))
