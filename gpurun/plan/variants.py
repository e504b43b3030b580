"""A suite under one value of each environment, option and gpus axis: what one process can collect."""

import hashlib
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpurun.base.words import counted
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix import values
from gpurun.matrix.axes import AxisKind
from gpurun.matrix.suite import Suite
from gpurun.worker.messages.results import Facts, Found, Uncollected


@dataclass(frozen=True, eq=False)
class Variant:
    suite: Suite
    cell: dict[str, Any]

    def _settings(self, kind: AxisKind) -> dict[str, Any]:
        return {axis.target: self.cell[axis.name] for axis in self.suite.process_axes if axis.kind is kind}

    @property
    def env(self) -> dict[str, str]:
        return {**self.suite.env, **{k: values.word(v) for k, v in self._settings(AxisKind.ENVIRONMENT).items()}}

    @property
    def arguments(self) -> list[str]:
        options = (as_option(name, value) for name, value in self._settings(AxisKind.OPTION).items())
        return [*self.suite.pytest_args, *itertools.chain.from_iterable(options)]

    @cached_property
    def axis_gpus(self) -> int | None:
        count: int | None = self._settings(AxisKind.GPUS).get("gpus")
        return count

    @property
    def gpus(self) -> int | None:
        """The number of devices, where it is the same for every case."""
        fixed = self.suite.gpus if isinstance(self.suite.gpus, int) else None
        return fixed if self.axis_gpus is None else self.axis_gpus

    @cached_property
    def _prefix(self) -> str:
        return repr((self.suite.name, sorted((name, values.word(value)) for name, value in self.cell.items())))

    def case_id(self, key: str) -> str:
        return hashlib.blake2b((self._prefix + key).encode(), digest_size=8).hexdigest()

    def is_collected_on(self, machine: Machine) -> bool:
        return self.suite.is_meant_for(machine.architecture) and (self.axis_gpus or 0) <= len(machine.gpus)

    def __str__(self) -> str:
        settings = " ".join(f"{name}={values.word(value)}" for name, value in self.cell.items())
        return f"{self.suite.name} ({settings})" if settings else self.suite.name


@dataclass
class Collected:
    """What pytest found for a variant."""

    found: list[Found] = field(default_factory=list)
    uncollected: list[Uncollected] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)


def expand(suite: Suite) -> list[Variant]:
    names = [axis.name for axis in suite.process_axes]
    combinations = itertools.product(*(axis.values for axis in suite.process_axes))
    return [Variant(suite, dict(zip(names, combination, strict=True))) for combination in combinations]


def as_option(name: str, value: object) -> list[str]:
    """true and false give and omit a flag."""
    if isinstance(value, bool):
        return [name] if value else []
    return [f"{name}={value}"] if name.startswith("--") else [name, str(value)]


def usable(machine: Machine, gpus: int | None, memory_gb: float | None) -> list[Gpu]:
    """The devices that a case may be given. Rules describe the first GPU, so those of its model are preferred."""
    large = [gpu for gpu in machine.gpus if not memory_gb or (gpu.memory_gb or memory_gb) >= memory_gb]
    if len(same := [gpu for gpu in large if gpu.name == machine.gpus[0].name]) >= (gpus or 1):
        return same
    alike = [gpu for gpu in large if gpu.architecture == machine.architecture]
    return alike if len(alike) >= (gpus or 1) or (gpus or 1) == 1 else large


def shortfall(machine: Machine, gpus: int | None, memory_gb: float | None) -> str | None:
    """What a case needs that the machine lacks."""
    if (gpus or 0) > len(machine.gpus):
        return f"needs {counted(gpus or 0, 'GPU')}"
    fitting = usable(machine, gpus, memory_gb)
    lacking = list(machine.gpus[:1]) != fitting[:1] or not fitting if gpus is None else len(fitting) < gpus
    return f"needs {memory_gb:g} GB of GPU memory" if memory_gb and lacking else None
