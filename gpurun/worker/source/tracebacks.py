"""Reads the tracebacks that another process has printed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEADING = "Traceback (most recent call last):"
_RANK = re.compile(r"\[rank\d+\]: ?")
_FRAME = re.compile(r'( *)File "(.+)", line (\d+)(?:, in (.+))?')
_CHAINED = re.compile(r"\s*(During handling of the above exception|The above exception was the direct cause)")


class Frame(NamedTuple):
    path: str
    line: int
    function: str


class Printed(NamedTuple):
    frames: list[Frame]  # outermost first
    text: str  # of those
    error: str  # its type, its message, and whatever was printed after them


def in_text(text: str) -> Iterator[Printed]:
    """Of a chain of exceptions, only the last. The whole may be indented, as in the message of an assert."""
    for part in _RANK.sub("", text).split(f"{_HEADING}\n")[1:]:
        lines = part.splitlines()
        if not lines or not (first := _FRAME.match(lines[0])) or any(map(_CHAINED.match, lines)):
            continue
        end = next((n for n, line in enumerate(lines) if line and not line.startswith(first[1])), None)
        if end is not None:
            frames = [Frame(one[2], int(one[3]), one[4] or "") for one in map(_FRAME.match, lines[:end]) if one]
            yield Printed(frames, "\n".join(lines[: end + 1]), "\n".join(lines[end:]).strip())
