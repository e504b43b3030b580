"""Lets every autotune config face a case's checks. One run tries a config of each kernel in its case."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpurun.attempts.attempt import Attempt, changed, own_result
from gpurun.attempts.observations import Observations
from gpurun.attempts.tasks import Task, trial_task
from gpurun.plan.model import PlannedCase
from gpurun.trials import control
from gpurun.worker.interventions.use_configs import UseConfigs
from gpurun.worker.messages.evidence import TunedKernel, Tuning
from gpurun.worker.messages.results import FAILURES, PASSES, Result

NAME = "config"
_MOST_TRIES = 2  # of a config that turns out not to fit: with the largest arguments, and then with the smallest
Choice = tuple[str, str]  # a kernel, and one of its configs
Choices = frozenset[Choice]


@dataclass
class ConfigRecord:
    """Of a case that passed with the first config of each kernel."""

    kernels: dict[str, TunedKernel]
    seconds: float
    tried: dict[Choices, Result]  # by the configs that were asked for
    passes_alone: bool | None  # with no config changed

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "ConfigRecord | None":
        result = own_result(attempts)
        if not result or result.outcome not in PASSES or not (kernels := _tuned(result)):
            return None
        tried = {frozenset(asked.configs.items()): rerun for asked, rerun in changed(attempts, UseConfigs)}
        return cls(kernels, result.duration, tried, control.passes(attempts, UseConfigs))

    @property
    def offered(self) -> list[Choice]:
        return [(key, config) for key, kernel in self.kernels.items() for config in kernel.offered]

    @property
    def failures(self) -> dict[Choices, Result]:
        return {asked: result for asked, result in self.tried.items() if _has_failed(result)}

    @property
    def faced(self) -> set[Choice]:
        """Those that have met the case's checks, for better or worse."""
        passed = [self.kernels, *(_tuned(result) for result in self.tried.values() if result.outcome in PASSES)]
        used = {(key, config) for kernels in passed for key, kernel in kernels.items() for config in kernel.used}
        return used.union(*(self.failures if self.passes_alone else ()))

    @property
    def bad(self) -> dict[Choices, Result]:
        """The smallest sets of configs with which it fails."""
        failures = self.failures if self.passes_alone else {}
        return {asked: result for asked, result in failures.items() if not any(other < asked for other in failures)}


def _tuned(result: Result) -> dict[str, TunedKernel]:
    return (result.evidence.find(Tuning) or Tuning()).kernels


def _has_failed(result: Result) -> bool:
    return result.outcome in FAILURES or (result.outcome == "xfailed" and not result.guard)


_Candidates = Sequence[tuple[PlannedCase, ConfigRecord]]


def due(seen: Observations) -> list[Task]:
    """The next round. There is none once every config has been tried, and every failure explained."""
    cases = (case for case in seen.plan.cases if case.autotune == "all")
    records = ((case, ConfigRecord.of(seen.attempts.get(case.id, ()))) for case in cases)
    known = [(case, record) for case, record in records if record]
    runs = [(case, asked) for case, record in known for asked in _to_explain(record)]
    for variant in dict.fromkeys(case.variant for case, _ in known):
        runs += _to_cover([pair for pair in known if pair[0].variant is variant])
    return [
        trial_task(case, NAME, UseConfigs(dict(sorted(asked))) if asked else control.UNCHANGED) for case, asked in runs
    ]


def _to_explain(record: ConfigRecord) -> set[Choices]:
    """After a failure: whether the case passes in a process of its own at all, and then each config by itself."""
    if record.passes_alone is None:
        return {frozenset()} if record.failures else set()
    suspects = record.failures if record.passes_alone else ()
    return {frozenset([choice]) for asked in suspects for choice in asked} - record.tried.keys()


def _to_cover(known: _Candidates) -> Iterator[tuple[PlannedCase, Choices]]:
    usable = [(case, record) for case, record in known if record.passes_alone is not False]
    tries = Counter(choice for _, record in usable for choice in set().union(*record.tried))
    owed = {choice for _, record in usable for choice in record.offered if tries[choice] < _MOST_TRIES}
    owed.difference_update(*(record.faced for _, record in known))
    owed.difference_update(*(asked for _, record in usable for asked in record.failures))
    for again in (False, True):
        yield from _greedily({choice for choice in owed if bool(tries[choice]) == again}, _ranked(usable, again))


def _ranked(usable: _Candidates, smallest_first: bool) -> _Candidates:
    """Large arguments span several tiles, where a wrong config shows. But not at any price in time."""
    affordable = 2 * statistics.median([record.seconds for _, record in usable] or [0]) + 1

    def rank(pair: tuple[PlannedCase, ConfigRecord]) -> tuple[bool, int]:
        size = sum(kernel.size for kernel in pair[1].kernels.values())
        return pair[1].seconds > affordable, size if smallest_first else -size

    return sorted(usable, key=rank)


def _greedily(owed: set[Choice], ranked: _Candidates) -> Iterator[tuple[PlannedCase, Choices]]:
    """Takes the case that can try the most kernels at once, for as long as it can, and then the next."""
    offers: dict[tuple[Choice, ...], PlannedCase] = {}  # of cases that offer the same, the first is enough
    for case, record in ranked if owed else ():
        tried = set().union(*record.tried)
        offers.setdefault(tuple(choice for choice in record.offered if choice not in tried), case)

    def next_run(offer: tuple[Choice, ...]) -> dict[str, str]:
        return dict(choice for choice in reversed(offer) if choice in owed)

    while offers and (most := len(next_run(best := max(offers, key=lambda offer: len(next_run(offer)))))):
        while len(run := next_run(best)) == most:
            owed -= run.items()
            yield offers[best], frozenset(run.items())
