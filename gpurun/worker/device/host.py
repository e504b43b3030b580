"""Watches what the tests ask of this host, and keeps a case from starting processes."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from ..patches import imports, patching
from ..source import absences, influences, native
from ..source.influences import Influence
from . import unbuilt
from .compiled import TOUCHED
from .machine import SimulatedMachine, use_device
from .programs import Programs

_STARTING = ("multiprocessing.process:BaseProcess.start", "os:fork", "os:system")


def watch(machine: SimulatedMachine, folder: str) -> None:
    sys.meta_path.append(_MissingModules)
    patching.wrap("importlib.metadata:Distribution.from_name", _find_distribution)
    Programs(machine, folder)
    unbuilt.let_imports_go_on()
    for target in _STARTING:
        stop_in_a_case(target, machine)


def stop_in_a_case(target: str, machine: SimulatedMachine) -> None:
    """Another process would not see the profile, and may wait for ranks that never come."""
    patching.wrap(target, lambda start, /, *args, **kw: use_device() if machine.in_case else start(*args, **kw))


class _MissingModules:
    """The last finder, unless another is added behind it."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (spec := imports.find_elsewhere(cls, name, path) or unbuilt.find_spec(name, path)):
            influences.note(absences.of_module(name))
        return spec


def _find_distribution(find: Callable[[str], Any], /, *args: Any, name: str = "") -> Any:
    try:
        found = find(name := name or args[-1])
    except ModuleNotFoundError:
        influences.note(TOUCHED if native.is_the_project(name) else absences.of_distribution(name))
        raise
    influences.note(Influence("version", f"reads this host's version of {name}"))
    return found
