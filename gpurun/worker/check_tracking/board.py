"""The flags of one worker, and the functions whose steps set them."""

import itertools
import mmap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..patches import bytecode
from ..review import checks
from ..source import functions, syntax
from ..source.code import Callee
from . import watching
from .placing import Flags, Placer
from .routes import Route
from .watching import Watch

_MOST_FLAGS = 1 << 24
_MOST_STEPS = 100_000  # of a case, after which it is left to run at full speed


class Flagged(NamedTuple):
    callee: Callee
    routes: list[Route]  # its own, and those of the functions inside it
    flags: Flags


class FlagBoard:
    """The flags are in shared memory, so a forked child sets them too."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._flagged: dict[Callee, Flagged | None] = {}
        self.is_set = mmap.mmap(-1, _MOST_FLAGS)
        self._gave_up = next(self._numbers)

    @property
    def gave_up(self) -> bool:
        """Part of the case went unwatched."""
        return bool(self.is_set[self._gave_up])

    def prepare(self, test: Callee) -> list[Flagged] | None:
        """The test, and then the helpers that may not reach their checks. None if any cannot be followed."""
        reached, found = [test], []
        for callee in reached:
            if callee not in self._flagged:
                self._flagged[callee] = self._flag(callee)
            if not (flagged := self._flagged[callee]):
                return None
            found.append(flagged)
            reached += [helper for helper in dict.fromkeys(checks.outline_of(callee).helpers) if helper not in reached]
        return found

    def watch(self, flagged: Sequence[Flagged], is_enough: Callable[[int], bool]) -> Watch:
        """Clears their flags. The watch lasts until it has set one that `is_enough`."""
        for number in (self._gave_up, *(number for one in flagged for number in one.flags)):
            self.is_set[number] = 0
        steps = itertools.count()

        def note(flags: Sequence[int]) -> bool:
            for number in flags:
                self.is_set[number] = 1
            if next(steps) > _MOST_STEPS:
                self.is_set[self._gave_up] = 1
                return False
            return not any(map(is_enough, flags))

        return watching.of([route for one in flagged for route in one.routes], note)

    def _flag(self, callee: Callee) -> Flagged | None:
        code = callee.function.__code__
        if not (node := functions.definition(code)):
            return None
        placer = Placer(checks.outline_of(callee), node, lambda: next(self._numbers))
        inside = {(one.co_name, one.co_firstlineno): one for one in bytecode.nested(code)}
        routes = [Route(code, node, placer, placer.flags.began)]
        for inner in placer.inner:
            routes.append(Route(inside[inner.name, syntax.span(inner)[0]], inner, placer, placer.flags.inner_began))
        is_followed = max(placer.flags) < _MOST_FLAGS and all(route.can_be_followed for route in routes)
        return Flagged(callee, routes, placer.flags) if is_followed else None
