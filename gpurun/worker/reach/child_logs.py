"""Follows the Pythons that the tests start or fork. Each adds its events to a log at once, since it may be killed."""

import contextlib
import json
import os
import sys
from typing import Any

from ..messages.evidence import Event
from ..process import child_startup, children
from . import entries, inputs, trail

VARIABLE = "GPURUN_REACH"
_UNSEEN: Event = ("unseen", "a case starts a program that gpurun cannot follow", 0)
_open = open  # bound now, because tests patch it


class ChildLogs:
    """The worker's side. A child is an event of whatever started it, and all that the child does lies beneath that."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._offsets: dict[int, int] = {}  # by process id, of those that may be alive
        _pass_on_to_new_pythons(folder)
        children.on_start = self._note

    def follow_forks(self) -> None:
        """Only once gpurun has made its own."""
        os.register_at_fork(after_in_child=lambda: _write_to(self._folder))

    def _note(self, pid: int) -> None:
        self._offsets[pid] = 0
        trail.note("child", "", sys._getframe(), pid)

    def alive(self) -> list[Event]:
        """A server may work for any case."""
        return [("child", "", pid) for pid in self._offsets]

    def read(self) -> None:
        waiting = list(self._offsets)
        for pid in waiting:
            is_alive = children.is_alive(pid)
            for events, beneath in self._new_lines(pid):
                trail.new_beneath += [(("child", "", pid), tuple(event)) for event in events]
                trail.new_beneath += [(tuple(cause), tuple(event)) for cause, event in beneath]
                started = (event for event in (*events, *(event for _, event in beneath)) if event[0] == "child")
                waiting += {event[2] for event in started} - set(waiting)
            if not self._offsets.get(pid):
                trail.new_beneath.append((("child", "", pid), _UNSEEN))
            if not is_alive:
                self._offsets.pop(pid, None)

    def _new_lines(self, pid: int) -> list[list[list[Any]]]:
        with _open(_log_of(self._folder, pid), "a+b") as file:
            file.seek(offset := self._offsets.get(pid, 0))
            whole = file.read().rpartition(b"\n")[0]
        self._offsets[pid] = offset + len(whole) + bool(whole)
        return [json.loads(line) for line in whole.splitlines()]


def start_in_a_new_python(given: str) -> None:
    folder, own = json.loads(given)
    trail.own_packages.update(own)
    inputs.watch()
    _pass_on_to_new_pythons(folder)
    os.register_at_fork(after_in_child=lambda: _write_to(folder))
    _write_to(folder)


def _pass_on_to_new_pythons(folder: str) -> None:
    child_startup.add(lambda: {VARIABLE: json.dumps([folder, sorted(trail.own_packages)])})


def _log_of(folder: str, pid: int) -> str:
    return os.path.join(folder, f"{pid}.reach")


def _write_to(folder: str) -> None:
    written: set[Event] = set()

    def write(*, is_the_first: bool = False) -> None:
        new, trail.events = trail.events - written, set()
        if new or trail.new_beneath or is_the_first:
            written.update(new)
            line, trail.new_beneath = json.dumps([list(new), trail.new_beneath]), []
            with contextlib.suppress(OSError), _open(_log_of(folder, os.getpid()), "a") as log:  # the run may be over
                log.write(f"{line}\n")

    trail.events.clear()
    entries.forget()
    trail.on_news, children.on_start = write, lambda pid: trail.note("child", "", sys._getframe(), pid)
    write(is_the_first=True)
