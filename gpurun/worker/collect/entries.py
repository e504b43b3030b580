"""The `tests` of a suite: paths, globs, module names and node ids."""

import glob
import importlib.util
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..files import paths

_SAMPLE = 50


@dataclass
class Entry:
    text: str
    arguments: list[str]  # for pytest, which gets no node ids: a wrong one would make it run nothing
    locations: list[str]  # absolute
    node: str

    def covers(self, path: str) -> bool:
        return any(paths.contains(location, path) for location in self.locations)

    def overlaps(self, path: str) -> bool:
        return self.covers(path) or any(paths.contains(path, location) for location in self.locations)

    def names(self, node: str) -> bool:
        return not self.node or node == self.node or node.startswith((f"{self.node}::", f"{self.node}["))

    def locate_module(self) -> None:
        """For --pyargs. It imports parent packages, so it waits until conftests are loaded."""
        try:
            spec = importlib.util.find_spec(self.arguments[0])
        except (ImportError, ValueError, AttributeError):
            return
        if spec:
            self.locations = list(spec.submodule_search_locations or [spec.origin or ""])


def read(text: str) -> Entry:
    pattern, _, node = text.partition("::")
    if os.path.exists(pattern):
        found = [pattern]
    else:
        matches = sorted(glob.glob(pattern, recursive=True))
        found = [one for one in matches if _may_hold_tests(one)]
    return Entry(text, found or [pattern], [os.path.abspath(one) for one in found], node)


def imported_by(texts: list[str], modules: list[str]) -> list[str]:
    """Those of the modules that the first few files of these entries import."""
    locations = [location for text in texts for location in read(text).locations] if texts else [os.getcwd()]
    files = (file for one in locations for file in (Path(one).rglob("test*.py") if os.path.isdir(one) else [Path(one)]))
    source = "".join(file.read_text(errors="replace") for file in itertools.islice(files, _SAMPLE if modules else 0))
    return [name for name in modules if re.search(rf"^\s*(import|from) {name}\b", source, re.MULTILINE)]


def _may_hold_tests(path: str) -> bool:
    if os.path.basename(path) in ("__pycache__", "__init__.py", "conftest.py"):
        return False
    return path.endswith(".py") or os.path.isdir(path)
