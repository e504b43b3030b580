"""The processes that tests start, in which things happen that the worker cannot see."""

import functools
import os
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..files import paths
from ..patches import patching

# Programs that build or describe, and run none of the project's code.
_TOOLS = re.compile(
    r"nvcc|hipcc|ptxas|cuobjdump|nvdisasm|(nvidia|rocm|amd)-smi|rocminfo"
    r"|ninja|c?make|(.*-)?(g?cc|[gc]\+\+|clang.*|ld)|c\+\+filt|git"
    r"|uname|ldconfig|ldd|nm|lscpu|nproc|which|ls|cat|head|tail|wc|echo|true|false|grep|rm|cp|mkdir|sleep"
)
_COMPILERS = re.compile(r"/(torch/_inductor|triton/(backends|compiler|runtime|tools))/|/triton/knobs")
PYTHONS = ("python", "torchrun", "mpirun")

started = 0  # how many so far
forked = 0  # of those, the copies of this process
_pids: set[int] = set()  # of those that may be alive. Their handles would keep files open
# Gets what `subprocess.Popen` is about to run, and its keyword arguments, which it may change.
Listener = Callable[[Any, dict[str, Any]], None]
_listeners: list[Listener] = []
on_start: Callable[[int], object] = lambda pid: None  # noqa: E731


@functools.cache
def watch() -> None:
    patching.wrap("subprocess:Popen.__init__", _popen)
    patching.wrap("multiprocessing.process:BaseProcess.start", _start)
    patching.wrap("os:system", _system)
    for name in ("fork", "posix_spawn", "posix_spawnp"):
        patching.wrap(f"os:{name}", _fork)


def before_each_program(listener: Listener) -> None:
    watch()
    _listeners.append(listener)


def any_alive() -> bool:
    _pids.intersection_update([pid for pid in _pids if is_alive(pid)])
    return bool(_pids)


def is_alive(pid: int) -> bool:
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return False
    return state != b"Z" and int(parent) != 1


def _note(pid: int | None, *, is_a_fork: bool = False) -> None:
    global started, forked
    started, forked = started + 1, forked + is_a_fork
    _pids.update([pid] if pid else [])
    on_start(pid or 0)


def _starter() -> str:
    """The file, outside Python's own, that is starting a process."""
    return paths.caller(sys._getframe()).f_code.co_filename


def is_started_by_a_compiler() -> bool:
    return _COMPILERS.search(_starter()) is not None


def line_of(command: Any) -> str:
    return os.fsdecode(command) if isinstance(command, (str, bytes, os.PathLike)) else shlex.join(map(str, command))


def program_of(command: Any) -> str:
    return os.path.basename(line_of(command).strip().partition(" ")[0])


def only_builds(command: Any) -> bool:
    """Or describes. So it is not one that removes or copies, nor a script."""
    is_a_tool = _TOOLS.fullmatch(program := program_of(command)) and program not in ("rm", "cp", "git", "make")
    return is_started_by_a_compiler() or bool(is_a_tool and not re.search("[;&|>]", line_of(command)))


def may_run_the_project(command: Any) -> bool:
    starter = _starter()
    if paths.is_machinery(starter) or _COMPILERS.search(starter):
        return False
    line, program = line_of(command), program_of(command)
    if not paths.is_the_projects(starter):
        return program.startswith(PYTHONS)
    return not _TOOLS.fullmatch(program) or "python" in line


def _popen(real: Callable[..., None], process: Any, /, *args: Any, **kwargs: Any) -> None:
    for listener in _listeners if args or "args" in kwargs else ():
        listener(args[0] if args else kwargs["args"], kwargs)
    real(process, *args, **kwargs)
    if may_run_the_project(process.args):
        _note(process.pid)


def _start(real: Callable[[Any], None], process: Any) -> None:
    real(process)
    if not is_started_by_a_compiler():
        _note(process.pid, is_a_fork=getattr(vars(process).get("_popen"), "method", None) == "fork")


def _system(real: Callable[[Any], int], command: Any) -> int:
    if may_run_the_project(command):
        _note(None)
    return real(command)


def _fork(real: Callable[..., int], /, *args: Any, **kwargs: Any) -> int:
    """Python's own calls are on behalf of the others above."""
    pid = real(*args, **kwargs)
    if pid and not paths.is_machinery(sys._getframe(2).f_code.co_filename):
        _note(pid, is_a_fork=real.__name__ == "fork")
    return pid
