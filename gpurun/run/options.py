"""What the command line says about running."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpurun.matrix.levels import Level
from gpurun.matrix.suite import Jobs


@dataclass(frozen=True)
class Options:
    jobs: Jobs | None = None
    python: str | None = None
    maxfail: int = 0
    collect_only: bool = False
    resume: bool = False
    salvageable: bool = False  # a report can be made from the state folder alone
    challenge: bool = False
    challenge_limit: int | None = None  # for each guard
    allow_empty: bool = False
    severity: Mapping[str, Level] = field(default_factory=dict)
