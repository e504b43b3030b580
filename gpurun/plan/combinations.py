"""Which combinations of the axes that a test function takes exist, and which do not."""

import itertools
from collections.abc import Iterator
from typing import Any

from gpurun.matrix.axes import Axis
from gpurun.worker.messages.results import Found, Item


class Combinations:
    def __init__(self, found: Found) -> None:
        self.function, self.marks = found.function, found.items[0].marks
        self.any_selected, self.all_selected = False, True
        self._seen: dict[tuple[Axis, ...], set[tuple[int | None, ...]]] = {}

    def note(self, item: Item, taken: list[Axis], positions: list[int | None]) -> None:
        self.any_selected |= item.selected
        self.all_selected &= item.selected
        if item.marks != self.marks:
            self.marks = [mark for mark in self.marks if mark in item.marks]
        if axes := tuple(axis for axis in taken if axis.complete):
            seen = self._seen.setdefault(axes, set())
            if all(at is not None or axis.open for axis, at in zip(taken, positions, strict=True)):
                seen.add(tuple(at for axis, at in zip(taken, positions, strict=True) if axis.complete))

    def absent(self) -> Iterator[dict[str, Any]]:
        for axes, seen in self._seen.items():
            for positions in itertools.product(*(range(len(axis.values)) for axis in axes)):
                if positions not in seen:
                    yield {axis.name: axis.values[at] for axis, at in zip(axes, positions, strict=True)}
