"""The programs that the tests run or look for. Some answer for the profile, and the rest for this host."""

import errno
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
from . import nvidia_smi, rocm_tools
from .machine import SimulatedMachine, use_device

_COMPILERS = ("nvcc", "hipcc", "ninja", "ptxas")
_LAUNCHERS = re.compile(r"python[\d.]*|pytest|torchrun|deepspeed|accelerate|mpirun|mpiexec|srun")
_OF_A_VENDOR = re.compile(r"\w+-[sg]mi|rocminfo|rocm_agent_enumerator|amdgpu-arch|cnmon|ixsmi|sycl-ls")
_FIGURES = {"name": "name", "memory.total": "nvml_memory", "memory.free": "memory", "bytes": "memory"}
_which = shutil.which


class Programs:
    def __init__(self, machine: SimulatedMachine, folder: str) -> None:
        self._machine = machine
        self._gpus = [
            {"index": gpu.ordinal, "uuid": gpu.uuid, "count": len(machine.gpus), "name": gpu.figures["name"]}
            | {"compute_cap": f"{gpu.major}.{gpu.minor}", "driver_version": machine.driver, "cuda": machine.cuda}
            | {name: gpu.figures[_FIGURES[name]] >> 20 for name in ("memory.total", "memory.free")}
            | {"memory.used": 0, "bytes": gpu.figures["memory"], "units": gpu.figures["multiprocessors"]}
            | {"gfx": gpu.gfx, "gcn_name": gpu.gfx and gpu.gcn_name, "warp": gpu.figures["warp_size"]}
            for gpu in machine.gpus
        ]
        self._tools = rocm_tools if machine.hip else nvidia_smi
        self._own = self._tools.PROGRAMS if machine.gpus else ()
        self._put_on_the_path(Path(tempfile.mkdtemp(dir=folder)))
        children.before_each_program(self._before_running)
        patching.wrap("shutil:which", self._look_for)

    def _put_on_the_path(self, folder: Path) -> None:
        """For a shell, another vendor's tool that this host has is hidden by one that is not found."""
        (folder / "gpus.json").write_text(json.dumps(self._gpus))
        hidden = filter(_which, filter(self._is_absent, (*nvidia_smi.PROGRAMS, *rocm_tools.PROGRAMS)))
        for name in (*hidden, *self._own):
            command = shlex.join([sys.executable, "-I", "-S", str(self._tools.__file__), str(folder / name)])
            (folder / name).write_text(
                "#!/bin/sh\n" + (f'exec {command} "$@"\n' if name in self._own else "exit 127\n")
            )
            (folder / name).chmod(0o700)
        os.environ["PATH"] = f"{folder}:{os.environ.get('PATH', os.defpath)}"

    def _is_absent(self, program: str) -> bool:
        is_a_tool = _OF_A_VENDOR.fullmatch(program) or (program == "hipconfig" and not self._machine.hip)
        return bool(is_a_tool) and program not in self._own

    def _look_for(self, which: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        program = os.fsdecode(args[0] if args else kwargs["cmd"])
        is_known = program in self._own or self._is_absent(program)
        influences.note(influences.DEVICE if is_known else Influence("host", f"looks for {program} on this host"))
        return None if self._is_absent(program) else which(*args, **kwargs)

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
        if program in self._own:
            self._note_the_query(first, arguments)
        elif self._is_absent(program):
            influences.note(influences.DEVICE)
            if not options.get("shell"):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), first)
        else:
            influences.note(Influence("host", f"runs {program} on this host"))

    def _note_the_query(self, program: str, arguments: list[str]) -> None:
        name = os.path.basename(program)
        if "/" in program and program != _which(name):
            influences.note(Influence("unsimulated", f"runs {program}, which is this host's"))
        elif not (answered := self._tools.answer(name, arguments, self._gpus)):
            influences.note(Influence("unsimulated", f"runs `{name} {' '.join(arguments)}`, which is not simulated"))
        else:
            influences.note(influences.DEVICE)
            for field in set(answered[1]) & set(_FIGURES):
                self._machine.gpu().figure(_FIGURES[field])
