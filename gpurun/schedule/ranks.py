"""One result for a case, from those of its ranks."""

from collections.abc import Mapping
from dataclasses import replace

from gpurun.base.words import listed
from gpurun.schedule.assignment import RunningTask
from gpurun.schedule.messages import ALL_RANKS, WorkerDied
from gpurun.worker.messages.evidence import GuardTrace
from gpurun.worker.messages.results import FAILURES, Result, joined_evidence

_WORST_FIRST = ("crashed", "timeout", "failed", "error", "skipped", "xfailed", "xpassed", "passed", "not_run")


def combine(results: Mapping[int, Result]) -> Result:
    """`results` is in the order in which the ranks reported, so that ties go to the first."""
    rank = min(results, key=lambda rank: _WORST_FIRST.index(results[rank].outcome))
    whole = replace(results[rank], ranks=[results[rank] for rank in sorted(results)])
    whole.began = any(result.began for result in results.values())
    whole.duration = max(result.duration for result in results.values())
    whole.evidence = joined_evidence(results[rank], results.values())
    skipped = [rank for rank, result in results.items() if result.guard and not result.guard.in_part]
    if whole.outcome in FAILURES:
        first = next(rank for rank, result in results.items() if result.outcome in FAILURES or result.guard)
        whole.message = f"Rank {rank}: {whole.message}"
        whole.note = f"Rank {first} went first." if first != rank else whole.note
    if 0 < len(skipped) < len(results):
        guard = results[skipped[0]].guard
        whole.evidence.discard(GuardTrace)
        if guard and whole.outcome not in FAILURES:
            whole.outcome, whole.file, whole.line = "error", guard.file, guard.line
            whole.message = f"It skipped only on rank {listed(map(str, sorted(skipped)))}: {guard.message}"
    return whole


def disagree(results: Mapping[int, Result]) -> bool:
    """Ranks that took different paths may have left their collectives out of step."""
    return len({(result.outcome, result.file, result.line) for result in results.values()}) > 1


def after_a_kill(
    running: RunningTask, remains: Mapping[int, Result], death: WorkerDied | None, now: float
) -> dict[int, Result]:
    """Each rank's result, once a death or a hang has ended them all. Only the rank at fault is blamed."""
    results = dict(running.results)
    culprit = death.rank if death else ALL_RANKS
    troubled = next((rank for rank, result in results.items() if result.outcome != "passed"), ALL_RANKS)
    # Ranks wait for each other before they tear down. Those that got there are not at fault.
    late = [rank for rank in remains if rank not in results]
    late = late or [rank for rank in remains if rank not in running.finished]
    for rank in sorted({*late, culprit} - {ALL_RANKS}, key=lambda rank: rank != culprit):
        result = replace(remains[rank], began=running.began, duration=round(now - running.since, 3))
        blamed = culprit if death else ALL_RANKS if rank in results else troubled
        if blamed not in (ALL_RANKS, rank):
            result.outcome, result.message = "not_run", f"It was ended, since rank {blamed} could not go on."
        results[rank] = result
    return results
