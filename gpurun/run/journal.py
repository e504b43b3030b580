"""The journal: a fingerprint, and then a line for each case as it ends, so that a killed run can be resumed."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

import msgspec

from gpurun.attempts.attempt import Attempt, changed
from gpurun.attempts.observations import Observations
from gpurun.attempts.sessions import SessionEnd
from gpurun.base import masking
from gpurun.plan import waives
from gpurun.plan.model import PlannedCase
from gpurun.process.decoding import decoder
from gpurun.run.fingerprint import STATE_FORMAT, Fingerprint
from gpurun.worker.interventions.run_after import RunAfter


class JournalEntry(msgspec.Struct, array_like=True, tag=True):
    """All of a case's own attempts so far, or else some that had an intervention."""

    id: str
    attempts: list[Attempt]
    is_void: bool = False  # the case is to be run again, and this stays for what it has read

    @property
    def is_own(self) -> bool:
        return self.attempts[0].is_own

    @property
    def is_settled(self) -> bool:
        """Otherwise a resumed run is to try again."""
        last = self.attempts[-1].result
        made = all(attempt.result for attempt in self.attempts) and not self.is_void
        return made and last is not None and (last.outcome != "not_run" or not self.is_own)


class Digests(msgspec.Struct, array_like=True, tag=True):
    """More of the fingerprint: the files and libraries that were read, by their path."""

    of: dict[str, str]


JournalLine = JournalEntry | Digests | SessionEnd


class _AnyFingerprint(msgspec.Struct):
    """What that of every release has."""

    sources: dict[str, str]
    format: int = 1


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    @property
    def format(self) -> int | None:
        """None if the file is no journal."""
        with contextlib.suppress(OSError, msgspec.DecodeError), self.path.open("rb") as file:
            return msgspec.json.decode(file.readline(), type=_AnyFingerprint).format
        return None

    def read(self) -> tuple[Fingerprint | None, list[JournalLine]]:
        if self.format != STATE_FORMAT:
            return None, []
        header, *lines = self.path.read_bytes().split(b"\n")
        entries, reader = list[JournalLine](), decoder(cast(type[JournalLine], JournalLine))
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):  # a kill can cut the last line short
                entries.append(reader.decode(line))
        return msgspec.json.decode(header, type=Fingerprint), entries

    def open(self) -> None:
        self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)

    def append(self, entry: JournalLine) -> None:
        if self._descriptor is not None:
            os.write(self._descriptor, as_lines([entry]))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def as_lines(records: Iterable[object]) -> bytes:
    return b"".join([masking.in_json(msgspec.json.encode(record)) + b"\n" for record in records])


def restore(seen: Observations, entries: Sequence[JournalLine]) -> None:
    """Enters the attempts that are known before any case runs: from collection, waives and a journal."""
    for case in seen.plan.cases:
        if (case.uncollected or case.waive) and (result := waives.result_without_running(case)):
            seen.add(case.id, Attempt("first", result))
    planned = {case.id: case for case in seen.plan.cases} if entries else {}
    variants = {str(variant): variant for variant in {case.variant for case in seen.plan.cases}} if entries else {}
    latest = {entry.id: entry for entry in entries if isinstance(entry, JournalEntry) and entry.is_own}
    superseded = {
        id(one) for one in entries if isinstance(one, JournalEntry) and one.is_own and one is not latest[one.id]
    }
    for entry in (entry for entry in entries if id(entry) not in superseded):
        if isinstance(entry, SessionEnd) and entry.variant in variants:
            seen.sessions[variants[entry.variant]].add(entry)
        elif isinstance(entry, JournalEntry) and entry.is_settled and _still_applies(entry, planned, seen):
            seen.add(entry.id, *entry.attempts)
            seen.resumed += entry.is_own


def _still_applies(entry: JournalEntry, planned: Mapping[str, PlannedCase], seen: Observations) -> bool:
    if not (case := planned.get(entry.id)):
        return False
    if entry.is_own:
        return not case.is_waived
    # A trial means nothing without the run that it follows up, or without the cases that it ran first.
    earlier = (id for after, _ in changed(entry.attempts, RunAfter) for id in after.ids)
    return entry.id in seen.attempts and all(id in planned for id in earlier)
