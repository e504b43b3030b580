"""Puts a worker where a shell script would put pytest: in a process group that it does not lead."""

import contextlib
import fcntl
import os
import resource
import termios

from ..messages.job import Job
from ..messages.protocol import MARKED_LIMIT


def enter(job: Job) -> None:
    """A leader could call neither setsid nor, as that of a session, setpgrp. Ranks stay as their launcher made them."""
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(MARKED_LIMIT, (job.mark, resource.getrlimit(MARKED_LIMIT)[1]))
    if job.company == "ranks":
        return
    with contextlib.suppress(OSError):
        os.setpgid(0, 0)  # out of reach of the terminal's Ctrl-C, whatever becomes of the rest
        leader = os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {}, setpgroup=0)
        os.setpgid(0, leader)
        os.waitpid(leader, 0)
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        fcntl.ioctl(terminal, termios.TIOCNOTTY)  # a prompt then fails, instead of stopping the worker for good
