"""Which cases a difference between two runs can affect, going by what each was seen to read."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpurun.attempts.attempt import Attempt
from gpurun.worker.messages.evidence import Inputs


@dataclass(frozen=True)
class Difference:
    paths: frozenset[str] = frozenset()  # of files and libraries that something was seen to read
    variables: frozenset[str] = frozenset()
    elsewhere: bool = False  # some other file of the project differs too

    def __bool__(self) -> bool:
        return bool(self.paths or self.variables or self.elsewhere)

    def among(self, read: Inputs) -> list[str]:
        paths = [path for path in (*read.files, *read.libraries) if path in self.paths]
        return paths + [name for name in read.variables if name in self.variables]


def affected(made: Iterable[tuple[str, Sequence[Attempt]]], difference: Difference) -> set[str]:
    """The ids of those cases. What one case has read counts for all that follow it in its process."""
    attempts = [(id, attempt) for id, its in made for attempt in its] if difference else []
    first: dict[int, float] = defaultdict(lambda: math.inf)  # by worker, the position at which it read a change
    for _, attempt in attempts:
        if attempt.result and difference.among(attempt.result.evidence.find(Inputs) or Inputs()):
            first[attempt.worker] = min(first[attempt.worker], attempt.position)
    return {id for id, one in attempts if one.position >= first[one.worker] or _may_have_read_anything(one)}


def _may_have_read_anything(attempt: Attempt) -> bool:
    """A guard may only ask whether a file exists, which nothing records. A process that was lost has not told."""
    if not (result := attempt.result):
        return False
    read = result.evidence.find(Inputs)
    return bool(result.guard or result.outcome in ("crashed", "timeout") or (read and read.is_partial))
