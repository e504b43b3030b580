"""What a run leaves in its folder for the next: the journal, durations, and what made it red."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from gpurun.base import files
from gpurun.base.errors import InputError
from gpurun.base.words import listed
from gpurun.hardware.machine import Machine
from gpurun.plan.model import Plan
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Wanted
from gpurun.plan.variants import Collected, Variant
from gpurun.runner.decoding import decoder
from gpurun.worker.results import Result

T = TypeVar("T")
_WORTH_REMEMBERING = 0.02


class Fingerprint(msgspec.Struct):
    """What a journal's results depend on."""

    machine: str
    arguments: list[str]
    suites: dict[str, str]
    sources: dict[str, str]

    @classmethod
    def of(cls, machine: Machine, arguments: list[str], collections: Mapping[Variant, Collected]) -> "Fingerprint":
        suites = {variant.suite for variant in collections}
        sources = {path for collected in collections.values() for path in collected.facts.sources}
        return cls(
            machine.title,  # not the UUIDs: a preempted job resumes on another node
            arguments,
            {s.name: _digest(repr((s.digest, s.env, s.pytest_args, s.tests, s.python)).encode()) for s in suites},
            {files.displayed(path): _digest_of_file(path) for path in sorted(sources)},
        )

    def change_since(self, old: "Fingerprint") -> str | None:
        if self.machine != old.machine:
            return f"the GPU has changed, from {old.machine} to {self.machine}"
        if self.arguments != old.arguments:
            return "the interpreter or the arguments for pytest have changed"
        if changed := [name for name, digest in self.suites.items() if old.suites.get(name, digest) != digest]:
            return f"the matrix of {listed(changed)} has changed"
        if old.suites and self.suites.keys().isdisjoint(old.suites):
            return f"it was of another matrix, with {listed(old.suites)}"
        added = sorted(self.sources.keys() - old.sources.keys()) if self.suites == old.suites else []
        if changed := [path for path, digest in old.sources.items() if _digest_of_file(path) != digest] + added:
            return f"the tests have changed: {listed(changed)}"
        return None


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _digest_of_file(path: str) -> str:
    try:
        status = os.stat(path)
        # A compiled library can be a gigabyte.
        return _digest(Path(path).read_bytes()) if status.st_size < 2**22 else f"{status.st_size}-{status.st_mtime}"
    except OSError:
        return "absent"


class Entry(msgspec.Struct, array_like=True):
    id: str
    challenge: bool
    result: Result


class Snapshot(msgspec.Struct):
    """With the journal, enough to report on a run that was killed."""

    machine: Machine
    collections: dict[str, Collected]  # by variant


def restore(seen: Observations, plan: Plan, entries: Sequence[Entry]) -> None:
    """Enters the results that are known before any case runs: from collection, and from a journal."""
    seen.results |= {case.id: case.uncollected.result for case in plan.cases if case.uncollected}
    planned = {case.id for case in plan.cases} if entries else ()
    for entry in (entry for entry in entries if entry.id in planned):
        (seen.challenges if entry.challenge else seen.results)[entry.id] = entry.result
        seen.resumed += not entry.challenge


class State:
    """A folder that cannot be written costs these conveniences, and never the run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.trouble: str | None = None
        self._journal: int | None = None

    def replay(self, fingerprint: Fingerprint | None = None) -> list[Entry]:
        """The last run's results. Refuses if they no longer hold for the run with this fingerprint."""
        try:
            header, *lines = (self.folder / "journal").read_bytes().split(b"\n")
            old = msgspec.json.decode(header, type=Fingerprint)
        except (OSError, msgspec.DecodeError):
            return []
        if fingerprint and (change := fingerprint.change_since(old)):
            raise InputError(f"--resume cannot continue the last run: {change}. Run again without it.")
        entries, reader = [], decoder(Entry)
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):  # a kill can cut the last line short
                entries.append(reader.decode(line))
        return entries

    def begin(self, fingerprint: Fingerprint, kept: Iterable[Entry]) -> None:
        lines = [msgspec.json.encode(one) + b"\n" for one in (fingerprint, *kept)]
        if self._save("journal", b"".join(lines)):
            self._journal = os.open(self.folder / "journal", os.O_WRONLY | os.O_APPEND)

    def append(self, entry: Entry) -> None:
        if self._journal is not None:
            try:
                os.write(self._journal, msgspec.json.encode(entry) + b"\n")
            except OSError as error:
                self.trouble = f"{self.folder}/journal cannot be written: {error.strerror}."
                self.close()

    def close(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
            self._journal = None

    def snapshot(self) -> Snapshot | None:
        return self._load("snapshot.json", Snapshot)

    def save_snapshot(self, snapshot: Snapshot) -> None:
        self._save("snapshot.json", msgspec.json.encode(snapshot))

    def durations(self) -> dict[str, float]:
        return self._load("durations.json", dict[str, float]) or {}

    def save_durations(self, results: Mapping[str, Result]) -> None:
        merged = self.durations() | {id: round(result.duration, 2) for id, result in results.items()}
        self._save("durations.json", msgspec.json.encode({k: v for k, v in merged.items() if v >= _WORTH_REMEMBERING}))

    def red(self) -> Wanted:
        return self._load("red.json", Wanted) or Wanted()

    def save_red(self, red: Wanted) -> None:
        self._save("red.json", msgspec.json.encode(red))

    def _load(self, name: str, shape: type[T]) -> T | None:
        try:
            return decoder(shape).decode((self.folder / name).read_bytes())
        except (OSError, msgspec.DecodeError):
            return None

    def _save(self, name: str, data: bytes) -> bool:
        try:
            if not self.folder.exists():
                files.write(self.folder / ".gitignore", b"*\n")
            files.write(self.folder / name, data)
        except InputError as error:
            self.trouble = str(error)
        return self.trouble is None
