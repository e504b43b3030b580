"""The programs that the tests run or look for. Some answer for the profile, and the rest for this host."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..patches import patching
from ..process import children
from ..source import influences
from ..source.influences import Influence
from . import nvidia_smi
from .machine import SimulatedMachine, use_device

_COMPILERS = ("nvcc", "ninja", "ptxas")
_LAUNCHERS = re.compile(r"python[\d.]*|pytest|torchrun|deepspeed|accelerate|mpirun|mpiexec|srun")
_OF_OTHER_VENDORS = re.compile(r"(?!nvidia)\w+-[sg]mi|rocminfo|hipconfig|cnmon|ixsmi|sycl-ls")
_FIGURES = {"name": "name", "memory.total": "nvml_memory", "memory.free": "memory"}
_which = shutil.which


class Programs:
    def __init__(self, machine: SimulatedMachine, folder: str) -> None:
        self._machine = machine
        self._gpus = [
            {"index": gpu.ordinal, "uuid": gpu.uuid, "count": len(machine.gpus), "name": gpu.figures["name"]}
            | {"compute_cap": f"{gpu.major}.{gpu.minor}", "driver_version": machine.driver, "cuda": machine.cuda}
            | {
                "memory.used": 0,
                **{name: gpu.figures[_FIGURES[name]] >> 20 for name in ("memory.total", "memory.free")},
            }
            for gpu in machine.gpus
        ]
        if machine.gpus:
            self._put_nvidia_smi_on_the_path(Path(tempfile.mkdtemp(dir=folder), "nvidia-smi"))
        children.before_each_program(self._before_running)
        patching.wrap("shutil:which", self._look_for)

    def _put_nvidia_smi_on_the_path(self, program: Path) -> None:
        program.with_suffix(".json").write_text(json.dumps(self._gpus))
        command = shlex.join([sys.executable, "-I", "-S", nvidia_smi.__file__, str(program)])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o700)
        os.environ["PATH"] = f"{program.parent}:{os.environ.get('PATH', os.defpath)}"

    def _look_for(self, which: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        program = os.fsdecode(args[0] if args else kwargs["cmd"])
        is_known = (program == "nvidia-smi" and self._gpus) or _is_absent_everywhere(program)
        influences.note(influences.DEVICE if is_known else Influence("host", f"looks for {program} on this host"))
        return which(*args, **kwargs)

    def _before_running(self, command: Any, options: dict[str, Any]) -> None:
        """Building a kernel takes minutes, and leads only to the device."""
        if isinstance(command, (str, bytes, os.PathLike)):
            command = re.split(r"\s\d?>|[|;&]", os.fsdecode(command))[0].replace('"', "").replace("'", "").split()
        first, *arguments = map(os.fsdecode, command or [""])
        program = os.path.basename(first)
        if self._machine.compiles and program.startswith("ptxas"):
            return
        is_work = program in _COMPILERS or (self._machine.in_case and _LAUNCHERS.fullmatch(program))
        if is_work and not {"--version", "-V"} & set(arguments):
            use_device()
        if program == "nvidia-smi":
            self._note_the_query(first, arguments)
        else:
            is_known = _is_absent_everywhere(program)
            influences.note(influences.DEVICE if is_known else Influence("host", f"runs {program} on this host"))

    def _note_the_query(self, program: str, arguments: list[str]) -> None:
        if "/" in program and program != _which("nvidia-smi"):
            influences.note(Influence("unsimulated", f"runs {program}, which is this host's"))
        elif not (answered := nvidia_smi.answer(arguments, self._gpus)):
            influences.note(
                Influence("unsimulated", f"runs `nvidia-smi {' '.join(arguments)}`, which is not simulated")
            )
        else:
            influences.note(influences.DEVICE)
            for field in set(answered[1]) & set(_FIGURES):
                self._machine.gpu().figure(_FIGURES[field])


def _is_absent_everywhere(program: str) -> bool:
    return bool(_OF_OTHER_VENDORS.fullmatch(program)) and not _which(program)
