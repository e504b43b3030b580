"""Ends a run's processes. As a script, it does so once the supervisor is gone, even by SIGKILL.

It starts with every run, so it imports next to nothing.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterable, Iterator


def end_processes(marker: bytes, leaders: Iterable[int] = ()) -> None:
    """Kills what has the marker in its environment or is in a leader's session, with all descendants."""
    sessions = set(leaders)
    for _ in range(5):  # one of them may fork meanwhile
        table = list(_processes(marker))
        doomed = {pid for pid, _, _, marked in table if marked}
        sessions |= doomed
        while more := {p for p, parent, session, _ in table if parent in doomed or session in sessions} - doomed:
            doomed |= more
        # Without /proc, there are still the leaders' process groups.
        for pid in doomed if table else [-leader for leader in sessions]:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if not doomed:
            return


def _processes(marker: bytes) -> Iterator[tuple[int, int, int, bool]]:
    """Each live process's id, parent and session, and whether it is marked."""
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, ValueError):
            with open(f"/proc/{name}/stat", "rb") as file:
                state, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
            if state != b"Z" and int(session):
                with open(f"/proc/{name}/environ", "rb") as file:
                    yield int(name), int(parent), int(session), marker in b"\0" + file.read()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as when a whole job is told to end
    sys.stdin.buffer.read()  # returns when the supervisor's end of the pipe closes
    end_processes(b"\0" + os.fsencode(sys.argv[1]))

    import shutil

    shutil.rmtree(sys.argv[2], ignore_errors=True)
