"""Starts workers, and routes what they say on the run's Unix socket to their crews."""

import asyncio
import contextlib
import itertools
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from gpurun.base.errors import IncompleteError
from gpurun.runner import watchdog
from gpurun.runner.crew import Crew, Ended, Interrupted
from gpurun.runner.decoding import decoder
from gpurun.worker import protocol
from gpurun.worker.job import Job
from gpurun.worker.protocol import MARKER, Exited, Fork, Hello

_BOOT = str(Path(protocol.__file__).with_name("boot.py"))
_DECODERS = {kind.__name__.encode(): decoder(kind) for kind in protocol.FROM_WORKER}
_BATCHING = 0.005  # waking for each event of a quick case would cost more than the case
_LONGEST_SOCKET_FOLDER = 70


@dataclass(eq=False)
class _Line:
    connection: socket.socket
    unread: bytes = b""
    crew: Crew | None = None
    rank: int = 0


class Hub:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._token = secrets.token_hex(6)
        self._numbers = itertools.count(1)
        self._crews: dict[str, Crew] = {}
        self._lines: set[_Line] = set()
        self.interrupted = False
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
        self.folder = tempfile.mkdtemp(prefix="gpurun-", dir=None if short else "/tmp")
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, f"{MARKER}={self._token}-", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._server = socket.socket(socket.AF_UNIX)
        self._server.bind(os.path.join(self.folder, "socket"))
        self._server.listen(1024)
        self._server.setblocking(False)
        self._loop.add_reader(self._server, self._accept)

    def start(self, job: Job, command: Sequence[str], env: Mapping[str, str]) -> Crew:
        """`command` is the interpreter, behind its launcher if it has one."""
        crew = self._enrol(job, None)
        stem = os.path.join(self.folder, crew.job.name)
        try:
            Path(f"{stem}.json").write_bytes(msgspec.json.encode(crew.job))
            with open(f"{stem}.log", "ab") as log:
                process = subprocess.Popen(
                    [*command, _BOOT, f"{stem}.json"],
                    cwd=job.tests.root,
                    env={**env, MARKER: crew.job.name},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        except OSError as error:
            self._end(crew, None)
            raise IncompleteError(f"Cannot start {command[0]}: {error.strerror}.") from None
        crew.pid = process.pid
        threading.Thread(target=self._await_exit, args=(crew, process), daemon=True).start()
        return crew

    def fork(self, parent: Crew, job: Job) -> Crew:
        crew = self._enrol(job, parent)
        parent.send(Fork(crew.job))
        return crew

    def interrupt(self) -> None:
        """Every crew hears of it after all that it has already said, so no finished result is lost."""
        self.interrupted = True
        self._drain()
        for crew in self._crews.values():
            crew.post(-1, Interrupted())

    async def close(self) -> None:
        if left := list(self._crews.values()):
            for crew in left:
                crew.signal(signal.SIGINT)  # a moment to tear fixtures down
            await asyncio.wait([crew.ended for crew in left], timeout=3)
        self._loop.remove_reader(self._server)
        self._server.close()
        for line in list(self._lines):
            self._hang_up(line)
        self._watchdog.communicate()

    def _enrol(self, job: Job, parent: Crew | None) -> Crew:
        if self.interrupted:
            raise Interrupted
        job = replace(job, name=f"{self._token}-{next(self._numbers)}", folder=self.folder)
        self._crews[job.name] = Crew(job, parent=parent)
        return self._crews[job.name]

    def _await_exit(self, crew: Crew, process: subprocess.Popen[bytes]) -> None:
        status = process.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._end, crew, status)

    def _end(self, crew: Crew, status: int | None) -> None:
        if crew.ended.done():
            return
        crew.ended.set_result(status)
        self._drain(crew)
        for line in [line for line in self._lines if line.crew is crew]:
            self._hang_up(line)
        crew.post(-1, Ended(status))
        del self._crews[crew.job.name]
        for child in list(self._crews.values()):
            if child.parent is crew and not any(line.crew is child for line in self._lines):
                self._end(child, None)

    def _drain(self, only: Crew | None = None) -> None:
        self._accept()
        for line in [line for line in self._lines if not only or line.crew in (None, only)]:
            while self._read(line):
                pass

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                line = _Line(self._server.accept()[0])
                line.connection.setblocking(True)
                self._lines.add(line)
                self._listen(line)

    def _listen(self, line: _Line) -> None:
        if line in self._lines:
            self._loop.add_reader(line.connection, self._on_readable, line)

    def _on_readable(self, line: _Line) -> None:
        if self._read(line) and line.crew and line.crew.unhurried and line in self._lines:
            self._loop.remove_reader(line.connection)
            self._loop.call_later(_BATCHING, self._listen, line)

    def _read(self, line: _Line) -> bool:
        try:
            data = line.connection.recv(1 << 20, socket.MSG_DONTWAIT) if line in self._lines else None
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if data == b"":
            self._lose(line)
        if not data:
            return False
        *complete, line.unread = (line.unread + data).split(b"\n")
        for text in complete:
            name, _, body = text.partition(b" ")
            try:
                event = _DECODERS[name].decode(body)
            except (KeyError, msgspec.DecodeError):  # a test wrote to a descriptor that is not its own
                self._lose(line)
                return False
            self._route(line, event)
        return True

    def _route(self, line: _Line, event: object) -> None:
        if isinstance(event, Hello):
            line.crew, line.rank = self._crews.get(event.name), event.rank
            if line.crew:
                line.crew.greet(event, line.connection)
            else:
                self._hang_up(line)
        elif isinstance(event, Exited):
            if child := self._crews.get(event.name):
                self._loop.call_soon(self._end, child, event.status)
        elif line.crew:
            line.crew.post(line.rank, event)

    def _lose(self, line: _Line) -> None:
        self._hang_up(line)
        crew = line.crew
        if crew and crew.is_ranked:
            crew.post(line.rank, Ended(None))
        elif crew and crew.parent and crew.parent.ended.done():  # nobody is left to say how it ended
            self._loop.call_soon(self._end, crew, None)

    def _hang_up(self, line: _Line) -> None:
        if line in self._lines:
            self._lines.remove(line)
            self._loop.remove_reader(line.connection)
            line.connection.close()
