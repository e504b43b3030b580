"""A rich console on which text from tests stays text."""

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import TextIO, TypeVar, cast

from rich.console import Console, ConsoleOptions, RenderableType
from rich.table import Column, Table
from rich.text import Text

from gpurun.base import masking
from gpurun.reports.text import printable

T = TypeVar("T")
Cell = Sequence[tuple[str, str]]  # words, each with its style

_WIDEST = 120
# CI systems take these for commands: GitHub's at the start of a line, Azure's and TeamCity's anywhere.
_COMMANDS = re.compile(r"^(\s*):(?=:)|#(?=#(?:\[|vso\[|teamcity\[))", re.MULTILINE)
STYLES = {
    **dict.fromkeys(("failed", "skipped_wrongly", "ran_wrongly", "wrong_path", "missing", "error"), "bold red"),
    **dict.fromkeys(("not_run", "undetermined", "warning"), "yellow"),
    **dict.fromkeys(("ran", "run"), "green"),
    **dict.fromkeys(("skipped_correctly", "skipped", "skip", "either"), "cyan"),
    "elsewhere": "dim",
}


def inert(text: str) -> str:
    return _COMMANDS.sub(lambda found: f"{found[0]} ", printable(masking.text(text)))


class _SafeStream:
    """The run and its reports go on when `gpurun | head` has stopped reading, or the log's disk is full."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())
            if not isinstance(error, BrokenPipeError):
                with contextlib.suppress(OSError):
                    os.write(2, f"The rest of the output is lost: {error.strerror}.\n".encode())

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)


class Screen:
    def __init__(self, file: TextIO | None = None) -> None:
        stream = cast(TextIO, _SafeStream(file or sys.stdout))
        self.console = Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def line(self, *parts: str | tuple[str, str], indent: int = 0) -> None:
        """Each part is text, or text and its style. Lines are never wrapped, so that they can be copied."""
        pairs = [(part, "") if isinstance(part, str) else part for part in parts]
        margin = " " * indent
        text = Text.assemble(margin, *((inert(t).replace("\n", f"\n{margin}"), style) for t, style in pairs))
        text.rstrip()
        self.console.print(text)

    def prose(self, text: str, *, indent: int = 0, style: str = "") -> None:
        if self.console.is_terminal:
            width = min(self.console.width, _WIDEST) - indent
            lines = (
                textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in text.split("\n")
            )
            text = "\n".join(lines)
        self.line((text, style), indent=indent)

    def markdown(self, text: str) -> None:
        from rich.markdown import Markdown  # which is slow to import

        page = Markdown(text, code_theme="ansi_dark", hyperlinks=False)
        self._render(page, self.console.options.update_width(min(self.console.width, _WIDEST)))

    def height(self, show: Callable[[T], None], argument: T) -> int:
        """The lines that a call would take on a wide screen. Nothing is printed."""
        with self.console.capture() as captured:
            show(argument)
        return sum(1 + len(line) // _WIDEST for line in Text.from_ansi(captured.get()).plain.splitlines())

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[Cell]], *, indent: int = 0) -> None:
        """No cell is wrapped or cut. Columns that do not fit a terminal go below, beside the first column again."""
        unbounded = self.console.options.update_width(sys.maxsize)

        def of(columns: list[int]) -> Table:
            heads = (Column(Text(inert(headings[n]))) for n in (0, *columns))
            table = Table(*heads, box=None, padding=(0, 2, 0, 0), header_style="dim")
            for row in rows:
                table.add_row(*(Text(" ").join(Text(inert(t), style) for t, style in row[n]) for n in (0, *columns)))
            return table

        def fits(columns: list[int]) -> bool:
            width = indent + self.console.measure(of(columns), options=unbounded).maximum
            return width <= self.console.width or not self.console.is_terminal

        sections: list[list[int]] = []
        for column in range(1, len(headings)):
            if sections and fits([*sections[-1], column]):
                sections[-1].append(column)
            else:
                sections.append([column])
        for section in sections:
            self._render(of(section), unbounded, indent)

    def _render(self, what: RenderableType, options: ConsoleOptions, indent: int = 0) -> None:
        for line in self.console.render_lines(what, options, pad=False):
            self.line(*((segment.text, str(segment.style or "")) for segment in line), indent=indent)
