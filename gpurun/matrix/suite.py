"""What a matrix file says, once it is read and checked. A field with a `Key` declares a key of the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from gpurun.base import limits
from gpurun.hardware import architectures
from gpurun.hardware.architectures import Architecture, Target
from gpurun.matrix import keys, shapes
from gpurun.matrix.axes import AXES, Axis, AxisKind
from gpurun.matrix.expression import Expression
from gpurun.matrix.keys import Key, Shape
from gpurun.matrix.levels import SEVERITY, LevelSetting
from gpurun.matrix.rules import Rule, RuleKind
from gpurun.matrix.source import Place
from gpurun.matrix.table import Layers, Table
from gpurun.matrix.waive_lists import LISTS, ListedWaive

Jobs = int | Literal["auto"]
Words = tuple[str, ...]
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck", "off")
_TIMEOUT = 1800


@dataclass(frozen=True, eq=False)
class Suite:
    name: Annotated[str, Key(shapes.NAME, "The suite's name, unique in a run")]
    root: Annotated[Path, Key(shapes.ROOT, "pytest's working folder, from the matrix file")]
    tests: Annotated[Words, Key(shapes.ENTRIES, "Paths, globs or node ids")]
    place: Place  # of its `tests` key
    digest: str = ""  # of what the file says, whatever its comments and layout
    tags: Annotated[Words, Key(shapes.TEXTS, "For --tag")] = ()
    pytest_args: Annotated[Words, Key(shapes.ARGUMENTS, "Passed to pytest")] = ()
    env: Annotated[Mapping[str, str], Key(shapes.ENVIRONMENT, "Set before the interpreter starts")] = field(
        default_factory=dict
    )
    python: Annotated[str | None, Key(shapes.PROGRAM, "The tests' interpreter")] = None
    timeout: Annotated[float | Expression, Key(shapes.TIMEOUT, "For each case: a duration or an expression")] = _TIMEOUT
    challenge_timeout: Annotated[float | None, Key(shapes.DURATION, "For each challenge")] = None
    jobs: Annotated[Jobs | Expression, Key(shapes.JOBS, "Workers: a number, auto or an expression")] = 1
    gpus: Annotated[
        int | Expression | None, Key(shapes.DEVICES, "Devices that a case gets: a number or an expression")
    ] = None
    memory_gb: Annotated[float | None, Key(shapes.SIZE, "GPU memory that a case needs", name="memory")] = None
    memory_wait: Annotated[float, Key(shapes.DURATION, "For others to free GPU memory, if no GPU has room")] = 60
    exclusive: Annotated[
        bool | Expression, Key(shapes.CONDITION, "Run with nothing beside it: true or an expression")
    ] = False
    isolate: Annotated[str, Key(shapes.one_of("none", "file", "case"), "A fresh process for each file or case")] = (
        "none"
    )
    launcher: Annotated[Words, Key(shapes.ARGUMENTS, "Runs pytest once for each rank")] = ()
    repeat: Annotated[int, Key(shapes.count(limits.REPEAT), "Runs of each case")] = 1
    retries: Annotated[int, Key(shapes.count(limits.RETRIES, least=0), "Further runs of a case that fails")] = 0
    waives: Annotated[tuple[ListedWaive, ...], Key(LISTS, "Files that list known failures")] = ()
    fork: Annotated[bool, Key(shapes.FLAG, "false never forks workers after collection")] = True
    preload: Annotated[Words, Key(shapes.TEXTS, "Modules to import once, before workers are forked to collect")] = ()
    adapters: Annotated[
        Words, Key(shapes.TEXTS, "Modules that answer the project's own device queries in a simulation")
    ] = ()
    kernels: Annotated[bool | None, Key(shapes.FLAG, "Record the kernels that each case launches")] = None
    autotune: Annotated[
        str | Expression, Key(shapes.AUTOTUNE, "How Triton's configs are chosen: off, first, all or an expression")
    ] = "off"
    tables_digest: str = ""  # as `digest`, without the lists of waives
    autotune_option: str | None = None  # --autotune, for the cases that the key's expression does not turn off
    sanitize: Annotated[str, Key(shapes.one_of(*SANITIZERS), "The tool of compute-sanitizer to run under")] = "off"
    severity: Annotated[Mapping[str, LevelSetting], Key(SEVERITY, "The severity of each kind of finding")] = field(
        default_factory=dict
    )
    architectures: tuple[Target, ...] = ()  # from axes.architecture
    axes: Annotated[tuple[Axis, ...], Key(AXES)] = ()
    rules: tuple[Rule, ...] = ()  # from the tables of every RuleKind
    places: Mapping[str, Place] = field(default_factory=dict)  # of the keys that the file sets

    @cached_property
    def checkout(self) -> Path:
        """The top of its repository, or else its root."""
        return next((folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists()), self.root)

    @cached_property
    def parameter_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis.kind is AxisKind.PARAMETER)

    @cached_property
    def process_axes(self) -> tuple[Axis, ...]:
        """Those whose every value needs its own processes."""
        return tuple(axis for axis in self.axes if axis.kind is not AxisKind.PARAMETER)

    @cached_property
    def expressions(self) -> list[tuple[Expression, Place]]:
        given = keys.held_by(self).items()
        found = [(value, self.places[name]) for name, value in given if isinstance(value, Expression)]
        return found + [(rule.when, rule.place) for rule in self.rules]

    @cached_property
    def records_launches(self) -> bool:
        if self.kernels is not None:
            return self.kernels
        autotune = self.autotune_option or self.autotune
        every_config = (
            re.search("['\"]all['\"]", autotune.text) if isinstance(autotune, Expression) else autotune == "all"
        )
        return bool(every_config) or any(rule.kind is RuleKind.LAUNCHES for rule in self.rules)

    @property
    def usual_timeout(self) -> float:
        """For what is no case, and for a case of which the expression says nothing."""
        return _TIMEOUT if isinstance(self.timeout, Expression) else self.timeout

    def path_of(self, file: Path | str) -> str:
        """As reports give it: from the root, if it lies there."""
        return _from_root(Path(file), self.root)

    def is_meant_for(self, architecture: Architecture) -> bool:
        return not self.architectures or any(target.admits(architecture) for target in self.architectures)


@cache
def _from_root(file: Path, root: Path) -> str:
    path = file.parent.resolve() / file.name
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


@dataclass(frozen=True)
class Nodes:
    """How to ask Slurm for one architecture."""

    target: Target
    partition: Annotated[str | None, Key(shapes.TEXT, "Slurm's --partition")] = None
    constraint: Annotated[str | None, Key(shapes.TEXT, "Slurm's --constraint")] = None
    gres: Annotated[str | None, Key(shapes.TEXT, "Slurm's --gres")] = None


def _read_nodes(wanted: Table, name: str) -> Nodes:
    with wanted.blaming(name):
        target = architectures.parse(name)
    table = wanted.table(name)
    table.only(keys.declared(Nodes), f"[slurm.architectures.{name}]")
    return Nodes(target, **keys.read(Nodes, Layers(table)))


_NODES = Shape(
    {"type": "object", "additionalProperties": keys.table_schema(keys.declared(Nodes))},
    lambda layers, key: tuple(_read_nodes(wanted, name) for wanted in layers.within(key) for name in wanted.data),
)


@dataclass(frozen=True)
class Cluster:
    """The [slurm] table."""

    place: Place
    partition: Annotated[str | None, Key(shapes.TEXT, "Slurm's --partition")] = None
    nodes: Annotated[tuple[Nodes, ...], Key(_NODES, name="architectures")] = ()
    account: Annotated[str | None, Key(shapes.TEXT, "Slurm's --account")] = None
    time: Annotated[float, Key(shapes.SLURM_DURATION, "Each job's time limit")] = 3600
    wait: Annotated[float, Key(shapes.SLURM_DURATION, "How long a job may wait in the queue")] = 6 * 3600
    shards: Annotated[int, Key(shapes.count(limits.SHARDS), "Jobs for each architecture")] = 1
    cpus: Annotated[int | None, Key(shapes.count(4096), "Cores for each job")] = None
    setup: Annotated[Words, Key(shapes.TEXTS, "Shell lines that each job runs first")] = ()
    options: Annotated[Mapping[str, str], Key(shapes.OPTIONS, "Further options for sbatch")] = field(
        default_factory=dict
    )


def _read_cluster(layers: Layers, key: str) -> Cluster:
    [table] = layers.within(key)
    table.only(keys.declared(Cluster), "[slurm]")
    cluster = Cluster(table.place(), **keys.read(Cluster, Layers(table)))
    nodes = (replace(one, partition=one.partition or cluster.partition) for one in cluster.nodes)
    return replace(cluster, nodes=tuple(nodes))


_CLUSTER = Shape(keys.table_schema(keys.declared(Cluster)), _read_cluster)


@dataclass(frozen=True)
class Matrix:
    path: Path
    root: Path
    suites: tuple[Suite, ...]
    cover: Annotated[Words, Key(shapes.ENTRIES, "Globs of test files that some suite must list")] = ()
    cluster: Annotated[Cluster | None, Key(_CLUSTER, name="slurm")] = None
