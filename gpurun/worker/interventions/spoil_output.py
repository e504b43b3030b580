"""Changes one output of a kernel after each launch."""

from dataclasses import dataclass
from typing import Any

from ..messages.evidence import Spoiling
from .experiment import Experiment


@dataclass
class SpoilOutput(Experiment):
    name: str
    file: str | None  # if it is a Triton kernel
    argument: str
    flags: list[str]  # that a launch must have
    how: Spoiling

    def describe(self) -> str:
        return f"with {self.argument} of {self.name} spoiled"

    def before_case(self, session: Any) -> None:
        session.experiment.outputs.to_spoil = self
