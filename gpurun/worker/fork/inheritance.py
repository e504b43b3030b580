"""Notes what a process does to itself before it is forked, so that each fork can be made like a fresh process."""

import atexit
import os
import sys
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..patches import patching
from . import generators

temporary_files: dict[str, None] = {}  # the source files that made one
exit_handlers: dict[str, list[Callable[..., object]]] = defaultdict(list)  # by the source file that registered them
pipes: set[int] = set()  # the inodes of those that Python has made


def watch() -> None:
    for name in ("mkdtemp", "mkstemp", "mktemp", "NamedTemporaryFile"):
        patching.wrap(f"tempfile:{name}", _noting(_note_temporary_file))
    patching.wrap("atexit:register", _noting(_note_exit_handler))
    patching.wrap("os:pipe", _note_pipe)
    generators.watch()


def _noting(note: Callable[[str, Any], None]) -> patching.Around:
    """`note` gets the caller's file and the first argument."""

    def around(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe(2)  # past the wrapper
        while frame.f_back and frame.f_globals is vars(tempfile):
            frame = frame.f_back
        note(frame.f_code.co_filename, next(iter((*args, *kwargs.values())), None))
        return real(*args, **kwargs)

    return around


def _note_temporary_file(source: str, _: object) -> None:
    temporary_files[source] = None


def _note_exit_handler(source: str, handler: Callable[..., object]) -> None:
    exit_handlers[source].append(handler)


def _note_pipe(make: Callable[[], tuple[int, int]]) -> tuple[int, int]:
    ends = make()
    pipes.add(os.fstat(ends[0]).st_ino)
    return ends


def before_fork() -> Callable[[], None]:
    """Returns what the child is to call."""
    reseed = generators.before_fork()

    def in_the_child() -> None:
        reseed()
        _leave_cleaning_up_to_the_parent()

    return in_the_child


def _leave_cleaning_up_to_the_parent() -> None:
    """A library's scratch folder is shared by all forks. Other exit handlers run in each, on its own data."""
    for source in temporary_files:
        for handler in exit_handlers.get(source, ()):
            atexit.unregister(handler)
    for finalizer in list(vars(weakref.finalize)["_registry"]):
        finalizer.atexit = False
