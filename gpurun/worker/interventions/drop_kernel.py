"""Launches nothing in place of one kernel."""

from dataclasses import dataclass
from typing import Any

from ..messages.evidence import Experimented
from .experiment import Experiment


@dataclass
class DropKernel(Experiment):
    kernel: str  # its id in the report
    name: str
    files: list[str]  # that hold it, if it is Triton's
    symbols: list[str]  # the names under which only the driver saw it

    def describe(self) -> str:
        return f"without {self.name}"

    def is_borne_out(self, seen: Experimented) -> bool:
        """In a reused process, the right answer may still lie in memory."""
        return seen.was_reached and self.fresh

    def before_case(self, session: Any) -> None:
        session.launches.triton.to_drop = {(self.name, file) for file in self.files}
        session.launches.driver.to_drop = set(self.symbols)
