"""The errors in what compute-sanitizer has printed."""

import re
from dataclasses import dataclass
from pathlib import Path

from gpurun.kernels import names

_PREFIX = "========="
_NO_ERROR = re.compile(
    r"COMPUTE-SANITIZER|\w+ SUMMARY|Warning(?!:.*(Race reported|hazard))|Target application|Error: process didn't",
    re.IGNORECASE,
)
# As in `at fill+0x80 in /src/fill.py:8`. Older versions have `at 0x80 in /src/fill.cu:8:fill(int *)`.
_FRAME = re.compile(r"(?:\bat|Device Frame:) ?(?!0x)(.+?)[+:]0x[0-9a-f]+(?: in (.+?):(\d+))?(?= \[|$)")
_OLD_FRAME = re.compile(r"\bat 0x[0-9a-f]+ in (?:(.+?):(\d+):)?(.+?)(?= \[|$)")
_LIBRARY = re.compile(r"/targets/[^/]+/include/|/(site|dist)-packages/(triton|nvidia|torch)/|^/usr/include/")
_TOOLKIT = re.compile(r"/cuda(toolkit)?([-_/][\d.]+)?/(bin/\.\./)?include/")  # a project may have such a folder too
_MOST_LINES = 12


@dataclass
class LoggedError:
    what: str
    kernel: str | None
    file: str | None
    line: int | None
    text: str  # of the first one


def errors(log: str, root: Path) -> list[LoggedError]:
    """Each kind of error at each place once, however many threads made it."""
    found: dict[object, LoggedError] = {}
    for block in _blocks(log):
        if not _NO_ERROR.match(block[0]):
            error = _error(block, root)
            found.setdefault((error.what, error.kernel, error.file, error.line), error)
    return list(found.values())


def _blocks(log: str) -> list[list[str]]:
    """A line at the margin begins one, and the indented lines after it belong to it."""
    blocks: list[list[str]] = []
    for line in log.splitlines():
        text = line.removeprefix(_PREFIX)[1:].rstrip()
        if text and not text.startswith("  "):
            blocks.append([text.strip()])
        elif text and blocks:
            blocks[-1].append(text)
    return blocks


def _error(block: list[str], root: Path) -> LoggedError:
    frames: list[tuple[str, str | None, str | None]] = []  # innermost first
    for line in (line for line in block if "Host Frame" not in line):
        if old := _OLD_FRAME.search(line):
            frames.append((old[3], old[1], old[2]))
        elif new := _FRAME.search(line):
            frames.append((new[1], new[2], new[3]))
    placed = [(file, int(line)) for _, file, line in frames if file and line]
    file, number = next((place for place in placed if not _is_foreign(place[0], root)), (None, None))
    what = re.sub(r"^(Error|Warning): | (between|at) .*|\.$", "", block[0], flags=re.IGNORECASE)
    kernel = names.bare(frames[-1][0]) if frames else None
    return LoggedError(what, kernel, file, number, "\n".join(block[:_MOST_LINES]))


def _is_foreign(file: str, root: Path) -> bool:
    """What the project's root is called, or lies in, says nothing."""
    path = root / file
    if path.is_relative_to(root):
        return bool(_LIBRARY.search(f"./{path.relative_to(root)}"))
    return bool(_LIBRARY.search(file) or _TOOLKIT.search(file))
