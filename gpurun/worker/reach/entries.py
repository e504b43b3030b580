"""Tells of the functions that are entered, on any thread: by sys.monitoring, or else by a profile function."""

import atexit
import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ..files import paths
from ..patches import monitoring

Handler = Callable[[FrameType], None]
Others = dict[str, tuple[tuple[str, ...], Handler]]  # functions by name, each with the ends of its files' paths

each_time: set[int] = set()  # the threads in which every entry is told, and not only the first
_told: list[CodeType] = []  # whose events are off
_told_places: set[tuple[object, int]] = set()  # the same, for the profile function
_is_followed: Callable[[str], bool]
_on_entry: Handler
_others: Others = {}
_of_no_interest: set[object] = set()  # files
_was_displaced = False


def watch(is_followed: Callable[[str], bool], on_entry: Handler, others: Others) -> None:
    """`others` has the few functions of interest that are not the project's.

    It ends with the exit handlers, since Python then empties this module while finalizers still run.
    """
    global _is_followed, _on_entry, _others
    _is_followed, _on_entry, _others = is_followed, on_entry, others
    if api := monitoring.API:
        # One tool finds each function. The other is switched for one function at a time, which the first cannot be.
        for tool, callback in ((monitoring.tool("finding"), _on_finding), (monitoring.tool("reach"), _on_start)):
            api.register_callback(tool, api.events.PY_START, callback)
            atexit.register(api.register_callback, tool, api.events.PY_START, None)
        api.set_events(monitoring.tool("finding"), api.events.PY_START)
    else:
        threading.setprofile(_profile)
        sys.setprofile(_profile)
        atexit.register(sys.setprofile, None)


def pass_on(frame: FrameType, event: str) -> None:
    """For another profile function of the worker's, since a thread has only one."""
    if _others:
        _profile(frame, event, None)


def forget() -> None:
    """So that each function is told of once more."""
    _told_places.clear()
    with contextlib.suppress(IndexError):  # rather than a test, since another thread may be here too
        while True:
            _switch(_told.pop(), on=True)


def note_new_profiler(caller: FrameType) -> None:
    global _was_displaced
    is_ours = paths.is_a_runner(caller.f_code.co_filename) or caller.f_code.co_name == "_bootstrap_inner"
    _was_displaced |= not (monitoring.API or is_ours)


def missed_some() -> bool:
    """Since the last call."""
    global _was_displaced
    missed, _was_displaced = _was_displaced or not (monitoring.API or sys.getprofile()), False
    if not (monitoring.API or sys.getprofile()):
        sys.setprofile(_profile)
    return missed


def _switch(code: CodeType, *, on: bool) -> None:
    monitoring.API.set_local_events(monitoring.tool("reach"), code, monitoring.API.events.PY_START if on else 0)


def _on_finding(code: CodeType, offset: int) -> Any:
    if _is_followed(code.co_filename):
        _tell(code, sys._getframe(1))
    elif (other := _others.get(code.co_name)) and code.co_filename.endswith(other[0]):
        other[1](sys._getframe(1))
        return None
    return monitoring.API.DISABLE


def _on_start(code: CodeType, offset: int) -> None:
    _tell(code, sys._getframe(1))


def _tell(code: CodeType, frame: FrameType) -> None:
    _switch(code, on=(is_wanted_again := bool(each_time)))
    if not is_wanted_again:
        _told.append(code)
    _on_entry(frame)


def _profile(frame: FrameType, event: str, argument: object) -> None:
    # The file's name is taken from the globals, since asking for `f_code` runs every audit hook.
    if event != "call" or (file := frame.f_globals.get("__file__")) in _of_no_interest:
        return
    if (file, frame.f_lineno) in _told_places:
        return
    code = frame.f_code
    if _is_followed(code.co_filename):
        if (place := (code.co_filename, frame.f_lineno)) not in _told_places:
            _told_places.update(() if each_time else [place])
            _on_entry(frame)
    elif other := _others.get(code.co_name):
        if code.co_filename.endswith(other[0]):
            other[1](frame)
    elif file and not _is_followed(file) and not _has_others(file):
        _of_no_interest.add(file)


@functools.cache
def _has_others(file: str) -> bool:
    return any(file.endswith(ends) for ends, _ in _others.values())
