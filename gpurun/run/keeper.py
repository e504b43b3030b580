"""Keeps what a run finds out: in its observations for the report, and in the journal for --resume."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from gpurun.attempts.attempt import Attempt, own
from gpurun.attempts.observations import Observations
from gpurun.attempts.sessions import SessionEnd
from gpurun.attempts.tasks import Task, first_task
from gpurun.plan import build
from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Variant
from gpurun.run import fingerprint
from gpurun.run.journal import Digests, JournalEntry, JournalLine
from gpurun.run.state import State
from gpurun.worker.messages.evidence import Inputs
from gpurun.worker.messages.job import Job
from gpurun.worker.messages.protocol import Concluded, Replay, SessionEnded
from gpurun.worker.messages.results import Found, Result


class Onlooker(Protocol):
    """Whoever shows the run's progress."""

    def phase(self, title: str, total: int | None) -> None: ...

    def collecting(self, file: str) -> None: ...

    def advance(self, case: PlannedCase, result: Result) -> None: ...


class Onlookers(Protocol):
    def of(self, name: str) -> Onlooker: ...


class RunKeeper:
    def __init__(
        self, seen: Observations, variants: Sequence[Variant], onlooker: Onlooker, state: State | None
    ) -> None:
        self.seen = seen
        self._variants = {str(variant): variant for variant in variants}
        self._onlooker, self._state = onlooker, state
        self._creators: set[str] = set()
        self._digests: dict[str, str] = {}

    def conclude(self, case: PlannedCase, attempts: list[Attempt]) -> None:
        self.seen.add(case.id, *attempts)
        if result := attempts[-1].result:
            self._onlooker.advance(case, result)
        # A case that adds others is run again on resuming, since only it can bring them back.
        self.note(case, attempts, is_void=case.id in self._creators)

    def note(self, case: PlannedCase, attempts: list[Attempt], *, is_void: bool) -> None:
        if self._state and attempts[0].result:
            if digests := self.new_digests([entry := JournalEntry(case.id, attempts, is_void)]):
                self._state.append_to_journal(digests)
            self._state.append_to_journal(entry)

    def new_digests(self, lines: Iterable[JournalLine], *more: Inputs) -> Digests | None:
        """Of what these have read, and the journal does not have yet."""
        entries = (line for line in lines if isinstance(line, JournalEntry) and line.is_own)
        results = (attempt.result for entry in entries for attempt in entry.attempts if attempt.result)
        new: dict[str, str] = {}
        for read in filter(None, [*more, *(result.evidence.find(Inputs) for result in results)]):
            new |= (taken := fingerprint.digests(read, self._digests))
            self._digests |= taken
        return Digests(new) if new else None

    def plan_added(self, creator: PlannedCase, found: Found) -> list[Task]:
        self._creators.add(creator.id)
        added = build.add_late(self.seen.plan, creator, found, self.seen.collections[creator.variant])
        return [first_task(case, simulated=self.seen.plan.machine.simulated) for case in added if case.is_runnable]

    def take_notice(self, job: Job, notice: SessionEnded) -> None:
        if job.role not in ("worker", "template", "controller") or job.change:
            return
        end = SessionEnd(job.variant, notice.failure, notice.warnings, notice.idle, notice.without_cuda)
        sessions = self.seen.sessions[self._variants[job.variant]]
        if job.role != "controller" or end.failure:
            sessions.add(end)
        if not end.idle:
            sessions.add_summaries(notice.summaries, of_all_cases=job.role == "controller")
        if self._state and not end.idle and (job.role != "controller" or end.failure):
            self._state.append_to_journal(end)

    def for_the_controller(self, variant: Variant) -> tuple[Replay, bool]:
        """A variant's cases that have ended, and whether it has hooks that no one session has told of them all."""
        cases, workers = [], set()
        for case in (case for case in self.seen.plan.cases if case.variant is variant and case.is_runnable):
            if case.item and (result := self.seen.result(case.id)) and result.outcome != "not_run":
                message = result.guard.message if result.guard else result.message
                cases.append(Concluded(case.item.key, case.nodeid, result.outcome, result.duration, message))
                workers |= {attempt.worker for attempt in own(self.seen.attempts[case.id]) if attempt.worker}
        lost_one = any(case.outcome in ("crashed", "timeout") for case in cases)
        return Replay(cases), self.seen.collections[variant].facts.has_reporting_hooks and (
            len(workers) > 1 or lost_one
        )
