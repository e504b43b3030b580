"""Keeps pytest's own reports in a file of the run's, from which the controller gives them to the hooks again."""

import contextlib
import glob
import marshal
import os
import time
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from ..messages.job import Job, OneOfMany
from ..messages.results import Result
from ..process import reads
from ..process.link import Link
from ..reporting import hooks, identity
from .probe import Probe


@dataclass
class Recorded:
    """What the workers of one variant have left."""

    reports: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # of each case's last attempt, by key
    warnings: dict[str, list[tuple[str, str, str, int]]] = field(default_factory=dict)
    outputs: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # each with its worker's number
    appended: dict[str, int] = field(default_factory=dict)  # the files that their hooks added to, and the sizes


class Recorder(Probe):
    """Also a pytest plugin."""

    def __init__(self, link: Link, config: pytest.Config, items: Mapping[str, pytest.Item]) -> None:
        self._link, self._config, self._items = link, config, items
        self._keys: dict[int, str] = {}
        self._reports: list[Any] = []
        self._warnings: list[tuple[str, str, str, int]] = []
        self._appended: set[str] = set()
        self._descriptor = os.open(link.path(_suffix(link.job)), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        reads.on_appending = self._note_append

    def start(self, item: pytest.Item) -> None:
        self._reports, self._warnings = [], []

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(self._config.hook.pytest_report_to_serializable(config=self._config, report=report))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        one = warning_message
        self._warnings.append((str(one.message), one.category.__name__, one.filename, one.lineno))

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> None:
        if id(item) not in self._keys:
            self._keys = {id(one): key for key, one in self._items.items()}
        self._write("case", self._keys[id(item)], list(filter(None, self._reports)), self._warnings)

    def end(self) -> None:
        sizes = {path: os.path.getsize(path) for path in self._appended if os.path.exists(path)}
        place = self._link.job.settings.find(OneOfMany)
        self._write("end", sizes, [(place.number, identity.output)] if place else [])

    def _note_append(self, path: str) -> None:
        if hooks.running():
            self._appended.add(path)

    def _write(self, *entry: object) -> None:
        if not self._link.is_inherited:
            _write(self._descriptor, marshal.dumps((_now(), *plain(entry))))


_write, _now = os.write, time.monotonic  # which a test may patch


def read(job: Job) -> Recorded:
    found = Recorded()
    files = glob.glob(os.path.join(glob.escape(job.folder), f"*.0.{_suffix(job)}"))
    for _, kind, *fields in sorted((entry for path in files for entry in _entries(path)), key=lambda one: one[0]):
        if kind == "case":
            key, found.reports[key], found.warnings[key] = fields
        else:
            found.appended.update(fields[0])
            found.outputs += fields[1]
    return found


def _entries(path: str) -> Iterator[tuple[Any, ...]]:
    with open(path, "rb") as file, contextlib.suppress(EOFError, ValueError):  # a crash may cut the last one short
        while True:
            yield marshal.load(file)


def _suffix(job: Job) -> str:
    return f"{zlib.crc32(job.variant.encode(errors='replace')):x}.reports"


def plain(value: Any) -> Any:
    """Of Python's own types alone, so that reading it imports no test."""
    if value is None or type(value) in (str, bytes, bool, int, float):
        return value
    if isinstance(value, dict):
        return {plain(key): plain(one) for key, one in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(map(plain, value))
    return float(value) if isinstance(value, float) else str(value)
