"""Runs the cases that the supervisor hands out, in the order given."""

import collections
import os
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

import pytest

from ..collect.catalogue import Catalogue
from ..messages.job import Intervention, Simulate
from ..messages.protocol import Finished, RunCases, Started, Want
from ..messages.results import FAILURES, Result
from ..patches import pytest_compat
from ..process import torch_memory
from ..process.link import Link
from .observer import Observer


class _Turn(NamedTuple):
    key: str
    keeps_fixtures: bool
    change: Intervention | None = None  # that ends with it


class Executor:
    """pytest needs the next case in order to tear down this one, and only then.

    So a worker that has company asks for it at that moment. Reserving it any sooner
    would keep it waiting behind a long case while other workers are idle.
    """

    def __init__(self, link: Link, catalogue: Catalogue, observer: Observer) -> None:
        self._link, self._catalogue, self._observer = link, catalogue, observer
        self._items = catalogue.items
        self._ranked, self._alone = link.job.company == "ranks", link.job.company == "alone"
        self._simulated = bool(link.job.settings.find(Simulate))
        self._queue: collections.deque[_Turn] = collections.deque()
        self._turn = _Turn("", keeps_fixtures=False)
        self._deadline = 0.0
        self._stopping = False
        self._must_wait = False  # for room on the GPU, before the next case
        self._chosen = False  # whether the head of the queue is settled as the next case
        self._kept_for: pytest.Item | None = None  # the case for which wider fixtures are still up
        self._watching_hooks = False
        self.earlier: list[str] = []  # the keys of cases to run first, for the sake of what they leave behind
        self.without_an_item: Callable[[], Result | None] = lambda: None  # the answer to a key that names none
        self.apply: Callable[[Intervention], None] = lambda change: None
        self.ended_by: BaseException | None = None  # in a case

    def run(self, order: object) -> None:
        self._accept(order)
        try:
            self._run_the_queue()
        finally:
            self._link.send()

    def _run_the_queue(self) -> None:
        while self._queue:
            if self._must_wait:
                self._ask(keep=len(self._queue))
                continue
            self._turn, self._chosen = self._queue.popleft(), False
            key, item = self._turn.key, self._items.get(self._turn.key)
            self._link.send(Started(key))
            try:
                result = self._run(item) if item else self.without_an_item()
            except BaseException as error:
                # The session is over for pytest. The run is not: another worker takes the rest.
                self.ended_by = error
                self._finish(self._observer.abandon(self._items[key], error))
                raise
            added = self._tell_of_added_cases()
            self._finish(result)
            if item and (item.session.shouldfail or item.session.shouldstop):
                raise item.session.Failed
            if added or self._must_check_in(result):
                self._ask(keep=min(self._chosen, len(self._queue)))
            elif not self._chosen:
                self._choose_next()

    def _tell_of_added_cases(self) -> bool:
        """Returns whether the case has added any to the session."""
        if self._link.is_inherited or self._link.job.change:
            return False
        if added := self._catalogue.take_added():
            self._link.send(*added)
            self._stopping = False
        return bool(added)

    def _finish(self, result: Result | None) -> None:
        if self._link.is_inherited and result and result.outcome in FAILURES:
            os._exit(pytest.ExitCode.TESTS_FAILED)  # the test that forked this process may be waiting to hear that
        self._link.held.append(Finished(self._turn.key, result, (result and self._observer.earlier_tries) or None))

    def _must_check_in(self, result: Result | None) -> bool:
        """The supervisor may now want a repeat, or this process to stop. Ranks meet after every case."""
        if result is None or self._ranked or self._turn.keeps_fixtures or self._turn.change:
            return True
        return result.poisoned or (result.outcome in FAILURES and not self._simulated)

    def _run(self, item: pytest.Item) -> Result:
        if self._simulated and (foreseen := self._observer.foresee(item)):
            self._kept_for = item  # the case before it has left up what this one would have needed
            return foreseen
        if self.earlier:
            self._run_earlier_cases(item)
        if self._turn.change:  # what comes next is not known yet, so only the session's fixtures stay up
            self.apply(self._turn.change)
            return self._run_before(item, item.session)
        if self._alone and not (self._turn.keeps_fixtures or self._simulated):
            self._choose_next()
        elif not self._watching_hooks:
            self._watching_hooks = True
            pytest_compat.before_each_hook(item.config, self._before_hook)
        return self._run_before(item, self._next_item())

    def _run_before(self, item: pytest.Item, following: object) -> Result:
        self._observer.start(item)
        names = dict(item.dtest.globs) if isinstance(item, pytest.DoctestItem) else {}
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if self._turn.keeps_fixtures or self._turn.change:
            pytest_compat.forget_instance(item)
            if isinstance(item, pytest.DoctestItem):  # doctest has cleared them, and its next run needs them
                item.dtest.globs.update(names)
        return self._observer.finish(item)

    def _run_earlier_cases(self, item: pytest.Item) -> None:
        items, self.earlier = [self._items[key] for key in self.earlier if key in self._items], []
        for one, following in zip(items, [*items[1:], item], strict=False):
            self._run_before(one, following)

    def _before_hook(self, name: str, arguments: Any) -> None:
        if name == "pytest_runtest_teardown" and not self._link.is_inherited:
            arguments["nextitem"] = self._what_stays_up(arguments["item"])
        elif name == "pytest_runtest_setup" and self._kept_for:
            kept_for, self._kept_for = self._kept_for, None
            if kept_for is not arguments["item"]:  # the case that they were left up for did not come
                pytest_compat.tear_down_for(kept_for.session, arguments["item"])

    def _what_stays_up(self, item: pytest.Item) -> object:
        """The node whose fixtures the teardown is to leave alone."""
        so_far = self._observer.trouble(item) if self._ranked or self._turn.keeps_fixtures else None
        repeats = self._turn.keeps_fixtures and (so_far is None or so_far.is_worth_repeating)
        if self._ranked or not repeats:
            self._choose_next(so_far)
        self._kept_for = item if repeats else None
        return item.parent if repeats else self._next_item()

    def _next_item(self) -> pytest.Item | None:
        return self._items.get(self._queue[0].key) if self._queue else None

    def _choose_next(self, so_far: Result | None = None) -> None:
        if not self._chosen and (not self._queue or monotonic() > self._deadline):
            self._ask(keep=0, so_far=so_far)
        self._chosen = True

    def _ask(self, keep: int, so_far: Result | None = None) -> None:
        if not self._stopping:
            if self._must_wait:
                torch_memory.empty_cache()
            returned = [self._queue.pop().key for _ in range(len(self._queue) - keep)]
            self._link.send(Want(returned[::-1], so_far))
            self._accept(self._link.receive())

    def _accept(self, order: object) -> None:
        if isinstance(order, RunCases):
            change = next(iter(order.change.values())) if order.change else None
            self._queue.extend(_Turn(key, order.keep_fixtures and key == order.keys[-1], change) for key in order.keys)
            self._deadline, self._must_wait = monotonic() + order.seconds, order.wait
        else:
            self._queue.clear()
            self._stopping = True
