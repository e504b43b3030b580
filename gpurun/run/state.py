"""What a run leaves in its folder for the next: the journal, durations, and what made it red."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from gpurun.base import files, masking
from gpurun.base.errors import GpurunError, InputError
from gpurun.hardware.machine import Machine
from gpurun.plan.selection import Wanted
from gpurun.plan.variants import Collected
from gpurun.process.decoding import decoder
from gpurun.run import format_1
from gpurun.run.fingerprint import STATE_FORMAT, Fingerprint
from gpurun.run.journal import Journal, JournalLine, as_lines

T = TypeVar("T")
_WORTH_REMEMBERING = 0.02
_NAMES = ("journal", "snapshot.json", "durations.json", "red.json", "last-report.json")
_SUPERSEDED = "journal.superseded"


class Snapshot(msgspec.Struct):
    """With the journal, enough to report on a run that was killed."""

    machine: Machine
    collections: dict[str, Collected]  # by variant
    format: int = STATE_FORMAT


class _SavedFormat(msgspec.Struct):
    format: int = 1


class State:
    """A folder that cannot be written costs these conveniences, and never the run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.trouble: str | None = None
        self.journal = Journal(self.folder / "journal")

    def refuse_if_foreign(self) -> None:
        """Someone else's files must not be overwritten for having the names of ours."""
        ours = (
            (self.folder / _SUPERSEDED).exists() or self.journal.has_header or self._load_bytes(".gitignore") == b"*\n"
        )
        if not ours and (name := next((name for name in _NAMES if os.path.lexists(self.folder / name)), None)):
            taken = files.displayed(self.folder / name)
            raise InputError(f"{taken} is not gpurun's, and would be overwritten. Choose another --state-dir.")

    @contextlib.contextmanager
    def superseding(self) -> Iterator[None]:
        """Around the collection of a new run. If that is killed, --resume must not take up the run before it."""
        already = (self.folder / _SUPERSEDED).exists()
        self._save(_SUPERSEDED, b"")
        try:
            yield
        except GpurunError:  # it was refused, so the earlier run is still the last
            if not already:
                self._remove(_SUPERSEDED)
            raise

    def replay(self, fingerprint: Fingerprint) -> list[JournalLine]:
        return [] if (self.folder / _SUPERSEDED).exists() else self.journal.replay(fingerprint)

    def begin_journal(self, fingerprint: Fingerprint, kept: Iterable[JournalLine]) -> None:
        if self._save(self.journal.path.name, as_lines([fingerprint, *kept])):
            self.journal.open()
            self._remove(_SUPERSEDED)

    def append_to_journal(self, entry: JournalLine) -> None:
        try:
            self.journal.append(entry)
        except OSError as error:
            self.trouble = f"{self.journal.path} cannot be written: {error.strerror}."
            self.journal.close()

    def snapshot(self) -> Snapshot | None:
        def upgrade(data: bytes) -> bytes:
            return format_1.snapshot(data) if decoder(_SavedFormat).decode(data).format == 1 else data

        return self._load("snapshot.json", Snapshot, upgrade)

    def save_snapshot(self, snapshot: Snapshot) -> None:
        self._save("snapshot.json", masking.in_json(msgspec.json.encode(snapshot)))

    def durations(self) -> dict[str, float]:
        return self._load("durations.json", dict[str, float]) or {}

    def save_durations(self, durations: Mapping[str, float]) -> None:
        if durations:
            merged = self.durations() | {id: round(seconds, 2) for id, seconds in durations.items()}
            long = {id: seconds for id, seconds in merged.items() if seconds >= _WORTH_REMEMBERING}
            self._save("durations.json", msgspec.json.encode(long))

    def red(self) -> Wanted:
        return self._load("red.json", Wanted) or Wanted()

    def save_red(self, red: Wanted) -> None:
        self._save("red.json", msgspec.json.encode(red))

    def save_report(self, report: bytes) -> str | None:
        """Returns its path."""
        return files.displayed(self.folder / "last-report.json") if self._save("last-report.json", report) else None

    def _load(self, name: str, shape: type[T], upgrade: Callable[[bytes], bytes] = bytes) -> T | None:
        try:
            return decoder(shape).decode(upgrade(self._load_bytes(name)))
        except msgspec.DecodeError:
            return None

    def _load_bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return b""

    def _remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self.folder / name).unlink()

    def _save(self, name: str, data: bytes) -> bool:
        try:
            if not self.folder.exists():
                files.write(self.folder / ".gitignore", b"*\n")
            files.write(self.folder / name, data)
        except InputError as error:
            self.trouble = str(error)
        return self.trouble is None
