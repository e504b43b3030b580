"""Imports chosen test files, and runs chosen cases, before a case."""

from dataclasses import dataclass, field
from typing import Any

from ..messages.job import Intervention


@dataclass
class RunAfter(Intervention):
    files: list[str] | None  # as reports give them. None for all
    ids: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # this and the next are of the same cases
    nodeids: list[str] = field(default_factory=list)

    @property
    def precedes_collection(self) -> bool:
        return self.files is not None

    def describe(self) -> str:
        if self.ids:
            return f"after {len(self.ids):,} case{'s' * (len(self.ids) > 1)}"
        return f"with {len(self.files):,} other file{'s' * (len(self.files) > 1)} imported" if self.files else "alone"

    def before_collecting(self, session: Any) -> None:
        session.collection.is_also_wanted = lambda file: self.files is None or file in self.files

    def before_running(self, session: Any) -> None:
        session.executor.earlier = self.keys
