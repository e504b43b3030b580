"""Has pytest-cov report on the data of all workers, with the project's own options."""

import time
from collections.abc import Mapping

from gpurun.plan.variants import Collected, Variant
from gpurun.process.command import WorkerKind
from gpurun.process.lifecycle import collection_timeout
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Ended, Overdue
from gpurun.run.collect import collect
from gpurun.worker.messages.protocol import Stop
from gpurun.worker.messages.results import Coverage


async def report(pool: WorkerPool, collections: Mapping[Variant, Collected]) -> Coverage | None:
    """Once for each set of options, since suites may measure different packages or have different thresholds."""
    measured = {one.facts.coverage_options: variant for variant, one in collections.items() if one.facts.coverage}
    reports = [found for variant in measured.values() if (found := await _report(pool, variant))]
    shortfalls = " ".join(one.shortfall for one in reports if one.shortfall)
    return Coverage("".join(one.text for one in reports), shortfalls or None) if reports else None


async def _report(pool: WorkerPool, variant: Variant) -> Coverage | None:
    kind = WorkerKind(variant)
    job = pool.command.job(kind, "coverage")
    _, process = await collect(pool, kind, job)
    coverage, deadline = None, time.monotonic() + collection_timeout(variant.suite)
    if process:
        process.send(Stop())
        while not isinstance(event := (await process.next(deadline))[1], (Ended, Overdue)):
            coverage = event if isinstance(event, Coverage) else coverage
    return coverage
