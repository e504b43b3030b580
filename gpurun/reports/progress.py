"""Live progress: a bar on a terminal, and an occasional line in a log."""

import time

from rich.console import RenderableType

from gpurun.plan.model import PlannedCase
from gpurun.reports.console import STYLES, Screen
from gpurun.worker.messages.results import FAILURES, Result

_LOG_SECONDS = 30
_FAILURES_SHOWN = 20


class Progress:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._title, self._total, self._done, self._failed, self._skipped = "", 0, 0, 0, 0
        self._started = self._logged = time.monotonic()
        self._begun: set[str] = set()
        self._live = None
        if screen.console.is_interactive:
            from rich.live import Live

            self._live = Live(console=screen.console, transient=True, get_renderable=self._bar, refresh_per_second=6)

    def __enter__(self) -> "Progress":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def phase(self, title: str, total: int | None) -> None:
        """Simulated machines go through the same phases side by side, and their counts add up."""
        if title in self._begun:
            self._total += total or 0
            return
        self._begun.add(title)
        self._title, self._total, self._done, self._failed, self._skipped = title, total or 0, 0, 0, 0
        if total and not self._live:
            self._screen.line((f"{title}: {total:,} to do", "dim"))

    def advance(self, case: PlannedCase, result: Result) -> None:
        self._done += 1
        self._skipped += result.guard is not None
        if result.outcome in FAILURES and self._title == "Running":
            self._failed += 1
            if self._failed <= _FAILURES_SHOWN:
                self._screen.line((f"{result.outcome.upper()} ", STYLES["failed"]), case.nodeid)
        if not self._live and time.monotonic() > self._logged + _LOG_SECONDS:
            self._logged = time.monotonic()
            self._screen.line((f"{self._title}: {self._counts()}", "dim"))

    def _counts(self) -> str:
        parts = [f"{self._done:,}/{self._total:,}"] if self._total else []
        parts += [
            f"{count:,} {word}" for word, count in (("failed", self._failed), ("skipped", self._skipped)) if count
        ]
        return ", ".join([*parts, f"{time.monotonic() - self._started:.0f} s"])

    def _bar(self) -> RenderableType:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        row = Table.grid(padding=(0, 1))
        row.add_row(self._title, ProgressBar(self._total or None, self._done, width=24), self._counts())
        return row
