"""The journal: a fingerprint, and then a line for each case as it ends, so that a killed run can be resumed."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

import msgspec

from gpurun.base import masking
from gpurun.base.errors import InputError
from gpurun.plan import order, waives
from gpurun.plan.attempts import Attempt
from gpurun.plan.model import Plan, PlannedCase
from gpurun.plan.observations import Observations
from gpurun.plan.sessions import SessionEnd
from gpurun.process.decoding import decoder
from gpurun.run import format_1
from gpurun.run.fingerprint import Fingerprint


class JournalEntry(msgspec.Struct, array_like=True, tag=True):
    """A case's own attempts, or else some that had an intervention."""

    id: str
    attempts: list[Attempt]

    @property
    def is_own(self) -> bool:
        return self.attempts[0].is_own

    @property
    def is_settled(self) -> bool:
        """Otherwise a resumed run is to try again."""
        last = self.attempts[-1].result
        made = all(attempt.result for attempt in self.attempts)
        return made and last is not None and (last.outcome != "not_run" or not self.is_own)


class LateSources(msgspec.Struct, array_like=True, tag=True):
    """More of the fingerprint: files that were imported only as a case ran."""

    digests: dict[str, str]


JournalLine = JournalEntry | LateSources | SessionEnd


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    @property
    def has_header(self) -> bool:
        with contextlib.suppress(OSError, msgspec.DecodeError), self.path.open("rb") as file:
            return bool(msgspec.json.decode(file.readline(), type=Fingerprint))
        return False

    def replay(self, fingerprint: Fingerprint | None = None) -> list[JournalLine]:
        """The last run's results. Refuses if they no longer hold for the run with this fingerprint."""
        try:
            header, *lines = self.path.read_bytes().split(b"\n")
            old = msgspec.json.decode(header, type=Fingerprint)
        except (OSError, msgspec.DecodeError):
            return []
        entries: list[JournalLine] = []
        reader = decoder(cast(type[JournalLine], JournalLine))
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):  # a kill can cut the last line short
                entries.append(reader.decode(format_1.journal_line(line) if old.format == 1 else line))
        for late in (entry for entry in entries if isinstance(entry, LateSources)):
            old.sources = late.digests | old.sources
        if fingerprint and (change := fingerprint.change_since(old)):
            raise InputError(f"--resume cannot continue the last run: {change}. Run again without it.")
        return entries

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


def restore(seen: Observations, plan: Plan, entries: Sequence[JournalLine]) -> None:
    """Enters the attempts that are known before any case runs: from collection, waives and a journal."""
    for case in plan.cases:
        if (case.uncollected or case.waive) and (result := waives.result_without_running(case)):
            seen.add(case.id, Attempt("first", result))
    planned = {case.id: case for case in plan.cases} if entries else {}
    variants = {str(variant): variant for variant in {case.variant for case in plan.cases}} if entries else {}
    for entry in entries:
        if isinstance(entry, JournalEntry) and _still_applies(entry, planned, seen):
            seen.add(entry.id, *entry.attempts)
            seen.resumed += entry.is_own
        elif isinstance(entry, SessionEnd) and entry.variant in variants:
            seen.sessions[variants[entry.variant]].add(entry)


def _still_applies(entry: JournalEntry, planned: Mapping[str, PlannedCase], seen: Observations) -> bool:
    if not (case := planned.get(entry.id)):
        return False
    if entry.is_own:
        return not case.is_waived
    # A trial means nothing without the run that it follows up, or without the cases that it ran first.
    earlier = (id for after, _ in order.trials(entry.attempts) for id in after.ids)
    return entry.id in seen.attempts and all(id in planned for id in earlier)
