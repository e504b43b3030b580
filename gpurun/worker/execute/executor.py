"""Runs the cases that the supervisor hands out, in the order given."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from os import getpid
from time import monotonic
from typing import Any

import pytest

from .. import pytest_compat
from ..evidence import Calls
from ..job import Repeat
from ..link import Link
from ..protocol import Finished, RunCases, Started, Want
from ..results import FAILURES, Result
from .observer import Observer


class Executor:
    """pytest needs the next case in order to tear down this one, and only then.

    So a worker that has company asks for it at that moment. Reserving it any sooner
    would keep it waiting behind a long case while other workers are idle.
    """

    def __init__(self, link: Link, items: Mapping[str, pytest.Item], observer: Observer) -> None:
        self._link, self._items, self._observer = link, items, observer
        self._queue: collections.deque[str] = collections.deque()
        self._deadline = 0.0
        self._stopping = False
        self._chosen = False  # whether the head of the queue is settled as the next case
        self._again = False  # whether the current case has repeats to come
        self._pid = getpid()
        self._times = (link.job.settings.find(Repeat) or Repeat(1)).times
        self._item: pytest.Item

    def run(self, config: pytest.Config, order: object) -> None:
        self._accept(order)
        if self._link.job.company != "alone" or self._times > 1:
            config.pluginmanager.add_hookcall_monitoring(self._before_hook, lambda *_: None)
        while self._queue:
            key = self._queue.popleft()
            self._chosen = False
            try:
                result = self._repeat(key) if key in self._items else None
            except (pytest.exit.Exception, KeyboardInterrupt) as error:
                # The session is over for pytest. The run is not: another worker takes the rest.
                self._link.send(Finished(key, self._observer.abandon(self._items[key], error)))
                raise
            self._link.send(Finished(key, result))
            # After trouble, the supervisor may want this process to stop. Ranks meet after every case.
            if self._link.job.company == "ranks" or result is None or result.poisoned or result.outcome in FAILURES:
                self._ask(keep=1 if self._chosen else 0)
            elif not self._chosen:
                self._choose_next()

    def _repeat(self, key: str) -> Result:
        item = self._item = self._items[key]
        results: list[Result] = []
        for turn in range(1, self._times + 1):
            self._again = turn < self._times
            self._link.send(Started(key))
            results.append(result := self._run_once(item))
            if result.outcome != "passed" and self._times > 1:
                result.note = f"On run {turn} of {self._times}." if turn > 1 else result.note
            if self._again and (result.poisoned or result.outcome not in ("passed", "xpassed", "xfailed")):
                self._wind_up(item, result)
                break
        result.duration = sum(one.duration for one in results)
        for one in results:
            if (calls := one.evidence.find(Calls)) and (own := result.evidence.find(Calls)):
                result.evidence.add(own.joined(calls))
        return result

    def _run_once(self, item: pytest.Item) -> Result:
        if self._link.job.company == "alone":
            self._choose_next()
        self._observer.start(item)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=self._next_item())
        item.session.shouldfail = item.session.shouldstop = False
        if self._again:
            pytest_compat.forget_instance(item)
        return self._observer.finish(item)

    def _wind_up(self, item: pytest.Item, result: Result) -> None:
        """Repeats were cut short, so fixtures that were kept for them are still up."""
        self._again = False
        self._choose_next(result)
        call = pytest.CallInfo.from_call(
            lambda: pytest_compat.tear_down_for(item.session, self._next_item()), "teardown"
        )
        if call.excinfo:
            result.outcome = result.outcome if result.outcome in FAILURES else "error"
            result.message = result.message or call.excinfo.exconly()
            result.detail = f"{result.detail or ''}\n\n{call.excinfo.getrepr()}".strip()

    def _before_hook(self, name: str, implementations: object, arguments: Any) -> None:
        if name == "pytest_runtest_teardown" and getpid() == self._pid:
            if not self._again:
                self._choose_next()
            arguments["nextitem"] = arguments["item"].parent if self._again else self._next_item()

    def _next_item(self) -> pytest.Item | None:
        return self._items.get(self._queue[0]) if self._queue else None

    def _choose_next(self, so_far: Result | None = None) -> None:
        if not self._chosen and (not self._queue or monotonic() > self._deadline):
            self._ask(
                keep=0,
                so_far=so_far or (self._observer.trouble(self._item) if self._link.job.company == "ranks" else None),
            )
        self._chosen = True

    def _ask(self, keep: int, so_far: Result | None = None) -> None:
        if not self._stopping:
            returned = [self._queue.pop() for _ in range(len(self._queue) - keep)]
            self._link.send(Want(returned[::-1], so_far))
            self._accept(self._link.receive())

    def _accept(self, order: object) -> None:
        if isinstance(order, RunCases):
            self._queue.extend(order.keys)
            self._deadline = monotonic() + order.seconds
        else:
            self._queue.clear()
            self._stopping = True
