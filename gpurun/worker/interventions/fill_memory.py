"""Fills what `torch.empty` and its like return."""

from dataclasses import dataclass
from typing import Any

from ..messages.evidence import Experimented
from .experiment import Experiment


@dataclass
class FillMemory(Experiment):
    lines: list[str] | None = None  # of the allocations. None is for all, and also finds out what the kernels write

    def describe(self) -> str:
        return "with filled memory"

    def is_borne_out(self, seen: Experimented) -> bool:
        return True

    def before_case(self, session: Any) -> None:
        session.experiment.allocations.is_to_fill = lambda line: self.lines is None or line in self.lines
        session.experiment.outputs.is_surveying = self.lines is None
