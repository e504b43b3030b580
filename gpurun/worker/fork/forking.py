"""Turns a process that has paid for its imports into a source of workers."""

import os
import warnings

from ..kernels import triton_launches
from ..messages.job import Job
from ..messages.protocol import MARKER, Exited, Fork, Order
from ..process import process_group, streams
from ..process.link import Link
from ..reporting import identity
from ..source import functions
from . import inheritance


def fork() -> int:
    streams.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about threads, which `safety` has looked at
        return os.fork()


def serve(link: Link) -> Order | None:
    """Forks on request. Returns the first other order, or None in a new child."""
    children: dict[int, str] = {}
    while True:
        while children and not link.is_waiting(0.005):
            _reap(link, children)
        order = link.receive()
        if not isinstance(order, Fork):
            return order
        if change := order.job.change:
            change.before_forking()
            triton_launches.prepare()
        if file := order.job.tests.only:
            functions.definitions(file)  # once, and not in the fork of each of its cases
        restore = inheritance.before_fork()
        if pid := fork():
            children[pid] = order.job.name
        else:
            _become(link, order.job)
            restore()
            return None


def _reap(link: Link, children: dict[int, str]) -> None:
    for pid in list(children):
        try:
            ended, status = os.waitpid(pid, os.WNOHANG)
        except ChildProcessError:  # the suite ignores SIGCHLD
            ended, status = pid, 0
        if ended:
            link.send(Exited(children.pop(pid), os.waitstatus_to_exitcode(status)))


def _become(link: Link, job: Job) -> None:
    process_group.enter(job)
    os.environ[MARKER] = job.name
    os.close(link.descriptor)
    link.connect(job)
    streams.open_log(link)
    identity.assume(job)
