"""Typed access to a TOML table. Every mistake comes out with its file, line and key."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gpurun.base.errors import suggest
from gpurun.matrix import paths
from gpurun.matrix.source import KeyPath, Place, Source

T = TypeVar("T")
D = TypeVar("D")


@dataclass(frozen=True)
class Table:
    source: Source
    key: KeyPath
    data: dict[str, Any]

    def place(self, *name: str) -> Place:
        return self.source.place((*self.key, *name))

    def only(self, valid: Collection[str], what: str) -> None:
        for name in self.data:
            if name not in valid:
                raise self.place(name).error(f"unknown key {name!r} in {what}. {suggest(name, valid)}")

    def get(self, name: str, convert: Callable[[Any], T], default: D) -> T | D:
        """The converted value. `convert` raises ValueError with the fix."""
        if name not in self.data:
            return default
        with self.blaming(name):
            return convert(self.data[name])

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.place(name).error(f"{name}: {error}") from None

    def table(self, name: str) -> "Table":
        data = self.data.get(name, {})
        if not isinstance(data, dict):
            raise self.place(name).error(f"{name} must be a table: write [{name}], with its keys below.")
        return Table(self.source, (*self.key, name), data)

    def tables(self, name: str) -> list["Table"]:
        data = self.data.get(name, [])
        if isinstance(data, dict):
            return [self.table(name)]
        if not isinstance(data, list) or not all(isinstance(one, dict) for one in data):
            raise self.place(name).error(f"{name} must be tables: write [[{name}]], with its keys below.")
        return [Table(self.source, (*self.key, name, n), one) for n, one in enumerate(data)]


class Layers:
    """One table, or a suite's table over the file's defaults."""

    def __init__(self, *tables: Table) -> None:
        self.tables = tables
        folder = tables[0].source.path.parent.resolve()
        self.root: Path = self.get("root", lambda value: paths.folder(value, folder), folder)

    def __contains__(self, name: str) -> bool:
        return any(name in table.data for table in self.tables)

    def get(self, name: str, convert: Callable[[Any], T], default: D) -> T | D:
        """The last table's value. Those that it replaces are checked too."""
        value: T | D = default
        for table in self.tables:
            value = table.get(name, convert, value)
        return value

    def within(self, name: str) -> list[Table]:
        """Each layer's table of that name, to be merged."""
        return [table.table(name) for table in self.tables]
