"""Whether a case that passed completed any of its checks."""

import ast
import contextlib
import functools
import re
from collections.abc import Sequence
from typing import get_args

import pytest

from ..check_tracking.board import FlagBoard, Flagged
from ..check_tracking.child_bodies import ChildBodies
from ..check_tracking.watching import Watch
from ..files import paths
from ..messages.evidence import Detour, Unchecked
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import PASSES, Result
from ..process import children
from ..process.link import Link
from ..review import checks
from ..source import functions, syntax
from ..source.code import Callee
from ..source.functions import Body
from .probe import Probe

_COMPILES = re.compile(r"compile|jit|script|dynamo|optimize|trace")
_NOTHING = contextlib.nullcontext()


class CheckProbe(Probe):
    """Most tests cannot pass without a check, as their source shows. Those are not watched at all."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._prepared: dict[Body, list[Flagged] | None] = {}
        self._running_bodies: set[object] = set()  # wrappers that have been seen to run one in a child
        self.body: Body | None = None
        self.flagged: list[Flagged] | None = None  # None unless this case is being followed
        self._watch: Watch | None = None
        self.follows_all = False  # tests, and to their ends
        children.watch()

    def begin(self, job: Job, order: RunCases) -> None:
        self.board, self._child_bodies = FlagBoard(), ChildBodies(self._link.path("bodies"))

    def start(self, item: pytest.Item) -> None:
        self.body = self.flagged = self._watch = None
        with functions.giving_up():
            if body := functions.body_of(item):
                if body not in self._prepared:
                    self._prepared[body] = None
                    self._prepared[body] = self._prepare(body)
                self.body, self.flagged = body, self._prepared[body]
        if self.flagged is not None:
            self._had_a_child, self._unforked = children.any_alive(), children.started - children.forked

    def _prepare(self, body: Body) -> list[Flagged] | None:
        if not body.callee:
            return []
        if not (body.wrapped or _is_deferred(body) or self.follows_all or _may_miss_its_checks(body.callee)):
            return None
        if any(_COMPILES.search(ast.unparse(getattr(one, "func", one))) for one in body.node.decorator_list):
            return None
        return self.board.prepare(body.callee)

    def calling(self, item: pytest.Item) -> contextlib.AbstractContextManager[object]:
        if self.flagged is None or not self.body:
            return _NOTHING
        stack, watches = contextlib.ExitStack(), self.body.wrapped and _wrapper(item) not in self._running_bodies
        self._watch = self.board.watch(self.flagged, self._settling(self.flagged).__contains__)
        stack.enter_context(self._child_bodies.watching(self.body.name, lambda: watches and not self.began))
        stack.enter_context(self._watch.watching())
        return stack

    def _settling(self, flagged: list[Flagged]) -> set[int]:
        """The flags after which nothing could make this a pass that checked nothing."""
        if self.follows_all or not flagged:  # what comes before the lifted guard may not count
            return set()
        if not _may_miss_its_checks(flagged[0].callee):
            return {flagged[0].flags.began}
        return {number for one in flagged for number in (one.flags.checked, one.flags.doubtful, one.flags.smoke)}

    @property
    def is_unsure(self) -> bool:
        """Whether a check may have been completed out of sight."""
        if self.flagged is None or not self._watch or self._watch.was_displaced or self.board.gave_up:
            return True
        if not self.began:
            return self._watch.misses_threads
        is_set, (test, *helpers) = self.board.is_set, self.flagged
        arrived = is_set[test.flags.inner_began] or any(is_set[one.flags.began] for one in helpers)
        return bool(is_set[test.flags.delegated] and not arrived)  # as when torch.compile has run it

    @property
    def began(self) -> bool:
        return bool(self.flagged and self.board.is_set[self.flagged[0].flags.began])

    @property
    def checked(self) -> bool:
        return any(self.board.is_set[one.flags.checked] for one in self.flagged or ())

    @property
    def unseen_children(self) -> int:
        return self._had_a_child + children.started - children.forked - self._unforked

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Unchecked | None:
        if self.flagged is None or not self.body or result.outcome not in PASSES or self.checked or self.is_unsure:
            return None
        if self.began:
            return None if self.unseen_children else self._detour(self.flagged)
        if self.unseen_children and not self._child_bodies.never_began(self.unseen_children):
            self._running_bodies.add(_wrapper(item))
            return None
        return _never_began(self.body) if self.body.wrapped or _is_deferred(self.body) else None

    def _detour(self, flagged: list[Flagged]) -> Unchecked | None:
        is_set = self.board.is_set
        if any(is_set[one.flags.smoke] or is_set[one.flags.doubtful] for one in flagged):
            return None
        taken = [
            (one.callee.function.__code__.co_filename, bypass)
            for one in flagged
            for bypass in one.flags.bypasses
            if is_set[bypass.taken] and not (bypass.unless is not None and is_set[bypass.unless])
        ]
        if not taken:
            return None
        path, bypass = min(taken, key=lambda pair: get_args(Detour).index(pair[1].detour))
        return Unchecked(
            bypass.detour,
            paths.shown(path),
            bypass.line,
            syntax.quote(path, max(bypass.first, bypass.line - 7), bypass.line),
        )


def _may_miss_its_checks(test: Callee) -> bool:
    outline = checks.outline_of(test)
    return outline.has_checks and not outline.is_certain


def _is_deferred(body: Body) -> bool:
    return bool(body.callee and body.callee.function.__code__.co_flags & functions.DEFERRED)


def _wrapper(item: pytest.Item) -> object:
    return getattr(getattr(item, "function", None), "__code__", None)


@functools.cache
def _never_began(body: Body) -> Unchecked:
    node = body.node
    wrapping = [one.lineno for one in node.decorator_list if "mark." not in ast.unparse(one)] if body.wrapped else []
    bare = [one.lineno for one in node.decorator_list if one.lineno in wrapping and not isinstance(one, ast.Call)]
    line = (bare or wrapping or [node.lineno])[-1]
    detour: Detour = "decorator" if body.wrapped else "deferred"
    return Unchecked(detour, paths.shown(body.path), line, syntax.quote(body.path, line, node.lineno))
