"""Shows whether a pass depends on what happened to lie in new memory, and in which allocation's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task
from gpurun.base.words import counted, first_line
from gpurun.plan.model import PlannedCase
from gpurun.trials import control, subjects
from gpurun.trials.predecessors import FOR_EACH_CAUSE, cause_of
from gpurun.trials.subjects import SURVEY, Subject
from gpurun.worker.interventions.fill_memory import FillMemory
from gpurun.worker.messages.evidence import Experimented
from gpurun.worker.messages.results import Flaw

NAME = "filled"
_CONFIRMATIONS = 2  # since a flaky case would sometimes fail by chance


def due(seen: Observations) -> list[Task]:
    """One case of each test shows whether its others are worth a run. Failures are narrowed down meanwhile."""
    of_all = [one for one in subjects.of(seen, NAME) if one.launches.has_torch]
    shown = {one: one.shown(SURVEY) for one in of_all}
    scouts = {one.test: one for one in sorted(of_all, key=lambda one: (bool(shown[one]), -one.result.duration))}
    tasks = _narrowing([one for one in of_all if shown[one] == "fails"])
    for one in (one for one in of_all if not shown[one]):
        scout = scouts[one.test]
        if one.kernels or one is scout or scout.seen.allocations or scout.seen.written:
            tasks.append(one.task(NAME, SURVEY))
    return tasks


def read(case: PlannedCase, attempts: Sequence[Attempt]) -> Flaw | None:
    if not (fill := _culprit(attempts)) or not fill.lines:
        return None
    result, (file, _, line) = control.results(attempts, fill)[-1], fill.lines[0].rpartition(":")
    survey = control.results(attempts, SURVEY)[-1].evidence.find(Experimented) or Experimented()
    made = survey.allocations[fill.lines[0]]
    memory = f"the memory that {made.within} allocates" if made.within else "this memory"
    memory += f", with that of {counted(len(fill.lines) - 1, 'other line')}," if fill.lines[1:] else ""
    how = f"at {result.file}:{result.line}" if result.line else f"so: {first_line(result.message or result.outcome)}"
    message = f"Once {memory} holds NaN or a large integer, the test fails {how}"
    return Flaw("uninitialised_read", f"{message.rstrip('.')}.", file, int(line), made.source)


def _culprit(attempts: Sequence[Attempt]) -> FillMemory | None:
    fills = (replace(fill, fresh=False) for fill, _ in changed(attempts, FillMemory) if fill.lines)
    certain = (fill for fill in fills if control.shown(attempts, fill, times=_CONFIRMATIONS) == "fails")
    return min(certain, key=lambda fill: len(fill.lines or ()), default=None)


def _narrowing(failed: list[Subject]) -> list[Task]:
    """Cases that fail alike may well have one culprit, so most wait for the first few to find it."""
    known = {fill.lines[0]: None for one in failed if (fill := _culprit(one.attempts)) and fill.lines}
    tasks, searching = [], Counter[object]()
    for one in (one for one in failed if not _culprit(one.attempts)):
        suspects = [line for line in known if line in one.seen.allocations]
        if (suspects or searching[cause_of(one.survey)] < FOR_EACH_CAUSE) and (task := _next_step(one, suspects)):
            tasks.append(task)
            searching[cause_of(one.survey)] += 1
    return tasks


def _next_step(one: Subject, suspects: Iterable[str]) -> Task | None:
    """It starts from the top in each round, and halves the lines for as long as one half is enough."""
    lines, parts = list(one.seen.allocations), [[line] for line in suspects]
    while lines[1:]:
        for part in (*parts, lines[len(lines) // 2 :], lines[: len(lines) // 2]):
            if not (shown := one.shown(FillMemory(part))):
                return one.task(NAME, FillMemory(part))
            if shown == "fails":
                break
        else:
            break
        lines, parts = part, []
    is_due = lines and not one.shown(FillMemory(lines), times=_CONFIRMATIONS)
    return one.task(NAME, FillMemory(lines), times=_CONFIRMATIONS) if is_due else None
