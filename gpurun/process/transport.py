"""Starts workers, and routes what they say on the run's Unix socket to their handles."""

import asyncio
import contextlib
import functools
import itertools
import logging
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

import gpurun.worker
from gpurun.base import masking
from gpurun.base.errors import IncompleteError
from gpurun.base.words import shortened
from gpurun.process import system_calls, watchdog
from gpurun.process.decoding import decoder
from gpurun.process.worker_process import Ended, Interrupted, WorkerProcess
from gpurun.schedule.messages import ALL_RANKS
from gpurun.worker.confinement.harm import Harm
from gpurun.worker.files.user_files import UserFiles
from gpurun.worker.messages import protocol
from gpurun.worker.messages.job import Job, OneOfMany
from gpurun.worker.messages.protocol import MARKER, Confined, Exited, Exported, Fork, Hello, SessionEnded
from gpurun.worker.messages.tagged import ByType

_log = logging.getLogger(__name__)
_BOOT = str(Path(gpurun.worker.__path__[0], "boot.py"))
_DECODERS = {kind.__name__.encode(): decoder(kind) for kind in protocol.FROM_WORKER}
_LONGEST_SOCKET_FOLDER = 70
_ROOM_FOR_A_DESCRIPTOR = socket.CMSG_LEN(4)


@dataclass(eq=False)
class _Connection:
    """The socket of one rank of a worker."""

    socket: socket.socket
    unread: bytes = b""
    worker: WorkerProcess | None = None
    rank: int = 0
    descriptors: list[int] = field(default_factory=list)  # that it has passed


class Transport:
    def __init__(self, take_notice: Callable[[Job, SessionEnded], None]) -> None:
        """Notices are for the run as a whole, whoever else is listening to their worker."""
        self.take_notice = take_notice
        self._loop = asyncio.get_running_loop()
        self._token = secrets.token_hex(6)
        self._numbers = itertools.count(1)
        self._workers: dict[str, WorkerProcess] = {}
        self._connections: set[_Connection] = set()
        self._started, self._made_by_challenges = time.time(), set[str]()
        self.interruption: asyncio.Future[None] = self._loop.create_future()
        first_mark = (secrets.randbits(30) + 2**30) << 32
        self._marks = range(first_mark, first_mark + 2**32)
        self.folder, self._server = _open_socket()
        watched = [self.folder, f"{MARKER}={self._token}-", str(self._marks.start), str(self._marks.stop)]
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, *watched],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._loop.add_reader(self._server, self._accept)

    @property
    def interrupted(self) -> bool:
        return self.interruption.done()

    def start(self, job: Job, command: Sequence[str], env: Mapping[str, str]) -> WorkerProcess:
        """`command` is the interpreter, behind its launcher if it has one."""
        worker = self._enrol(job, None)
        stem = os.path.join(self.folder, worker.job.name)
        try:
            Path(f"{stem}.json").write_bytes(msgspec.json.encode(worker.job))
            with open(f"{stem}.log", "ab") as log:
                process = subprocess.Popen(
                    [*command, _BOOT, f"{stem}.json"],
                    cwd=job.tests.root,
                    env={**env, MARKER: worker.job.name},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=worker.is_ranked,  # any other worker leaves our process group by itself
                )
        except OSError as error:
            self._end(worker, None)
            raise IncompleteError(f"Cannot start {command[0]}: {error.strerror}.") from None
        worker.pid = process.pid
        changed = [f"{name}={value}" for name, value in env.items() if os.environ.get(name) != value]
        _log.debug("%s is process %d: %s", worker, process.pid, shlex.join([*changed, *command]))
        threading.Thread(target=self._await_exit, args=(worker, process), daemon=True).start()
        return worker

    def fork(self, parent: WorkerProcess, job: Job) -> WorkerProcess:
        worker = self._enrol(job, parent)
        _log.debug("%s is forked from %s", worker, parent)
        parent.send(Fork(worker.job))
        return worker

    def interrupt(self) -> None:
        """Every worker hears of it after all that it has already said, so no finished result is lost."""
        if self.interrupted:
            return
        _log.debug("interrupted")
        self.interruption.set_result(None)
        self._drain()
        for worker in self._workers.values():
            worker.post(ALL_RANKS, Interrupted())

    async def close(self) -> None:
        if left := [worker for worker in self._workers.values() if worker.ranks]:
            for worker in left:
                worker.signal(signal.SIGINT)  # a moment to tear fixtures down
            await asyncio.wait([worker.ended for worker in left], timeout=3)
        self._loop.remove_reader(self._server)
        self._server.close()
        for connection in list(self._connections):
            self._hang_up(connection)
        self._watchdog.communicate()
        for worker in self._workers.values():  # the watchdog has ended them, and nobody is left to tell
            worker.ended.cancel()

    def _enrol(self, job: Job, parent: WorkerProcess | None) -> WorkerProcess:
        if self.interrupted:
            raise Interrupted
        number = next(self._numbers)
        job = replace(job, name=f"{self._token}-{number}", mark=self._marks[number], folder=self.folder)
        if place := job.settings.find(OneOfMany):
            job.settings = ByType.of(*job.settings.values(), replace(place, number=self._free_number()))
        self._workers[job.name] = WorkerProcess(job, parent=parent)
        _log.debug("%s has the job %s", self._workers[job.name], job)
        return self._workers[job.name]

    def _free_number(self) -> int:
        """The lowest, since a suite may choose a GPU or a port by it."""
        places = (one.job.settings.find(OneOfMany) for one in self._workers.values() if not one.runs_no_case)
        taken = {place.number for place in places if place}
        return next(number for number in itertools.count() if number not in taken)

    def _await_exit(self, worker: WorkerProcess, process: subprocess.Popen[bytes]) -> None:
        status = process.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._end, worker, status)

    def _end(self, worker: WorkerProcess, status: int | None) -> None:
        if worker.ended.done():
            return
        worker.ended.set_result(status)
        _log.debug("%s has ended, with status %s", worker, status)
        self._drain(worker)
        for connection in [one for one in self._connections if one.worker is worker]:
            self._hang_up(connection)
        worker.post(ALL_RANKS, Ended(status))
        del self._workers[worker.job.name]
        for child in list(self._workers.values()):
            if child.parent is worker and not any(connection.worker is child for connection in self._connections):
                self._end(child, None)

    def _drain(self, only: WorkerProcess | None = None) -> None:
        self._accept()
        for connection in [one for one in self._connections if not only or one.worker in (None, only)]:
            while self._read(connection):
                pass

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                connection = _Connection(self._server.accept()[0])
                connection.socket.setblocking(True)
                self._connections.add(connection)
                self._listen(connection)

    def _listen(self, connection: _Connection) -> None:
        if connection in self._connections:
            self._loop.add_reader(connection.socket, self._on_readable, connection)

    def _on_readable(self, connection: _Connection) -> None:
        still_open = self._read(connection) and connection in self._connections
        if still_open and connection.worker and (seconds := connection.worker.can_wait):
            self._loop.remove_reader(connection.socket)
            self._loop.call_later(seconds, self._listen, connection)

    def _read(self, connection: _Connection) -> bool:
        if connection not in self._connections:
            return False
        try:
            data, attached, *_ = connection.socket.recvmsg(1 << 20, _ROOM_FOR_A_DESCRIPTOR, socket.MSG_DONTWAIT)
            connection.descriptors += [int.from_bytes(number[:4], sys.byteorder) for _, _, number in attached]
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if data == b"":
            self._lose(connection)
        if not data:
            return False
        *complete, connection.unread = (connection.unread + data).split(b"\n")
        logging_on = _log.isEnabledFor(logging.DEBUG)
        for text in complete:
            name, _, body = text.partition(b" ")
            if logging_on and name != b"Exported":
                said = shortened(masking.text(text.decode(errors="replace")), 400)
                _log.debug("from %s, rank %d: %s", connection.worker or "a new worker", connection.rank, said)
            try:
                event = _DECODERS[name].decode(body)
            except (KeyError, msgspec.DecodeError):  # a test wrote to a descriptor that is not its own
                self._lose(connection)
                return False
            self._route(connection, event)
        return True

    def _route(self, connection: _Connection, event: object) -> None:
        if isinstance(event, Hello):
            connection.worker, connection.rank = self._workers.get(event.name), event.rank
            if connection.worker:
                connection.worker.greet(event, connection.socket)
            else:
                self._hang_up(connection)
        elif isinstance(event, Exported):
            masking.learn(event.variables)
        elif isinstance(event, Confined) and (worker := connection.worker):
            files = UserFiles(event.own_folders, event.disposable_folders, self._started, self._made_by_challenges)
            stop = functools.partial(worker.stop_for_harm, connection.rank)
            system_calls.judge(connection.descriptors.pop(), Harm(worker.job.tests.root, files), stop)
        elif isinstance(event, Exited):
            if child := self._workers.get(event.name):
                self._loop.call_soon(self._end, child, event.status)
        elif connection.worker:
            if isinstance(event, SessionEnded):
                self.take_notice(connection.worker.job, event)
            connection.worker.post(connection.rank, event)

    def _lose(self, connection: _Connection) -> None:
        self._hang_up(connection)
        worker = connection.worker
        if worker and worker.is_ranked:
            worker.post(connection.rank, Ended(None))
        elif worker and worker.parent and worker.parent.ended.done():  # nobody is left to say how it ended
            self._loop.call_soon(self._end, worker, None)

    def _hang_up(self, connection: _Connection) -> None:
        if connection in self._connections:
            self._connections.remove(connection)
            self._loop.remove_reader(connection.socket)
            connection.socket.close()


def _open_socket() -> tuple[str, socket.socket]:
    """The run's temporary folder, and the socket in it."""
    server = socket.socket(socket.AF_UNIX)
    try:
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
        folder = tempfile.mkdtemp(prefix="gpurun-", dir=None if short else "/tmp")
        server.bind(os.path.join(folder, "socket"))
    except OSError as error:
        server.close()
        raise IncompleteError(f"There is no usable temporary folder: {error.strerror}. Set TMPDIR to one.") from None
    server.listen(1024)
    server.setblocking(False)
    return folder, server
