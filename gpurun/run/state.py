"""What a run leaves in its folder for the next: the journal, the cases' durations and peaks, and what made it red."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from gpurun.base import files, masking
from gpurun.base.errors import GpurunError, InputError
from gpurun.hardware.machine import Machine
from gpurun.plan.selection import Wanted
from gpurun.plan.variants import Collected
from gpurun.process.decoding import decoder
from gpurun.run.fingerprint import STATE_FORMAT, Fingerprint
from gpurun.run.journal import Journal, JournalLine, as_lines

T = TypeVar("T")
_SHARED_FORMAT = -1  # of what is left of a journal that two runs have used
_WORTH_REMEMBERING = 0.02
_NAMES = ("journal", "snapshot.json", "durations.json", "peaks.json", "red.json", "last-report.json")
_SUPERSEDED, _SHARED, _LOCK = "journal.superseded", "journal.shared", "lock"


class Snapshot(msgspec.Struct):
    """With the journal, enough to report on a run that was killed."""

    machine: Machine
    collections: dict[str, Collected]  # by variant


class State:
    """A folder that cannot be written costs these conveniences, and never the run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.trouble: str | None = None
        self.journal = Journal(self.folder / "journal")
        self._is_alone = True

    def claim(self) -> None:
        """For as long as this process lives. Two runs that use the folder at once leave nothing to resume."""
        with contextlib.suppress(OSError, InputError):  # some file systems have no locks
            self._make_folder()
            lock = os.open(self.folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._is_alone = False
                self._save(_SHARED, b"")
            else:
                if (self.folder / _SHARED).exists():
                    self._save(self.journal.path.name, as_lines([{"format": _SHARED_FORMAT, "sources": {}}]))
                    self._remove(_SHARED)
            fcntl.flock(lock, fcntl.LOCK_SH)

    def refuse_if_foreign(self) -> None:
        """Someone else's files must not be overwritten for having the names of ours."""
        ours = (self.folder / _SUPERSEDED).exists() or self.journal.format or self._load_bytes(".gitignore") == b"*\n"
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

    @property
    def why_not_resumable(self) -> str | None:
        if not self._is_alone or self.journal.format == _SHARED_FORMAT:
            return f"two runs have used {files.displayed(self.folder)} at once. Give each its own --state-dir"
        if (self.folder / _SUPERSEDED).exists():
            return "the last run was ended while it collected"
        return (
            "another version of gpurun made the last run" if self.journal.format not in (None, STATE_FORMAT) else None
        )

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
        return self._load("snapshot.json", Snapshot)

    def save_snapshot(self, snapshot: Snapshot) -> None:
        self._save("snapshot.json", masking.in_json(msgspec.json.encode(snapshot)))

    def durations(self) -> dict[str, float]:
        return self._load("durations.json", dict[str, float]) or {}

    def save_durations(self, durations: Mapping[str, float]) -> None:
        if durations:
            merged = self.durations() | {id: round(seconds, 2) for id, seconds in durations.items()}
            long = {id: seconds for id, seconds in merged.items() if seconds >= _WORTH_REMEMBERING}
            self._save("durations.json", msgspec.json.encode(long))

    def peaks(self) -> dict[str, float]:
        """The GB of GPU memory that cases needed."""
        return self._load("peaks.json", dict[str, float]) or {}

    def save_peaks(self, peaks: Mapping[str, float]) -> None:
        if peaks:
            self._save("peaks.json", msgspec.json.encode({**self.peaks(), **peaks}))

    def red(self) -> Wanted:
        return self._load("red.json", Wanted) or Wanted()

    def save_red(self, red: Wanted) -> None:
        self._save("red.json", msgspec.json.encode(red))

    def save_report(self, report: bytes) -> str | None:
        """Returns its path."""
        return files.displayed(self.folder / "last-report.json") if self._save("last-report.json", report) else None

    def _load(self, name: str, shape: type[T]) -> T | None:
        try:
            return decoder(shape).decode(self._load_bytes(name))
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

    def _make_folder(self) -> None:
        if not self.folder.exists():
            files.write(self.folder / ".gitignore", b"*\n")

    def _save(self, name: str, data: bytes) -> bool:
        try:
            self._make_folder()
            files.write(self.folder / name, data)
        except InputError as error:
            self.trouble = str(error)
        return self.trouble is None
