"""Whose file a path is, and how reports name it."""

import functools
import os
import re
import sysconfig
from types import FrameType

ROOT = os.getcwd()
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_STANDARD = sysconfig.get_path("stdlib") + "/"
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + "/"
_RUNNERS = re.compile(r"/(_pytest|pluggy)/|^<frozen (importlib|zipimport)")
_OF_TESTS = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_tests?\.py$|conftest\.py$)")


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


def is_the_suites(path: str) -> bool:
    """An installed package's tests bring their conftest.py with them."""
    return is_the_projects(path) or path.endswith("conftest.py")


def may_hold_guards(path: str) -> bool:
    """Libraries are vast, and skip only from their testing helpers."""
    return is_the_projects(path) or (not is_machinery(path) and "test" in shown(path).lower())


@functools.cache
def belongs_to_the_tests(path: str, test_file: str) -> bool:
    """As opposed to the library that they test."""
    beside = os.path.dirname(path) == os.path.dirname(test_file)
    return beside or (not is_machinery(path) and bool(_OF_TESTS.search(shown(path))))


def top_folder(path: str) -> str:
    """For an installed file, that is its package."""
    return shown(path).partition("/")[0]
