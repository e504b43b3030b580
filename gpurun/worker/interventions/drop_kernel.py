"""Launches nothing in place of one kernel."""

from dataclasses import dataclass
from typing import Any

from ..messages.job import Intervention


@dataclass
class DropKernel(Intervention):
    kernel: str  # its id in the report
    name: str
    files: list[str]  # that hold it, if it is Triton's
    symbols: list[str]  # the names under which only the driver saw it

    def describe(self) -> str:
        return f"without {self.name}"

    def before_running(self, session: Any) -> None:
        session.launches.triton.to_drop = {(self.name, file) for file in self.files}
        session.launches.driver.to_drop = set(self.symbols)
