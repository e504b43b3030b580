"""Whose file a path is, and how reports name it."""

from __future__ import annotations

import functools
import os
import re
import sysconfig
from types import FrameType

ROOT = os.getcwd()
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_STANDARD = sysconfig.get_path("stdlib") + "/"
_OURS = os.path.dirname(os.path.abspath(__file__)) + "/"
_RUNNERS = re.compile(r"/(_pytest|pluggy)/|^<frozen (importlib|zipimport)")


def contains(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@functools.cache
def shown(path: str) -> str:
    """From the import root if installed, from the suite's root if inside it, or else in full."""
    path = os.path.normpath(os.path.join(ROOT, path))
    installed = _INSTALLED.match(path)
    if installed and not contains(installed[0].rstrip("/"), ROOT):
        return path[installed.end() :]
    for candidate in (path, os.path.realpath(path)):
        if contains(ROOT, candidate):
            return os.path.relpath(candidate, ROOT)
    return path


@functools.cache
def is_machinery(path: str) -> bool:
    """Part of Python, pytest or gpurun, and so never the line to fix."""
    standard = path.startswith(_STANDARD) and not _INSTALLED.match(path)
    return standard or path.startswith("<") or is_a_runner(path)


def is_a_runner(path: str) -> bool:
    """Part of pytest, gpurun or Python's imports, which act on their own account."""
    return path.startswith(_OURS) or _RUNNERS.search(path) is not None


def caller(frame: FrameType) -> FrameType:
    """The nearest from this one outwards that is not machinery, or else the outermost."""
    while frame.f_back and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def is_the_projects(path: str) -> bool:
    return not is_machinery(path) and not _INSTALLED.match(path)
