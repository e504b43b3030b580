"""The control: the case as it is written, in a process of its own."""

from dataclasses import dataclass

from ..messages.job import Intervention


@dataclass
class Unchanged(Intervention):
    def describe(self) -> str:
        return "unchanged"
