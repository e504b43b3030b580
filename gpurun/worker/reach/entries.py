"""Tells of the functions that are entered, on any thread: by sys.monitoring, or else by a profile function."""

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
_HOT = 2000  # calls, which by then have cost as much as it does to switch the events on again

each_time: set[int] = set()  # the threads in which every entry is told, and not only the first
_calls: dict[tuple[str, int, str], int] = {}
_is_followed: Callable[[str], bool]
_on_entry: Handler
_others: Others = {}
_of_no_interest: set[object] = set()  # files
_has_disabled = _was_displaced = False


def watch(is_followed: Callable[[str], bool], on_entry: Handler, others: Others) -> None:
    """`others` has the few functions of interest that are not the project's."""
    global _is_followed, _on_entry, _others
    _is_followed, _on_entry, _others = is_followed, on_entry, others
    if api := monitoring.API:
        api.register_callback(monitoring.tool("reach"), api.events.PY_START, _on_start)
        api.set_events(monitoring.tool("reach"), api.events.PY_START)
    else:
        threading.setprofile(_profile)
        sys.setprofile(_profile)


def pass_on(frame: FrameType, event: str) -> None:
    """For another profile function of the worker's, since a thread has only one."""
    if _others:
        _profile(frame, event, None)


def forget() -> None:
    """So that each function is told of once more."""
    global _has_disabled
    _calls.clear()
    if _has_disabled:
        _has_disabled = False
        monitoring.API.restart_events()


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


def _on_start(code: CodeType, offset: int) -> Any:
    global _has_disabled
    if _is_followed(code.co_filename):
        place = code.co_filename, code.co_firstlineno, code.co_name
        count = _calls[place] = _calls.get(place, 0) + 1
        if count == 1 or each_time:
            _on_entry(sys._getframe(1))
        elif count > _HOT:
            _has_disabled = True
            return monitoring.API.DISABLE
    elif (other := _others.get(code.co_name)) and code.co_filename.endswith(other[0]):
        other[1](sys._getframe(1))
    else:
        return monitoring.API.DISABLE
    return None


def _profile(frame: FrameType, event: str, argument: object) -> None:
    # The file's name is taken from the globals, since asking for `f_code` runs every audit hook.
    if event != "call" or (file := frame.f_globals.get("__file__")) in _of_no_interest:
        return
    code = frame.f_code
    if _is_followed(code.co_filename):
        if (place := (code.co_filename, code.co_firstlineno, code.co_name)) not in _calls or each_time:
            _calls[place] = 1
            _on_entry(frame)
    elif other := _others.get(code.co_name):
        if code.co_filename.endswith(other[0]):
            other[1](frame)
    elif file and not _is_followed(file) and not _has_others(file):
        _of_no_interest.add(file)


@functools.cache
def _has_others(file: str) -> bool:
    return any(file.endswith(ends) for ends, _ in _others.values())
