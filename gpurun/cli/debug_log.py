"""--debug-log: what gpurun decided and why, for whoever reports a fault."""

import logging
import os
import platform
import shlex
import sys

import gpurun
from gpurun.base import masking


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return masking.text(super().format(record))


def start(path: str) -> None:
    """Each line is written at once, so that the log of a run that hangs or is killed is of use too."""
    handler = logging.FileHandler(path, "w", encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_MaskingFormatter("{relativeCreated:9.0f} ms  {module}: {message}", style="{"))
    logging.raiseExceptions = False  # a full disk costs the log, and not the run
    log = logging.getLogger(gpurun.__name__)
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.debug("gpurun %s, Python %s, %s", gpurun.__version__, platform.python_version(), platform.platform())
    log.debug("in %s: gpurun %s", os.getcwd(), shlex.join(sys.argv[1:]))
