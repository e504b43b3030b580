"""The events of this process, each with the project's functions and module-level statements that led to it."""

import dis
import functools
import inspect
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, FrameType

from ..files import paths
from ..messages.evidence import Event, EventKind
from . import entries

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/([^/.]+)")
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]

own_packages: set[str] = set()  # that are installed, and are followed like the checkout
events: set[Event] = set()  # of the case or the fixture that is running
new_beneath: list[tuple[Event, Event]] = []  # each with something that led to it, for the first time
on_news: Callable[[], None] = lambda: None  # noqa: E731
_beneath: dict[Event, set[Event]] = defaultdict(set)


@functools.cache
def is_followed(path: str) -> bool:
    installed = _INSTALLED.match(path)
    return not paths.is_machinery(path) and (not installed or installed[1] in own_packages)


def note(kind: EventKind, what: str, frame: FrameType | None, line: int = 0) -> bool:
    """What happens as a module is imported belongs to its statement, and not to the case. Returns whether it did."""
    event, is_at_import, is_on_a_thread = (kind, what, line), False, threading.get_ident() != _main_thread()
    is_borrowed = False
    while frame and not is_at_import:
        code = frame.f_code
        if not is_followed(code.co_filename):
            if _ends_the_trail(code.co_filename):
                break
        elif is_at_import := code.co_name == "<module>" and "main__" not in str(frame.f_globals.get("__name__")):
            _link(("statement", code.co_filename, frame.f_lineno or 0), event)
        elif code.co_flags & inspect.CO_NEWLOCALS and not code.co_name.startswith("test"):
            _link(("caller", code.co_filename, frame.f_lineno or code.co_firstlineno), event)
        if not (frame := frame.f_back) and is_on_a_thread and not is_borrowed:  # the main thread may be waiting for it
            frame, is_borrowed = sys._current_frames().get(_main_thread()), True
    if is_borrowed or not is_at_import:
        events.add(event)
    on_news()
    return is_at_import


def note_for_all(kind: EventKind, what: str, line: int = 0) -> None:
    _link(("process", "", 0), (kind, what, line))
    on_news()


def note_compiled(code: CodeType, frame: FrameType | None) -> None:
    """What a compiler has read may never run as Python, and is read only for the first case that needs it."""
    if is_followed(code.co_filename):
        note_for_all("compiled", code.co_filename, code.co_firstlineno)
        note("function", code.co_filename, frame, code.co_firstlineno)


def on_entry(frame: FrameType) -> None:
    code = frame.f_code
    if code.co_flags & inspect.CO_NEWLOCALS:
        if not note("function", code.co_filename, frame.f_back, code.co_firstlineno):
            entries.each_time.discard(threading.get_ident())
    elif code.co_name == "<module>" and frame.f_locals is frame.f_globals:
        note_for_all("loaded", f"{frame.f_globals.get('__name__')} {code.co_filename}")
        if not _is_by_statement(frame):
            note("script", code.co_filename, frame.f_back)
        entries.forget()
        entries.each_time.add(threading.get_ident())


def on_other_threads() -> Iterator[Event]:
    """A thread's loop is entered once, and may serve every later case."""
    for thread, top in sys._current_frames().items() if threading.active_count() > 1 else ():
        frame: FrameType | None = None if thread == threading.get_ident() else top
        while frame:
            if is_followed(frame.f_code.co_filename):
                yield "function", frame.f_code.co_filename, frame.f_code.co_firstlineno
            frame = frame.f_back


def _link(cause: Event, event: Event) -> None:
    if event not in _beneath[cause]:
        _beneath[cause].add(event)
        new_beneath.append((cause, event))


def _main_thread() -> int:
    return threading.main_thread().ident or 0


@functools.cache
def _ends_the_trail(path: str) -> bool:
    return "/pluggy/" in path


def _is_by_statement(frame: FrameType) -> bool:
    """Of a followed file, whose source then shows what it takes. pytest's and `import_module`'s are known too."""
    while frame.f_back:
        frame = frame.f_back
        if (path := frame.f_code.co_filename).endswith(("/_pytest/pathlib.py", "/importlib/__init__.py")):
            return True
        if path == "<string>" or not paths.is_machinery(path):  # the first is `python -c`
            return is_followed(path) and frame.f_code.co_code[frame.f_lasti] == _IMPORT_NAME
    return False
