"""What gpurun was asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from gpurun.matrix.levels import Level
from gpurun.matrix.suite import Jobs, Matrix, Suite
from gpurun.plan.selection import Selection

Command = Literal["run", "plan", "audit", "simulate", "where"]


class Mode(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run does. Reports keep it."""

    cases: Literal["real", "simulated", "planned"] = "real"
    judge: Literal["matrix", "challenge", "nobody"] = "matrix"  # of skips
    trials: tuple[str, ...] = ()  # by name, besides those that a matrix asks for


# What each command does with no option.
MODES: Mapping[Command, Mode] = {
    "run": Mode(),
    "audit": Mode("real", "challenge", ("order", "challenge")),
    "simulate": Mode("simulated"),
    "where": Mode("simulated", "nobody"),
    "plan": Mode("planned"),
}


@dataclass(frozen=True)
class Invocation:
    command: Command  # for headings
    mode: Mode
    matrices: Sequence[Matrix]
    selection: Selection = field(default_factory=Selection)
    jobs: Jobs | None = None  # this and `python` override the suites' own
    python: str | None = None
    maxfail: int = 0
    resume: bool = False
    saves_map: bool = False
    selects_by_change: bool = False
    salvageable: bool = False  # a report can be made from the state folder alone
    challenge_limit: int | None = None  # for each guard
    challenge_budget: float | None = None  # the seconds for each trial that has a budget
    required: str | None = None  # as --require says it
    order: Sequence[str] = ()  # the ids that --case gives
    allow_empty: bool = False
    same_packages: bool = False  # the fleet has just the packages that are here
    severity: Mapping[str, Level] = field(default_factory=dict)

    @property
    def suites(self) -> list[Suite]:
        return [suite for matrix in self.matrices for suite in matrix.suites]

    @property
    def selected_suites(self) -> list[Suite]:
        return list(filter(self.selection.includes, self.suites))
