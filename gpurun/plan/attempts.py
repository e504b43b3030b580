"""An attempt is one run of one case, for a stated reason. A case's record is its attempts, and none is dropped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import msgspec

from gpurun.worker.results import Result, joined_evidence

Reason = Literal[
    "first",
    "repeat",
    "alone",  # it ran out of GPU memory beside other cases
    "unforked",  # CUDA did not work in a forked worker
    "plugin",  # it failed, and a plugin such as pytest-rerunfailures ran it again
    "challenge",
]


class Attempt(msgspec.Struct, gc=False, omit_defaults=True):
    reason: Reason
    result: Result | None  # None if the run ended before it could be made
    turn: int = 1  # of the suite's `repeat`
    lifted: str | None = None  # the key of the item that ran without its guard
    crowded: bool = False  # other workers ran beside its own
    forked: bool = False  # its worker was forked after collection


def own(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those in which the case ran as it is written."""
    return [attempt for attempt in attempts if attempt.lifted is None]


def own_result(attempts: Sequence[Attempt]) -> Result | None:
    """The result that counts: the last one, with the time and the evidence of the turns before it."""
    if len(attempts) == 1 and attempts[0].lifted is None:
        return attempts[0].result
    turns = list({attempt.turn: attempt.result for attempt in own(attempts)}.values())
    if not turns or (last := turns[-1]) is None:
        return None
    results = list(filter(None, turns))
    return replace(last, duration=sum(one.duration for one in results), evidence=joined_evidence(last, results))


def challenge_results(attempts: Sequence[Attempt]) -> list[Result | None]:
    """The last result of each item that ran without the guard. A file that skips as a whole has several items."""
    return list({attempt.lifted: attempt.result for attempt in attempts if attempt.lifted is not None}.values())
