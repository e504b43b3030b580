"""Live progress: bars on a terminal, and an occasional line in a log."""

import threading
import time
from dataclasses import dataclass, field

from rich.console import RenderableType

from gpurun.plan.model import PlannedCase
from gpurun.reports.console import STYLES, Screen, inert
from gpurun.worker.messages.results import FAILURES, Result

_FIRST_LOG_SECONDS, _LOG_SECONDS = 10, 30
_FAILURES_SHOWN = 20


@dataclass(eq=False)
class MachineProgress:
    """Simulated machines go side by side. Each has its own count, so that no total grows."""

    screen: Screen
    name: str
    title: str = ""  # there is none before it begins and after it has ended
    total: int = 0
    file: str = ""
    done: int = 0
    failed: int = 0
    skipped: int = 0
    announced: set[str] = field(default_factory=set)

    def phase(self, title: str, total: int | None) -> None:
        self.title, self.total, self.file, self.done, self.failed, self.skipped = title, total or 0, "", 0, 0, 0
        if total and not (self.name or title in self.announced or self.screen.console.is_interactive):
            self.announced.add(title)
            self.screen.line((f"{title}: {total:,} to do", "dim"))

    def collecting(self, file: str) -> None:
        self.file = file

    def advance(self, case: PlannedCase, result: Result) -> None:
        self.done += 1
        self.skipped += result.guard is not None
        if result.outcome in FAILURES and self.title == "Running":
            self.failed += 1
            if self.failed <= _FAILURES_SHOWN:
                self.screen.line((f"{result.outcome.upper()} ", STYLES["failed"]), case.nodeid)

    @property
    def heading(self) -> str:
        return f"{self.title} as {self.name}" if self.name else self.title

    @property
    def counts(self) -> list[str]:
        notable = [f"{count:,} {word}" for word, count in (("failed", self.failed), ("skipped", self.skipped)) if count]
        return [*filter(None, [f"{self.done:,}/{self.total:,}" if self.total else self.file]), *notable]


class Progress:
    def __init__(self, screen: Screen) -> None:
        self._screen, self._started = screen, time.monotonic()
        self._machines: list[MachineProgress] = []
        self._ended, self._live = threading.Event(), None
        self._logger = threading.Thread(target=self._log, daemon=True)  # a worker may be silent for minutes
        if screen.console.is_interactive:
            from rich.live import Live

            self._live = Live(console=screen.console, transient=True, get_renderable=self._bars, refresh_per_second=6)

    def __enter__(self) -> "Progress":
        (self._live or self._logger).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._live.stop() if self._live else self._logger.join()

    def of(self, name: str) -> MachineProgress:
        """A machine needs a name only if there are several."""
        self._machines.append(MachineProgress(self._screen, name))
        return self._machines[-1]

    def _rows(self) -> list[tuple[MachineProgress, str]]:
        seconds = f"{time.monotonic() - self._started:.0f} s"
        count = len(self._machines)
        return [
            (one, ", ".join([*one.counts, *[f"machine {n} of {count}"] * (count > 1), seconds]))
            for n, one in enumerate(self._machines, 1)
            if one.title
        ]

    def _log(self) -> None:
        seconds = _FIRST_LOG_SECONDS
        while not self._ended.wait(seconds):
            seconds = _LOG_SECONDS
            for machine, counts in self._rows():
                self._screen.line((f"{machine.heading}: {counts}", "dim"))

    def _bars(self) -> RenderableType:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        rows = Table.grid(padding=(0, 1))
        for machine, counts in self._rows():
            rows.add_row(machine.heading, ProgressBar(machine.total or None, machine.done, width=24), inert(counts))
        return rows
