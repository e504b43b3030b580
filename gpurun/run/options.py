"""What the command line says about running."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpurun.matrix.levels import Level
from gpurun.process.command import WorkerOptions


@dataclass(frozen=True)
class Options(WorkerOptions):
    maxfail: int = 0
    salvageable: bool = False  # a report can be made from the state folder alone
    challenge_limit: int | None = None  # for each guard
    challenge_kernels: bool = False
    explain_failures: bool = False  # find those that another case causes
    required: str | None = None  # as --require says it
    order: Sequence[str] = ()  # the ids that --case gives
    allow_empty: bool = False
    same_packages: bool = False  # the fleet has just the packages that are here
    severity: Mapping[str, Level] = field(default_factory=dict)
