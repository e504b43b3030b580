"""Ends a run's processes. As a script, it does so once the supervisor is gone, even by SIGKILL.

It starts with every run, so it imports next to nothing.
"""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Iterable, Iterator

_MARKED_LIMIT = 10  # as in the worker's protocol


def end_processes(marker: bytes, marks: range, known: Iterable[int] = ()) -> None:
    """Kills what has the marker in its environment or one of the marks, with all its descendants and its session."""
    roots = set(known)
    for _ in range(5):  # one of them may fork meanwhile
        table = list(_processes(marker, marks))
        doomed = {pid for pid, _, _, marked in table if marked or pid in roots}
        roots |= doomed
        while more := {p for p, parent, session, _ in table if parent in doomed or session in roots} - doomed:
            doomed |= more
        for pid in doomed if table else roots:  # without /proc, there are only the known ones
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if not doomed:
            return


def _processes(marker: bytes, marks: range) -> Iterator[tuple[int, int, int, bool]]:
    """Each live process's id, parent and session, and whether it is marked."""
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, ValueError):
            with open(f"/proc/{name}/stat", "rb") as file:
                state, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                with open(f"/proc/{name}/environ", "rb") as file:
                    marked = marker in b"\0" + file.read() or _mark_of(int(name)) in marks
                yield int(name), int(parent), int(session), marked


def _mark_of(pid: int) -> int:
    try:
        return resource.prlimit(pid, _MARKED_LIMIT)[0]
    except OSError:
        return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as when a whole job is told to end
    sys.stdin.buffer.read()  # returns when the supervisor's end of the pipe closes
    folder, marker, first_mark, last_mark = sys.argv[1:]
    end_processes(b"\0" + os.fsencode(marker), range(int(first_mark), int(last_mark)))

    import shutil

    shutil.rmtree(folder, ignore_errors=True)
