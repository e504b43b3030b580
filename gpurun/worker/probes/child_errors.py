"""A child process that died of an exception, where nobody asked how it had ended."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import pytest

from ..messages.evidence import ChildError
from ..messages.job import Job
from ..messages.protocol import RunCases
from ..messages.results import PASSES, Result, bounded, clipped
from ..patches import imports, patching
from ..patches.bytecode import following_instructions
from ..process import children
from ..process.link import Link
from ..source import tracebacks
from .probe import Probe

_UNCAUGHT = 1  # Python's exit code after an exception
_LOG_BYTES = 1 << 16


class _Read:
    """Stands for an attribute of a class's instances, and tells when it is set or read."""

    def __init__(self, name: str, on_set: Callable[[Any], None], on_read: Callable[[Any, FrameType], None]) -> None:
        self._name, self._on_set, self._on_read = name, on_set, on_read

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self._name] = value
        self._on_set(value)

    def __get__(self, instance: object, owner: type) -> Any:
        value = None if instance is None else vars(instance).get(self._name)
        self._on_read(value, sys._getframe(1))
        return value


class ChildErrorProbe(Probe):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._died = self._asked = False
        self._piped = ""  # the end of what the last child to fail wrote

    def begin(self, job: Job, order: RunCases) -> None:
        for module in ("popen_fork", "popen_forkserver"):
            imports.when_imported(f"multiprocessing.{module}", self._watch_multiprocessing)
        imports.when_imported("multiprocessing.process", self._watch_exit_codes)
        for owner in (subprocess.Popen, subprocess.CompletedProcess):
            setattr(owner, "returncode", _Read("returncode", self._note_status, self._note_reader))  # noqa: B010
        setattr(subprocess.CompletedProcess, "stderr", _Read("stderr", self._note_text, self._note_text_reader))  # noqa: B010
        patching.wrap("subprocess:CalledProcessError.__init__", self._raising)
        patching.wrap("os:system", self._system)

    def start(self, item: pytest.Item) -> None:
        self._died = self._asked = False
        self._piped, self._children = "", children.started
        self._logged = 0 if vars(item.config.option).get("capture") == "fd" else self._log_size()

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> ChildError | None:
        if children.started == self._children or result.outcome not in PASSES:
            return None
        if multiprocessing := sys.modules.get("multiprocessing"):
            multiprocessing.active_children()  # which learns the exit codes of those that nobody joined
        if not self._died or self._asked:
            return None
        text = self._piped + (reports[-1].capstderr[-_LOG_BYTES:] or self._end_of_the_log())
        last = next(reversed(list(tracebacks.in_text(text))), None)
        return ChildError(clipped(last.error.partition("\n")[0], 300), bounded(last.text, 2000)) if last else None

    def _log_size(self) -> int:
        try:
            return os.stat(self._link.path("log")).st_size
        except OSError:
            return 0

    def _end_of_the_log(self) -> str:
        """Output goes there when pytest does not capture it."""
        with open(self._link.path("log"), "rb") as log:
            log.seek(max(self._logged, log.seek(0, 2) - _LOG_BYTES))
            return log.read().decode(errors="replace")

    def _watch_multiprocessing(self, module: Any) -> None:
        module.Popen.returncode = _Read("returncode", self._note_status, lambda *_: None)

    def _watch_exit_codes(self, module: Any) -> None:
        real = module.BaseProcess.exitcode.fget

        def exitcode(process: object) -> Any:
            status = real(process)
            self._asked |= status == _UNCAUGHT
            return status

        module.BaseProcess.exitcode = property(exitcode)

    def _note_status(self, status: object) -> None:
        self._died |= status == _UNCAUGHT

    def _note_reader(self, status: object, frame: FrameType) -> None:
        """`wait`, `poll` and `call` read it on their caller's behalf, who may then drop it."""
        if status != _UNCAUGHT:
            return
        through = None
        while frame.f_globals is vars(subprocess) and frame.f_back:
            through, frame = frame.f_code.co_name, frame.f_back
        self._asked |= through in (None, "getstatusoutput") or (
            through in ("wait", "poll", "call") and _uses_the_value(frame)
        )

    def _note_text(self, text: object) -> None:
        if self._died and isinstance(text, (bytes, str)):
            end = os.fsdecode(text[-_LOG_BYTES:])
            self._piped = end if any(tracebacks.in_text(end)) else self._piped

    def _note_text_reader(self, text: object, frame: FrameType) -> None:
        self._asked |= bool(text) and self._died

    def _raising(self, real: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        self._asked = True
        real(*args, **kwargs)

    def _system(self, real: Callable[[Any], int], command: Any) -> int:
        if (status := real(command)) == _UNCAUGHT << 8:
            self._died = True
            self._asked |= _uses_the_value(sys._getframe(2))
        return status


def _uses_the_value(frame: FrameType) -> bool:
    """Of the call that the frame is in."""
    return [one.opname for one in following_instructions(frame)[:1]] != ["POP_TOP"]
