"""Which cases a difference between two runs can affect. --resume and --changed-since both ask this."""

import collections
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def affected(wanted: Iterable[T], needs: Callable[[T], Iterable[T]], has_changed: Callable[[T], object]) -> dict[T, T]:
    """Of these and of all that they need, those that depend on something changed, each with the nearest such thing."""
    needed_by: dict[T, list[T]] = {one: [] for one in wanted}
    waiting = list(needed_by)
    while waiting:
        for need in set(needs(one := waiting.pop())):
            if need not in needed_by:
                needed_by[need] = []
                waiting.append(need)
            needed_by[need].append(one)
    causes = {one: one for one in sorted(filter(has_changed, needed_by), key=repr)}
    spreading = collections.deque(causes)
    while spreading:
        for dependant in needed_by[one := spreading.popleft()]:
            if dependant not in causes:
                causes[dependant] = causes[one]
                spreading.append(dependant)
    return causes
