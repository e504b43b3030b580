"""Tells a suite which of several workers this is, in the ways that xdist does."""

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import pytest

from ..files import paths
from ..messages.job import Job, OneOfMany
from ..patches.bytecode import following_instructions
from ..process import reads
from . import hooks

_ID = "PYTEST_XDIST_WORKER"


class _WorkerInput(dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(_noted(key))

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(_noted(key), default)


_input, output = _WorkerInput(), dict[str, Any]()
_of_the_controller: list[dict[str, Any]] = []  # for each worker's number
_number = 0
id_read_by: str | None = None  # the first file to ask for this worker's own id, which a fork could not change
on_being_asked: Callable[[], None] = lambda: None  # noqa: E731


def assume(job: Job) -> None:
    """As a process starts, and again in each fork."""
    global _number
    if not (place := job.settings.find(OneOfMany)):
        return
    if not _input:
        reads.listen_for(_ID, _on_reading_the_id)
        pytest.Config.workerinput, pytest.Config.workeroutput = _Offered(_input), _Offered(output)  # type: ignore
    _number = place.number
    own = base_input(place)
    os.environ.update({_ID: own["workerid"], f"{_ID}_COUNT": str(place.count), "PYTEST_XDIST_TESTRUNUID": place.run_id})
    _input.update(own)
    add_inputs(_of_the_controller)


def base_input(place: OneOfMany) -> dict[str, Any]:
    named = {"workerid": f"gw{place.number}", "testrunuid": place.run_id}
    return {**named, "workercount": place.count, "mainargv": list(sys.argv)}


def add_inputs(inputs: list[dict[str, Any]]) -> None:
    """What the suite's `pytest_configure_node` has given to each worker."""
    _of_the_controller[:] = inputs
    _input.update(inputs[_number % len(inputs)] if inputs else {})


def needs_xdist_itself(path: str) -> bool:
    """Such a plugin would try to reach xdist's controller. It works as well by itself in each worker."""
    is_the_suites = path.endswith("conftest.py") or (paths.is_the_projects(path) and paths.contains(paths.ROOT, path))
    return not is_the_suites and "pytest_configure_node" in hooks.text_of(path)


def is_asked_for_by(function: object) -> bool:
    return bool(_input) and _ID in getattr(getattr(function, "__code__", None), "co_consts", ())


class _Offered:
    """An attribute of pytest's config that only some may see."""

    def __init__(self, value: dict[str, Any]) -> None:
        self._value = value

    def __get__(self, config: object, owner: type) -> dict[str, Any]:
        path = sys._getframe(1).f_code.co_filename
        if paths.is_machinery(path) or needs_xdist_itself(path):
            raise AttributeError("workerinput")
        if self._value is _input:
            on_being_asked()
        return self._value


def _on_reading_the_id(reader: FrameType, only_presence: bool) -> None:
    global id_read_by
    path = reader.f_code.co_filename
    if "/pytest_benchmark/" in path:  # it would time nothing, where `exclusive` can give it the machine
        raise KeyError(_ID)
    id_read_by = id_read_by or (None if only_presence or _only_tests_the_value(reader) else path)
    on_being_asked()


def _only_tests_the_value(frame: FrameType) -> bool:
    """Of the call that the frame is in, as in `if os.getenv(...)` or `os.getenv(...) is None`."""
    first, second, *_ = [*following_instructions(frame), None, None]
    is_compared = first and second and (first.opname, first.argval, second.opname) == ("LOAD_CONST", None, "IS_OP")
    return bool(is_compared or (first and first.opname.startswith(("POP_JUMP", "TO_BOOL", "UNARY_NOT"))))


def _noted(key: str) -> str:
    global id_read_by
    if key not in ("workercount", "testrunuid", "mainargv"):
        id_read_by = id_read_by or sys._getframe(2).f_code.co_filename
    return key
