"""How much of a report is shown."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from gpurun.reports.console import Screen

T = TypeVar("T")


@dataclass(frozen=True)
class Detail:
    errors: int  # shown in full, failures among them
    warnings: int  # shown in full
    brief: int  # of each kind, the further ones that get a line
    rows: int  # of each table and list
    traceback: int  # lines
    width: int = 400  # of a line that a test wrote


EVERYTHING = Detail(*[sys.maxsize] * 6)
# A report is shown at the first of these that fits.
DETAILS = (
    Detail(errors=12, warnings=12, brief=12, rows=15, traceback=60),
    Detail(errors=8, warnings=8, brief=5, rows=8, traceback=25),
    Detail(errors=5, warnings=6, brief=3, rows=6, traceback=12),
    Detail(errors=3, warnings=3, brief=2, rows=6, traceback=8),
    Detail(errors=2, warnings=1, brief=2, rows=6, traceback=8),
    Detail(errors=2, warnings=1, brief=1, rows=4, traceback=6),
    Detail(errors=1, warnings=1, brief=1, rows=3, traceback=5),
    Detail(errors=1, warnings=0, brief=1, rows=2, traceback=5),
    Detail(errors=1, warnings=0, brief=1, rows=1, traceback=5),
    Detail(errors=1, warnings=0, brief=1, rows=0, traceback=5),
)


@dataclass
class Printer:
    """Prints at one level of detail, and notes whether that left anything out."""

    screen: Screen
    detail: Detail
    left_out: bool = False

    def heading(self, title: str) -> None:
        self.screen.line()
        self.screen.line((title, "bold"))

    def rows(self, items: Sequence[T]) -> Sequence[T]:
        self.left_out |= len(items) > self.detail.rows
        return items[: self.detail.rows]

    def more(self, items: Sequence[object], indent: int) -> None:
        """After `rows`."""
        if 0 < self.detail.rows < len(items):
            self.screen.line((f"and {len(items) - self.detail.rows:,} more", "dim"), indent=indent)
