"""Gives out workers that have collected, by the quickest way that is safe.

That is a fork of a template, which has collected; or else a fork of a process that has
imported the suite's `preload` modules; or else a fresh process.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Variant
from gpurun.runner import lifecycle
from gpurun.runner.crew import Crew
from gpurun.runner.hub import Hub
from gpurun.runner.lifecycle import Listener, StartFailure, await_ready
from gpurun.runner.recipes import Recipes, Setting
from gpurun.runner.tasks import cancel, together
from gpurun.worker.job import Job, Lift, Preload


@dataclass
class _Lineage:
    """The idle processes of one setting."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    template: Crew | None = None
    preloaded: Crew | None = None
    spares: list[asyncio.Future[Crew]] = field(default_factory=list)  # each to be a worker itself
    given_out: int = 0


class Nursery:
    def __init__(self, hub: Hub, recipes: Recipes) -> None:
        self.hub, self.recipes = hub, recipes
        self.obstacles: dict[Variant, str] = {}  # to forking a variant's workers after collection
        self.unclean: list[tuple[Suite, str]] = []
        self._lineages: dict[Setting, _Lineage] = defaultdict(_Lineage)
        self._retiring: list[asyncio.Task[None]] = []
        self._preloading = asyncio.Lock()

    def may_fork(self, variant: Variant) -> bool:
        return variant.suite.fork and self.recipes.shares_collection(variant) and variant not in self.obstacles

    async def worker(self, setting: Setting, lift: Lift | None = None, only: str | None = None) -> Crew:
        """A crew that waits for its first cases. `only` is all that a fresh one need collect."""
        job, lineage = self.recipes.job(setting, "worker", lift), self._lineages[setting]
        lineage.given_out += 1
        # With one job, the first worker is a process that collected for itself, exactly as under pytest.
        like_pytest = job.company == "alone" and lineage.given_out == 1 and not lift
        before_collection = setting.only or (lift and lift.form == "class")
        if not like_pytest and not before_collection and (template := await self._template(setting)):
            return await await_ready(self.hub.fork(template, job), setting.variant.suite)
        while lineage.spares and not lift:
            with contextlib.suppress(StartFailure):
                if not (spare := await lineage.spares.pop()).ended.done():
                    return spare
        job.tests.only = setting.only or only
        return await self.start(setting, job)

    async def start(self, setting: Setting, job: Job, listen: Listener | None = None) -> Crew:
        """A new process, once it has collected."""
        parent = await self._preloaded(setting) if setting.variant.suite.preload and job.company != "ranks" else None
        crew = self.hub.fork(parent, job) if parent else self.hub.start(job, *self.recipes.command(setting, job))
        await await_ready(crew, setting.variant.suite, listen)
        if crew.obstacle:
            self.obstacles[setting.variant] = crew.obstacle
        return crew

    def keep(self, setting: Setting, crew: Crew) -> None:
        """Takes in a process that has collected, as the template or else as the next worker."""
        if crew.job.role == "template" and not crew.obstacle:
            self._lineages[setting].template = crew
        else:
            self._lineages[setting].spares.append(spare := asyncio.get_running_loop().create_future())
            spare.set_result(crew)

    def start_spares(self, setting: Setting) -> None:
        """Has the other workers collect now, beside the first, since they cannot be forked from it."""
        suite, spares = setting.variant.suite, self._lineages[setting].spares
        unconstrained = suite.gpus is None and not (setting.devices or suite.memory_gb or suite.exclusive)
        if unconstrained and self.recipes.shares_collection(setting.variant) and not spares:
            starts = (self.start(setting, self.recipes.job(setting)) for _ in range(self.recipes.jobs(suite) - 1))
            spares.extend(map(asyncio.ensure_future, starts))

    def release_spares(self) -> None:
        """Idle, they may still hold GPU memory."""
        for setting, lineage in self._lineages.items():
            self._retire(setting, lineage.spares)
            lineage.spares = []

    def release(self, keep: Callable[[Setting], bool]) -> None:
        """Lets go of the idle processes of other settings."""
        for setting in [setting for setting in self._lineages if not keep(setting)]:
            lineage = self._lineages.pop(setting)
            self._retire(setting, lineage.spares, lineage.template, lineage.preloaded)

    async def dismiss(self, crew: Crew, suite: Suite) -> None:
        if fault := await lifecycle.dismiss(crew, suite):
            self.unclean.append((suite, fault))

    async def close(self) -> None:
        self.release(keep=lambda _: False)
        await asyncio.gather(*self._retiring, return_exceptions=True)

    async def _template(self, setting: Setting) -> Crew | None:
        lineage = self._lineages[setting]
        async with lineage.lock:
            if self.may_fork(setting.variant) and (not lineage.template or lineage.template.ended.done()):
                self.keep(setting, await self.start(setting, self.recipes.job(setting, "template")))
        return lineage.template if self.may_fork(setting.variant) else None

    async def _preloaded(self, setting: Setting) -> Crew | None:
        suite, setting = setting.variant.suite, replace(setting, only=None)
        async with self._preloading:
            lineage = self._lineages[setting]
            if not lineage.preloaded or lineage.preloaded.ended.done():
                job = self.recipes.job(setting, "preloader", Preload(list(suite.preload)))
                lineage.preloaded = await await_ready(self.hub.start(job, *self.recipes.command(setting, job)), suite)
        return None if lineage.preloaded.obstacle else lineage.preloaded

    def _retire(self, setting: Setting, spares: Sequence[asyncio.Future[Crew]], *parents: Crew | None) -> None:
        async def in_turn() -> None:
            await cancel(spares)
            ready = [spare.result() for spare in spares if not spare.cancelled() and not spare.exception()]
            await together(self.dismiss(crew, setting.variant.suite) for crew in ready)
            for crew in parents:
                if crew and not crew.ended.done():
                    await self.dismiss(crew, setting.variant.suite)

        self._retiring.append(asyncio.ensure_future(in_turn()))
