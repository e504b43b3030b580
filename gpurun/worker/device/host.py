"""Watches what the tests ask of this host, and keeps a case from starting processes."""

import functools
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from ..patches import imports, patching
from ..process import children
from ..source import absences, influences
from ..source.influences import Influence
from .machine import SimulatedMachine, use_device

_COMPILERS = ("nvcc", "ninja", "ptxas")
_LAUNCHERS = re.compile(r"python[\d.]*|pytest|torchrun|deepspeed|accelerate|mpirun|mpiexec|srun")
_STARTING = ("multiprocessing.process:BaseProcess.start", "os:fork", "os:system")


def watch(machine: SimulatedMachine) -> None:
    sys.meta_path.append(_MissingModules)
    patching.wrap("importlib.metadata:Distribution.from_name", _find_distribution)
    children.before_each_program(functools.partial(_stop_at_work, machine))
    for target in _STARTING:
        stop_in_a_case(target, machine)


def stop_in_a_case(target: str, machine: SimulatedMachine) -> None:
    """Another process would not see the profile, and may wait for ranks that never come."""
    patching.wrap(target, lambda start, /, *args, **kw: use_device() if machine.in_case else start(*args, **kw))


class _MissingModules:
    """The last finder, unless another is added behind it."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (spec := imports.find_elsewhere(cls, name, path)):
            influences.note(absences.of_module(name))
        return spec


def _find_distribution(find: Callable[[str], Any], /, *args: Any, name: str = "") -> Any:
    try:
        found = find(name := name or args[-1])
    except ModuleNotFoundError:
        influences.note(influences.missing_package(name))
        raise
    influences.note(Influence("version", f"reads this host's version of {name}"))
    return found


def _stop_at_work(machine: SimulatedMachine, command: Any, options: dict[str, Any]) -> None:
    """Building a kernel takes minutes, and leads only to the device."""
    words = os.fsdecode(command).split() if isinstance(command, (str, bytes, os.PathLike)) else list(command)
    program = os.path.basename(os.fsdecode(words[0])) if words else ""
    is_work = program in _COMPILERS or (machine.in_case and _LAUNCHERS.fullmatch(program))
    if is_work and not {"--version", "-V"} & set(words):
        use_device()
    influences.note(Influence("unsimulated" if program == "nvidia-smi" else "host", f"runs {program} on this host"))
