"""A worker's connection to the supervisor."""

import codecs
import json
import os
import socket
from json import loads  # bound now, as is the next, because tests patch such things
from select import select
from typing import Any

from ..messages.job import CollectionSpec, Job
from ..messages.protocol import Began, Concluded, Exported, Fork, Hello, Order, Replay, RunCases, Stop, WorkerInputs
from ..messages.tagged import ByType, Tagged
from . import exported_variables

# What each launcher calls a process's rank, and the number of ranks.
RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


class _RealOs:
    """Tests patch these in `os`, and pyfakefs also wherever a module has imported them."""

    getpid, read, write = os.getpid, os.read, os.write


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """JSON cannot hold a lone surrogate, so it becomes visible text."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(f"\\\\u{ord(one):04x}" for one in error.object[error.start : error.end]), error.end


def _fields(message: object) -> dict[str, Any]:
    defaults = vars(type(message))
    return {name: value for name, value in vars(message).items() if value is not defaults.get(name, ...)}


codecs.register_error("gpurun", _spell_out)
_encode = json.JSONEncoder(default=_fields, ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def _line(message: object) -> str:
    return f"{type(message).__name__} {_encode(message)}\n"


_FIXED: dict[type, str] = {Began: _line(Began())}


def read_job(fields: dict[str, Any]) -> Job:
    return Job(**{**fields, "tests": CollectionSpec(**fields["tests"]), "settings": _by_type(fields["settings"])})


def _by_type(fields: dict[str, Any]) -> ByType:
    return ByType.of(*(Tagged.classes[name](**values) for name, values in fields.items()))


def rank_and_size(job: Job) -> tuple[int, int]:
    for rank, size in RANK_VARIABLES if job.company == "ranks" else ():
        if rank in os.environ and size in os.environ:
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


def file_of(job: Job, rank: int, suffix: str) -> str:
    return os.path.join(job.folder, f"{job.name}.{rank}.{suffix}")


class Link:
    """Also holds the job, because a fork replaces both at once."""

    def __init__(self, job: Job) -> None:
        self.connect(job)

    def connect(self, job: Job) -> None:
        self.job = job
        self.rank, size = rank_and_size(job)
        self._unread, self._pid = b"", _RealOs.getpid()
        self.held: list[object] = []  # to go out with the next message, which saves a system call
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(None)
            connection.connect(os.path.join(job.folder, "socket"))
            self.descriptor = connection.detach()
        self.send(Hello(job.name, os.getpid(), self.rank, size))

    def path(self, suffix: str) -> str:
        return file_of(self.job, self.rank, suffix)

    @property
    def is_inherited(self) -> bool:
        """Whether this is a child that the tests forked, and not the worker itself."""
        return _RealOs.getpid() != self._pid

    def send(self, *messages: object) -> None:
        """A child that has found its way back into pytest ends here, before it speaks for its parent."""
        if self.is_inherited and messages != (Began(),):  # pytest-forked calls the body in a child
            os._exit(0)
        text = "".join([_FIXED.get(type(one)) or _line(one) for one in (*self.held, *messages)])
        self.held.clear()
        if exported := exported_variables.take_before(text):
            text = _line(Exported(exported)) + text
        data = text.encode("utf-8", "gpurun")
        while data:
            data = data[_RealOs.write(self.descriptor, data) :]

    def send_descriptor(self, message: object, descriptor: int) -> None:
        with socket.socket(fileno=os.dup(self.descriptor)) as connection:
            socket.send_fds(connection, [_line(message).encode("utf-8", "gpurun")], [descriptor])

    def is_waiting(self, seconds: float) -> bool:
        return b"\n" in self._unread or bool(select([self.descriptor], [], [], seconds)[0])

    def receive(self) -> Order:
        while b"\n" not in self._unread:
            data = _RealOs.read(self.descriptor, 1 << 16)
            if not data:
                return Stop()
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        name, _, body = line.partition(b" ")
        fields = loads(body)
        if name == b"Fork":
            return Fork(read_job(fields["job"]))
        if name == b"Replay":
            return Replay([Concluded(**one) for one in fields["cases"]])
        if name == b"WorkerInputs":
            return WorkerInputs(**fields)
        return RunCases(**{**fields, "change": _by_type(fields["change"] or {})}) if name == b"RunCases" else Stop()
