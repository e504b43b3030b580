"""The supervisor's handle on one worker: a process, or under a launcher one process per rank."""

import asyncio
import contextlib
import itertools
import logging
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpurun.base.words import shortened
from gpurun.process import watchdog
from gpurun.schedule.messages import ALL_RANKS
from gpurun.worker.messages.job import Job
from gpurun.worker.messages.protocol import (
    HARM,
    MARKER,
    STACK_SIGNAL,
    Fork,
    Hello,
    Order,
    RunCases,
    SessionEnded,
    Started,
    Want,
)
from gpurun.worker.messages.results import TEXT_LIMIT

_log = logging.getLogger(__name__)
_PLENTY = 24


class Interrupted(Exception):
    """The run got SIGINT or SIGTERM."""


@dataclass
class Ended:
    """The worker's process is gone, or one of its ranks."""

    status: int | None


@dataclass
class Overdue:
    """The deadline has passed."""


class WorkerProcess:
    def __init__(self, job: Job, *, parent: "WorkerProcess | None" = None) -> None:
        self.job, self.parent = job, parent
        self.size = 1
        self.pid: int | None = None  # of the process that we started, which may be a launcher
        self.ranks: dict[int, int] = {}  # their process ids
        self.sockets: list[socket.socket] = []
        self.ended: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self.obstacle: str | None = None  # to forking it
        self.has_ended_its_session = False
        self.runs_no_case = False  # others are forked from it
        self._backlog = 0  # cases that it was sent and has not started
        self._listener: Callable[[int, object], None] | None = None
        self._events: deque[tuple[int, object]] = deque()
        self._waiter: asyncio.Future[None] | None = None

    @property
    def shares_session(self) -> bool:
        """Whether it was forked after collection."""
        return self.parent is not None and self.parent.job.role == "template"

    @property
    def is_ranked(self) -> bool:
        return self.job.company == "ranks"

    @property
    def can_wait(self) -> float:
        """The seconds for which its events may lie unread. Waking for each would cost more than a quick case does."""
        return min(self._backlog * 2e-4, 0.02) if self._backlog > _PLENTY else 0

    def __str__(self) -> str:
        return f"worker {self.job.name.rpartition('-')[2]}"

    def greet(self, hello: Hello, connection: socket.socket) -> None:
        self.size, self.ranks[hello.rank] = hello.size, hello.pid
        self.sockets.append(connection)

    def post(self, rank: int, event: object) -> None:
        self._backlog -= len(event.returned) if type(event) is Want else type(event) is Started
        self.has_ended_its_session |= type(event) is SessionEnded
        if self._listener:
            self._listener(rank, event)
        else:
            self._events.append((rank, event))
            self._wake()

    def listen(self, listener: Callable[[int, object], None] | None) -> None:
        """Events go straight to the listener, if there is one, and otherwise wait for `next`."""
        self._listener = listener
        while listener and self._listener is listener and self._events:
            listener(*self._events.popleft())

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def next(self, deadline: float) -> tuple[int, object]:
        """The next event and its rank, which is ALL_RANKS for the worker as a whole."""
        if not self._events:
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = loop.call_later(min(deadline - time.monotonic(), 1e8), self._wake)
            try:
                await self._waiter
            finally:
                timer.cancel()
        rank, event = self._events.popleft() if self._events else (ALL_RANKS, Overdue())
        if isinstance(event, Interrupted):
            raise event
        return rank, event

    def send(self, order: Order) -> None:
        line = b"%s %s\n" % (type(order).__name__.encode(), msgspec.json.encode(order))
        self._backlog += len(order.keys) if isinstance(order, RunCases) else 0
        _log.debug("to %s: %s", self, shortened(line.decode().rstrip(), 400) if not isinstance(order, Fork) else "Fork")
        for connection in self.sockets:
            with contextlib.suppress(OSError):  # its end is reported in its own time
                connection.sendall(line)

    def signal(self, number: int) -> None:
        for pid in () if self.ended.done() else self.ranks.values():
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def stop_for_harm(self, rank: int, harm: str) -> None:
        if not self.read(HARM, rank):
            self._path(HARM, rank).write_text(harm, errors="replace")
        self.signal(signal.SIGKILL)

    async def wait(self, seconds: float) -> bool:
        """Whether it ended in that time."""
        await asyncio.wait([self.ended], timeout=seconds)
        return self.ended.done()

    async def dump_stacks(self) -> None:
        self.signal(STACK_SIGNAL)
        await self.wait(0.3)

    async def kill(self) -> None:
        """Ends it with all that it started."""
        known = [*self.ranks.values(), *filter(None, [self.pid])]
        watchdog.end_processes(f"\0{MARKER}={self.job.name}\0".encode(), range(self.job.mark, self.job.mark + 1), known)
        await self.wait(10 if known else 0)

    def read(self, suffix: str, rank: int | None = None) -> str:
        """The end of one of its files: a rank's `log`, `stdout`, `stderr` or `sanitizer`, or the launcher's `log`."""
        try:
            with self._path(suffix, rank).open("rb") as file:
                start = file.seek(max(0, os.fstat(file.fileno()).st_size - TEXT_LIMIT))
                return ("..." if start else "") + file.read(TEXT_LIMIT).decode(errors="replace")
        except OSError:
            return ""

    def discard_files(self) -> None:
        """A run may have a worker for each of 100,000 cases."""
        for rank, suffix in itertools.product([None, *self.ranks], ("json", "log", "stdout", "stderr", "sanitizer")):
            self._path(suffix, rank).unlink(missing_ok=True)

    def _path(self, suffix: str, rank: int | None) -> Path:
        return Path(self.job.folder, ".".join([self.job.name, *([] if rank is None else [str(rank)]), suffix]))
