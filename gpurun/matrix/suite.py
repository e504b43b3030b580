"""What a matrix file says, once it is read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from gpurun.hardware.architectures import Target
from gpurun.matrix.axes import Axis, AxisKind
from gpurun.matrix.expression import Expression
from gpurun.matrix.rules import Rule
from gpurun.matrix.source import Place

Jobs = int | Literal["auto"]


@dataclass(frozen=True, eq=False)
class Suite:
    name: str
    root: Path
    tests: tuple[str, ...]
    place: Place  # of its `tests` key
    digest: str = ""  # of what the file says, whatever its comments and layout
    tags: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None
    timeout: float = 1800
    challenge_timeout: float | None = None
    jobs: Jobs = 1
    gpus: int | Expression | None = None
    memory_gb: float | None = None
    exclusive: bool | Expression = False
    isolate: str = "none"
    launcher: tuple[str, ...] = ()
    repeat: int = 1
    fork: bool = True
    preload: tuple[str, ...] = ()
    adapters: tuple[str, ...] = ()
    architectures: tuple[Target, ...] = ()
    axes: tuple[Axis, ...] = ()
    rules: tuple[Rule, ...] = ()
    places: Mapping[str, Place] = field(default_factory=dict)  # of the keys that the file sets

    @cached_property
    def parameter_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis.kind is AxisKind.PARAMETER)

    @cached_property
    def process_axes(self) -> tuple[Axis, ...]:
        """Those whose every value needs its own processes."""
        return tuple(axis for axis in self.axes if axis.kind is not AxisKind.PARAMETER)

    @cached_property
    def expressions(self) -> list[tuple[Expression, Place]]:
        keys = {"gpus": self.gpus, "exclusive": self.exclusive}
        found = [(value, self.places[key]) for key, value in keys.items() if isinstance(value, Expression)]
        return found + [(rule.when, rule.place) for rule in self.rules]

    def is_meant_for(self, sm: int) -> bool:
        return not self.architectures or any(target.admits(sm) for target in self.architectures)


@dataclass(frozen=True)
class Nodes:
    """How to ask Slurm for one architecture."""

    target: Target
    partition: str | None
    constraint: str | None
    gres: str | None


@dataclass(frozen=True)
class Cluster:
    """The [slurm] table."""

    place: Place
    nodes: tuple[Nodes, ...]
    account: str | None
    time: float
    wait: float
    shards: int
    cpus: int | None
    setup: tuple[str, ...]
    options: Mapping[str, str]


@dataclass(frozen=True)
class Matrix:
    path: Path
    root: Path
    suites: tuple[Suite, ...]
    cover: tuple[str, ...] = ()
    cluster: Cluster | None = None
