"""pytest's `log_file`, which each session would begin anew. The first of a run empties it, and all of them append."""

import fcntl
import os
import zlib

from ..patches import pytest_compat
from ..process.link import Link


def share(link: Link) -> None:
    def choose(path: str, mode: str) -> tuple[str, str]:
        if path == os.devnull or not link.job.writes_files:
            return os.devnull, mode
        stem = f"{zlib.crc32(os.fsencode(os.path.realpath(path))):x}"
        with open(os.path.join(link.job.folder, f"{stem}.begun"), "a") as begun:
            fcntl.flock(begun, fcntl.LOCK_EX)
            if not os.fstat(begun.fileno()).st_size and not link.job.resumes:
                open(path, mode).close()
                begun.write(path)
        return path, "a"

    pytest_compat.choose_log_file(choose)
