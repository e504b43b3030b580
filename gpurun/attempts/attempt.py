"""An attempt is one run of one case, for a stated reason. A case's record is its attempts, and none is dropped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import msgspec

from gpurun.worker.messages.job import Intervention
from gpurun.worker.messages.results import Result, joined_evidence
from gpurun.worker.messages.tagged import ByType

T = TypeVar("T", bound=Intervention)


class Attempt(msgspec.Struct, gc=False, omit_defaults=True):
    reason: str  # "first", or the name of a follow-up or of a trial
    result: Result | None  # None if the run ended before it could be made
    turn: int = 1  # of the suite's `repeat`
    tagged_change: ByType | None = None
    key: str = ""  # of the item that ran, where the case stands for a whole file
    company: int = 0  # the most other workers that have run beside its own
    forked: bool = False  # its worker was forked after collection
    worker: int = 0  # its number in the run, and how many attempts it had made before this one
    position: int = 0

    @property
    def change(self) -> Intervention | None:
        return next(iter(self.tagged_change.values())) if self.tagged_change else None

    @property
    def is_own(self) -> bool:
        """Whether the case ran as it is written, so that its result can count."""
        return self.tagged_change is None


def own(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.is_own]


def changed(attempts: Sequence[Attempt], *kinds: type[T]) -> list[tuple[T, Result]]:
    """Those that were made with these kinds of change, in order."""
    return [(change, one.result) for one in attempts if one.result and isinstance(change := one.change, kinds)]


def own_result(attempts: Sequence[Attempt]) -> Result | None:
    """The result that counts: the last one, with the time and the evidence of the turns before it."""
    if len(attempts) == 1 and attempts[0].is_own:
        return attempts[0].result
    turns = list({attempt.turn: attempt.result for attempt in own(attempts)}.values())
    if not turns or (last := turns[-1]) is None:
        return None
    results = list(filter(None, turns))
    return replace(last, duration=sum(one.duration for one in results), evidence=joined_evidence(last, results))
