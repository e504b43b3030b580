"""Follows the Pythons that a case starts or forks. Each adds its events to one log, at once, since it may be killed."""

import contextlib
import json
import os
from collections import defaultdict
from typing import Any

from ..messages.evidence import Event
from ..process import child_startup, children
from . import entries, inputs, trail

VARIABLE = "GPURUN_REACH"
_open = open  # bound now, because tests patch it


class ChildLog:
    """The side of the worker."""

    def __init__(self, path: str) -> None:
        self._path, self._offset = path, 0
        self._events: dict[int, set[Event]] = defaultdict(set)  # by process, since a server does its work only once
        self._started: set[int] = set()
        _pass_on_to_children(path)
        children.on_start = self._started.add

    def take(self) -> set[Event]:
        """All that the processes have ever done which were alive at some time since the last call."""
        if not self._started:
            return set()
        for pid, events, beneath in self._new_lines():
            self._events[pid].update(map(tuple, events))
            trail.new_beneath += [(tuple(cause), tuple(event)) for cause, event in beneath]
        taken = {event for events in self._events.values() for event in events}
        self._started.update(pid for kind, _, pid in taken if kind == "child")
        taken = {event for event in taken if event[0] != "child"}
        if not self._started <= self._events.keys():
            taken.add(("unseen", "it starts a program that gpurun cannot follow", 0))
        self._started.intersection_update([pid for pid in self._started if children.is_alive(pid)])
        self._events = defaultdict(set, {pid: self._events[pid] for pid in self._started & self._events.keys()})
        return taken

    def _new_lines(self) -> list[Any]:
        with open(self._path, "a+b") as file:
            file.seek(self._offset)
            whole = file.read().rpartition(b"\n")[0]
        self._offset += len(whole) + bool(whole)
        return [json.loads(line) for line in whole.splitlines()]


def start_in_a_new_python(given: str) -> None:
    path, own = json.loads(given)
    trail.own_packages.update(own)
    inputs.watch()
    _pass_on_to_children(path)
    _write_to(path)


def _pass_on_to_children(path: str) -> None:
    child_startup.add(lambda: {VARIABLE: json.dumps([path, sorted(trail.own_packages)])})
    os.register_at_fork(after_in_child=lambda: _write_to(path))


def _write_to(path: str) -> None:
    written: set[Event] = set()

    def write(*, even_nothing: bool = False) -> None:
        new = [event for event in list(trail.events) if event not in written]
        trail.events.clear()
        if new or trail.new_beneath or even_nothing:
            written.update(new)
            line, trail.new_beneath[:] = json.dumps([os.getpid(), new, trail.new_beneath]), []
            with contextlib.suppress(OSError), _open(path, "a") as log:  # the run may be over
                log.write(f"{line}\n")

    def note_child(pid: int) -> None:
        trail.events.add(("child", "", pid))
        write()

    trail.events.clear()
    entries.forget()
    trail.on_news, children.on_start = write, note_child
    write(even_nothing=True)
