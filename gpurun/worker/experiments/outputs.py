"""Finds out which tensors a call writes, or spoils one of them after it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from ..kernels import symbols
from ..kernels.cupti import DriverLaunches
from ..messages.evidence import Experimented, Spoiling, Written
from . import scratch, tensors
from .calls import Call

_MOST_SURVEYS = 4  # of the calls that one case makes with the same flags


class Spoil(Protocol):
    name: str
    file: str | None
    argument: str
    flags: list[str]
    how: Spoiling


class Outputs:
    def __init__(self, driver: DriverLaunches) -> None:
        self.is_surveying = False
        self.to_spoil: Spoil | None = None
        self._driver, self._seen = driver, Experimented()
        self._written: dict[object, Written] = {}
        self._surveys = Counter[object]()
        self._calls = 0

    def take(self) -> Experimented:
        """Of the case that has ended. From now on nothing is done."""
        seen, self._seen, self.is_surveying, self.to_spoil = self._seen, Experimented(), False, None
        seen.written, self._written, self._surveys = list(self._written.values()), {}, Counter()
        return seen

    def around(self, call: Call, make: Callable[[], Any]) -> Any:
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
        self._seen.took_effect = before is None or before != tensors.checksum(tensor)

    def _survey(self, call: Call, make: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        key = call.name, call.kernel, *call.flags
        self._surveys[key] += 1
        if self._surveys[key] > _MOST_SURVEYS or not tensors.can_be_read():
            self._written.setdefault(key, Written(call.name, call.kernel, call.flags)) if call.kernel else None
            return make()
        given, calls = _given(call), self._calls
        before = {name: tensors.checksum(one) for name, one in given.items()}
        self._driver.symbols = set()
        result, launched = make(), sorted(map(symbols.readable, list(self._driver.symbols)))
        if self._calls > calls:  # it only leads to others, whose outputs these are
            return result
        outputs = {name: one for name, one in given.items() if tensors.checksum(one) != before[name]}
        addresses = set(map(tensors.address, given.values()))
        outputs |= {name: one for name, one in _returned(call, result).items() if tensors.address(one) not in addresses}
        if outputs or call.kernel:
            written = self._written.setdefault(key, Written(call.name, call.kernel, call.flags))
            written.symbols = [] if call.kernel else sorted({*written.symbols, *launched})
            for name in outputs.keys() - written.outputs.keys():
                written.scratch += [name] if name in given and scratch.is_unread(name, outputs[name]) else []
            for name, tensor in outputs.items():
                written.outputs[name] = max(written.outputs.get(name, []), tensors.suitable(tensor), key=len)
        return result


def _given(call: Call) -> dict[str, Any]:
    return {name: tensor for one in call.arguments.items() for name, tensor in tensors.among(*one)}


def _returned(call: Call, result: Any) -> dict[str, Any]:
    return {} if call.kernel else dict(tensors.among("result", result))
