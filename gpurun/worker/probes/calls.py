"""Notices which of the functions that [[calls]] rules name are entered during a case's call phase."""

import contextlib
import difflib
import importlib
import inspect
import sys
import threading
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import pytest

from ..messages.evidence import Calls
from ..messages.results import Facts, Result
from ..patches import monitoring
from ..reach import entries
from ..source.code import layers, unwrapped
from .probe import Probe


class CallProbe(Probe):
    def __init__(self, targets: list[str]) -> None:
        self._targets = targets
        self._codes: dict[str, CodeType] = {}
        self._watched: set[int] = set()  # by id, since two functions' code may compare equal
        self._entered: set[int] = set()
        self._called: list[str] = []
        if not monitoring.API:
            threading.setprofile(self._profile)  # from the start, for threads that outlive a case

    def collected(self, facts: Facts) -> None:
        for target in self._targets:
            try:
                self._codes[target] = _find(target)
            except LookupError as error:
                facts.not_functions[target] = str(error)
            except (Exception, pytest.skip.Exception) as error:
                facts.unimportable[target] = f"its module cannot be imported: {error}"
        self._watched = set(map(id, self._codes.values()))
        if self._codes and monitoring.API:
            tool, start = monitoring.tool("calls"), monitoring.API.events.PY_START
            monitoring.API.register_callback(tool, start, lambda code, offset: self._entered.add(id(code)))
            for code in self._codes.values():
                monitoring.API.set_local_events(tool, code, start)

    def _profile(self, frame: FrameType, event: str, argument: object) -> None:
        entries.pass_on(frame, event)
        if event == "call" and id(frame.f_code) in self._watched:
            self._entered.add(id(frame.f_code))

    def start(self, item: pytest.Item) -> None:
        self._called = []

    @contextlib.contextmanager
    def calling(self, item: pytest.Item) -> Iterator[None]:
        self._entered.clear()
        previous = sys.getprofile()
        if not monitoring.API:
            sys.setprofile(self._profile)
        try:
            yield
        finally:
            if not monitoring.API:
                sys.setprofile(previous)
            self._called = [target for target, code in self._codes.items() if id(code) in self._entered]

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Calls:
        return Calls(self._called)


def _find(target: str) -> CodeType:
    module, _, qualified = target.partition(":")
    found: Any = importlib.import_module(module)
    for name in qualified.split("."):
        owner = found
        found = inspect.getattr_static(owner, name, None) or getattr(owner, name, None)
        if found is None:
            near = difflib.get_close_matches(name, dir(owner), n=1)
            raise LookupError(f"there is no {name!r} there." + (f" Did you mean {near[0]!r}?" if near else ""))
    functions = [one for one in layers(found) if inspect.isfunction(one)]
    # Decorated functions share their wrapper's code, so watch the one that was written under this name.
    written = next((one for one in reversed(functions) if one.__code__.co_name == name), None) or unwrapped(found)
    if inspect.isclass(found) or not written:
        raise LookupError(f"it is a {type(found).__name__}, not a Python function. Name one that calls it.")
    return written.__code__
