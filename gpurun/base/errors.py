"""Exit codes, and the errors that end a command with a message instead of a traceback."""

import difflib
import enum
from collections.abc import Iterable


class Exit(enum.IntEnum):
    CLEAN = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    FINDINGS = 4
    NOTHING_RAN = 5
    INTERRUPTED = 130


class GpurunError(Exception):
    exit_code: Exit


class InputError(GpurunError):
    """Something that the user wrote is wrong. The message names the place and the fix."""

    exit_code = Exit.BAD_INPUT


class IncompleteError(GpurunError):
    """The GPU query, the interpreter or the cluster let the run down."""

    exit_code = Exit.INCOMPLETE


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid word, or lists them if none is near."""
    spelling = {name.casefold(): name for name in valid}
    if nearest := difflib.get_close_matches(word.casefold(), spelling, n=1):
        return f"Did you mean {spelling[nearest[0]]!r}?"
    names = sorted(spelling.values())
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:24])}{', ...' if len(names) > 24 else '.'}"
