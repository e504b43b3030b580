"""What came of a plan: all that the runner hands to the audit."""

from dataclasses import dataclass, field

from gpurun.matrix.suite import Suite
from gpurun.worker.results import Coverage, Result


@dataclass
class Observations:
    results: dict[str, Result] = field(default_factory=dict)  # by case id
    challenges: dict[str, Result] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why the run is incomplete
    notes: list[str] = field(default_factory=list)
    unclean: list[tuple[Suite, str]] = field(default_factory=list)  # workers that ended badly
    coverage: Coverage | None = None
    interrupted: bool = False
    halted: bool = False  # by --maxfail
    resumed: int = 0
    workers: int = 0
    duration: float = 0.0
