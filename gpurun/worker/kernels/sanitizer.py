"""Puts a worker under compute-sanitizer. The worker does that itself, so that it works under any launcher."""

import os
import sys

from ..messages.job import Job, Sanitize
from ..process.link import file_of, rank_and_size

LOG = "sanitizer"
_INSIDE = "--sanitized"


def enter(job: Job) -> None:
    """Returns only in a process that needs no tool, or is under it already."""
    if (sanitize := job.settings.find(Sanitize)) and _INSIDE not in sys.argv:
        log = file_of(job, rank_and_size(job)[0], LOG).replace("%", "%%")
        os.execv(sanitize.command[0], [*sanitize.command, "--log-file", log, sys.executable, *sys.argv, _INSIDE])
