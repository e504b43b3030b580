"""An attempt is one run of one case, for a stated reason. A case's record is its attempts, and none is dropped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import msgspec

from gpurun.worker.evidence import Launches
from gpurun.worker.job import DropKernel, Intervention
from gpurun.worker.results import PASSES, Result, joined_evidence
from gpurun.worker.tagged import ByType

T = TypeVar("T", bound=Intervention)
Reason = Literal[
    "first",
    "repeat",
    "alone",  # it ran out of GPU memory beside other cases
    "unforked",  # CUDA did not work in a forked worker
    "untraced",  # it wanted CUPTI, which gpurun had
    "plugin",  # it failed, and a plugin such as pytest-rerunfailures ran it again
    "retry",
    "challenge",
    "dropped",  # without one of the kernels that it launches
    "config",  # with other autotune configs
    "order",  # alone, or after some of the cases that came before it
]


class Attempt(msgspec.Struct, gc=False, omit_defaults=True):
    reason: Reason
    result: Result | None  # None if the run ended before it could be made
    turn: int = 1  # of the suite's `repeat`
    lifted: str | None = None  # the key of the item that ran without its guard
    crowded: bool = False  # other workers ran beside its own
    forked: bool = False  # its worker was forked after collection
    trial: ByType | None = None  # any other intervention
    worker: int = 0  # its number in the run, and how many attempts it had made before this one
    position: int = 0

    @property
    def is_own(self) -> bool:
        """Whether the case ran as it is written, so that its result can count."""
        return self.lifted is None and self.trial is None


def own(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.is_own]


def trials(attempts: Sequence[Attempt], kind: type[T]) -> list[tuple[T, Result]]:
    """Each intervention of this kind that has been tried, with its last result."""
    tried = ((one.trial.find(kind), one.result) for one in attempts[1:] if one.trial)
    return list({repr(change): (change, result) for change, result in tried if change and result}.values())


def own_result(attempts: Sequence[Attempt]) -> Result | None:
    """The result that counts: the last one, with the time and the evidence of the turns before it."""
    if len(attempts) == 1 and attempts[0].is_own:
        return attempts[0].result
    turns = list({attempt.turn: attempt.result for attempt in own(attempts)}.values())
    if not turns or (last := turns[-1]) is None:
        return None
    results = list(filter(None, turns))
    return replace(last, duration=sum(one.duration for one in results), evidence=joined_evidence(last, results))


def challenge_results(attempts: Sequence[Attempt]) -> list[Result | None]:
    """The last result of each item that ran without the guard. A file that skips as a whole has several items."""
    return list({attempt.lifted: attempt.result for attempt in attempts if attempt.lifted is not None}.values())


def passed_without(attempts: Sequence[Attempt]) -> list[str]:
    """The kernels that the case tried to launch in vain, and passed all the same."""
    passes = ((drop, result) for drop, result in trials(attempts, DropKernel) if result.outcome in PASSES)
    return [drop.kernel for drop, result in passes if (result.evidence.find(Launches) or Launches()).dropped]
