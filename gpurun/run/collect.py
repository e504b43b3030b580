"""Collects every variant before any case runs, so that a mistake in the matrix stops the run first."""

import asyncio
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from gpurun.base import masking
from gpurun.base.errors import IncompleteError, InputError
from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Collected, Variant
from gpurun.process.command import WorkerKind
from gpurun.process.concurrency import together
from gpurun.process.lifecycle import StartFailure
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Overdue, WorkerProcess
from gpurun.worker.messages.job import Describe, Job
from gpurun.worker.messages.protocol import Aborted, Collecting, Ready, Unforkable
from gpurun.worker.messages.results import Facts, Found, Result, Uncollected

_IDLE_TEMPLATES = 8
_TRIES = 3


async def collect_all(
    pool: WorkerPool, variants: Sequence[Variant], on_file: Callable[[str], None]
) -> dict[Variant, Collected]:
    at_once = min((pool.command.jobs(variant.suite) for variant in variants), default=1)
    slots = asyncio.Semaphore(1 if pool.command.has_exclusive_gpus else at_once)  # an import may create a context

    async def one(position: int, variant: Variant) -> Collected:
        kind = pool.command.first_kind(variant)
        job = pool.command.job(kind, "worker", _describe(variant.suite))
        if variant.suite.isolate != "none":
            collected = await _collect_by_file(pool, kind, job, slots, on_file)
            pool.controllers.end(variant)
            return collected
        async with slots:
            if pool.may_fork(variant) and job.company != "alone":
                job.role = "template"
            start_spares = functools.partial(pool.start_spares, kind) if len(variants) == 1 else None
            if start_spares and job.role != "template":
                start_spares()
            collected, process = await collect(pool, kind, job, on_file, start_spares)
            # One that waits for its turn must hold nothing that others may need, such as GPU memory.
            harmless = job.role == "template" and position < _IDLE_TEMPLATES and variant not in pool.obstacles
            if process and (position == 0 or harmless):
                pool.keep(kind, process)
            elif process:
                await pool.dismiss(process, variant.suite)
                pool.controllers.end(variant)
        return collected

    # Last to first, so that the process which collects last is the one that is needed first.
    results = await together(one(*pair) for pair in reversed(list(enumerate(variants))))
    return dict(zip(variants, reversed(results), strict=True))


def _describe(suite: Suite) -> Describe:
    reads = [expression.reads for expression, _ in suite.expressions]
    said = [*(expression.text for expression, _ in suite.expressions), *(str(axis.values) for axis in suite.axes)]
    return Describe(
        constants=[name for read in reads for name in read.constants],
        packages=[name for read in reads for name in read.packages],
        variables=[name for read in reads for name in read.variables],
        words=sorted(set(re.findall(r"\w+", " ".join(said)))),
    )


async def collect(
    pool: WorkerPool,
    kind: WorkerKind,
    job: Job,
    on_file: Callable[[str], None] = lambda file: None,
    on_unforkable: Callable[[], None] | None = None,
) -> tuple[Collected, WorkerProcess | None]:
    """A file that ends the process becomes a record, and a new process collects the rest."""
    suite, fatal, tries = kind.variant.suite, list[Uncollected](), 0
    while True:
        listener = _CollectionListener(on_file, on_unforkable)
        try:
            process = await pool.start(kind, job, listener)
        except InputError as refusal:
            # An option is unknown if the conftest.py that defines it did not load.
            causes = (f"\n{one.nodeid} did not load: {_cause(one.result)}" for one in listener.collected.uncollected)
            raise InputError(str(refusal) + "".join(causes)) from None
        except StartFailure as failure:
            if not failure.process.ranks:
                raise IncompleteError(f"The interpreter or launcher of {kind.variant} {failure}") from None
            result, at = failure.result(suite), listener.at
            if isinstance(failure.event, Aborted):
                return _nothing_collected(job, [*fatal, *listener.collected.uncollected], result), None
            if at.path and at.file and at.path not in job.tests.avoid:
                fatal.append(Uncollected(at.file, at.path, result))
                job.tests.avoid.append(at.path)
            elif (tries := tries + 1) == _TRIES or isinstance(failure.event, Overdue):
                return _nothing_collected(job, fatal, result), None
        else:
            listener.collected.uncollected[:0] = fatal
            return listener.collected, process


def _nothing_collected(job: Job, records: list[Uncollected], result: Result) -> Collected:
    """One record stands for the whole suite. A conftest that did not load may have made that one already."""
    whole = Uncollected(".", job.tests.root, result)
    return Collected([], [*(one for one in records if one.nodeid != "."), whole], Facts(entries=job.tests.entries))


def _cause(result: Result) -> str | None:
    return result.guard.message if result.guard else result.message


class _CollectionListener:
    def __init__(self, on_file: Callable[[str], None], on_unforkable: Callable[[], None] | None) -> None:
        self._on_file, self._on_unforkable = on_file, on_unforkable
        self.collected = Collected()
        self.at = Collecting(None, None)

    def __call__(self, event: object) -> None:
        match event:
            case Collecting():
                self.at = event
                self._on_file(event.file or "")
                masking.declare_public(filter(None, [event.path]))
            case Unforkable() if self._on_unforkable:
                self._on_unforkable()
            case Found():
                self.collected.found.append(event)
            case Uncollected() if all(event.nodeid != seen.nodeid for seen in self.collected.uncollected):
                self.collected.uncollected.append(event)
            case Ready(facts=Facts() as facts):
                self.collected.facts = facts
                masking.declare_public(facts.sources)


async def _collect_by_file(
    pool: WorkerPool, kind: WorkerKind, job: Job, slots: asyncio.Semaphore, on_file: Callable[[str], None]
) -> Collected:
    """Isolated files are never imported together: that may be the very reason to isolate them."""

    async def part(job: Job) -> Collected:
        async with slots:
            collected, process = await collect(pool, kind, job, on_file)
            if process:
                await pool.dismiss(process, kind.variant.suite)
            return collected

    whole = await part(replace(job, role="survey"))
    facts = whole.facts
    for one in await together(part(replace(job, tests=replace(job.tests, only=file))) for file in facts.files):
        known = {record.nodeid for record in whole.uncollected}
        whole.found += one.found
        whole.uncollected += [record for record in one.uncollected if record.nodeid not in known]
        facts.entries = list(dict.fromkeys(facts.entries + one.facts.entries))
        facts.sources = list(dict.fromkeys(facts.sources + one.facts.sources))
        facts.inputs = facts.inputs.joined(one.facts.inputs)
        facts.at_import = facts.at_import.joined(one.facts.at_import)
        facts.modules = sorted({*facts.modules, *one.facts.modules})
        facts.folders = list(dict.fromkeys(facts.folders + one.facts.folders))
        facts.constants |= one.facts.constants
        facts.flaws += one.facts.flaws
    return whole
