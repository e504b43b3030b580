"""Finds out which tensors a call writes, or spoils one of them after it."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from ..kernels import symbols
from ..kernels.cupti import DriverLaunches
from ..messages.evidence import Experimented, Spoiling, Written
from . import scratch, tensors
from .calls import WatchedCall

_MOST_SURVEYS = 4  # in a process, of the calls that are alike


class Spoil(Protocol):
    name: str
    file: str | None
    argument: str
    flags: list[str]
    how: Spoiling


class OutputWatch:
    def __init__(self, driver: DriverLaunches) -> None:
        self.is_surveying = False
        self.to_spoil: Spoil | None = None
        self._driver, self._seen = driver, Experimented()
        self._written: dict[object, Written] = {}
        self._surveys: dict[object, list[Written]] = defaultdict(list)
        self._calls = 0

    def take(self) -> Experimented:
        """Of the case that has ended. From now on nothing is done."""
        seen, self._seen, self.is_surveying, self.to_spoil = self._seen, Experimented(), False, None
        seen.written, self._written = list(self._written.values()), {}
        return seen

    def around(self, call: WatchedCall, make: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        self._calls += 1
        if self.is_surveying:
            return self._survey(call, make)
        result, spoil = make(), self.to_spoil
        if spoil and (spoil.name, spoil.file) == (call.name, call.kernel and call.kernel.file):
            self._seen.was_reached = True
            tensor = {**_given(call), **_returned(call, result)}.get(spoil.argument)
            if tensor is not None and set(spoil.flags) <= set(call.flags) and spoil.how in tensors.suitable(tensor):
                self._spoil(tensor, spoil.how)
        return result

    def _spoil(self, tensor: Any, how: Spoiling) -> None:
        """It does nothing to zeros to double them."""
        before = None if self._seen.took_effect or not tensors.can_be_read() else tensors.checksum(tensor)
        tensors.spoil(tensor, how)
        self._seen.took_effect = before is None or tensors.has_changed(tensor, before)

    def _survey(self, call: WatchedCall, make: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        given, calls, self._driver.symbols = _given(call), self._calls, set()
        alike = self._surveys[
            (call.name, call.kernel, *call.flags, *((name, one.dtype) for name, one in given.items()))
        ]
        is_new = len(alike) < _MOST_SURVEYS and tensors.can_be_read()
        before = {name: tensors.checksum(one) for name, one in given.items() if is_new}
        result, launched = make(), list(self._driver.symbols)
        if self._calls > calls:  # it only leads to others, whose outputs these are
            return result
        if is_new:
            alike.append(_written(call, given, before, result))
        if call.kernel or any(one.outputs for one in alike):
            key, nothing = (call.name, call.kernel, *call.flags), Written(call.name, call.kernel, call.flags)
            written = self._written[key] = functools.reduce(Written.joined, alike, self._written.get(key, nothing))
            written.symbols = [] if call.kernel else sorted({*written.symbols, *map(symbols.readable, launched)})
        return result


def _written(call: WatchedCall, given: dict[str, Any], checksums: dict[str, Any], result: Any) -> Written:
    changed = {name: one for name, one in given.items() if tensors.has_changed(one, checksums[name])}
    addresses = set(map(tensors.address, given.values()))
    made = {name: one for name, one in _returned(call, result).items() if tensors.address(one) not in addresses}
    outputs = {name: tensors.suitable(one) for name, one in (changed | made).items()}
    unread = [name for name, one in changed.items() if scratch.is_unread(name, one)]
    return Written(call.name, call.kernel, call.flags, outputs, unread)


def _given(call: WatchedCall) -> dict[str, Any]:
    return {name: tensor for one in call.arguments.items() for name, tensor in tensors.among(*one)}


def _returned(call: WatchedCall, result: Any) -> dict[str, Any]:
    return {} if call.kernel else dict(tensors.among("result", result))
