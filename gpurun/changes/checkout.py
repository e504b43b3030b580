"""One suite's files and settings as they are now, under names that hold on another machine or in another folder."""

import functools
import os
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path

import tomli

from gpurun.base import files, limits, masking, secret_values
from gpurun.changes import fingerprints
from gpurun.plan.model import PlannedCase
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected, Variant

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
_PACKAGES = "site-packages/"


class Checkout:
    def __init__(self, collections: Mapping[Variant, Collected]) -> None:
        """Of the variants of one suite."""
        self.collections, self.suite = collections, next(iter(collections)).suite
        self._facts = facts = [one.facts for one in collections.values()]
        self.root, self.top = str(self.suite.root), str(self.suite.checkout)
        self._folders = list(dict.fromkeys(folder for one in facts for folder in one.folders))
        self.key = functools.cache(self._key)
        self.installed = {name: said for one in facts for name, said in one.installed.items()}
        self.modules = {(name, self.key(path)) for one in facts for name, path in one.modules}
        self.collected = {key for _, key in self.modules if key.endswith(".py")}

    def _key(self, path: str) -> str:
        path = os.path.normpath(os.path.join(self.root, path))
        if (installed := _INSTALLED.match(path)) and not _INSTALLED.match(self.root):
            return _PACKAGES + installed[1]
        shared = os.path.commonpath([path, self.root])
        return os.path.relpath(path, self.root) if shared.count("/") > 1 or self.holds(path) else path

    def path(self, key: str) -> str:
        if not key.startswith(_PACKAGES):
            return os.path.normpath(os.path.join(self.root, key))
        places = [os.path.join(one, key[len(_PACKAGES) :]) for one in self._folders if one.endswith("-packages")]
        return next(filter(os.path.exists, places), os.path.join(self.root, key))

    def holds(self, path: str) -> bool:
        return path == self.top or path.startswith(self.top.rstrip("/") + "/")

    def configuration(self) -> tuple[str, str]:
        """Of a pyproject.toml, only pytest's table counts."""
        path = next((one.configuration for one in self._facts if one.configuration), "")
        if not path.endswith("pyproject.toml"):
            return (self.key(path), fingerprints.of_file(path)) if path else ("", "")
        table = tomli.loads(files.read_text(Path(path), limits.MATRIX_BYTES)).get("tool", {}).get("pytest")
        return (self.key(path), fingerprints.of_bytes(repr(table).encode())) if table else ("", "")

    def import_folders(self) -> list[str]:
        return [
            self.key(folder) for folder in self._folders if self.holds(folder) and not _INSTALLED.match(folder + "/x")
        ]

    def modules_in(self, folder: str) -> dict[str, str]:
        """Each with its file."""
        found = pkgutil.iter_modules([self.path(folder)])
        ends = {one.name: "/__init__.py" if one.ispkg else ".py" for one in found}
        return {name: os.path.normpath(f"{folder}/{name}{end}") for name, end in ends.items()}

    def variable(self, name: str) -> str:
        """Of a secret, only that it is set: maps are shared, and a password may be easy to guess."""
        is_a_secret = secret_values.is_named_like_one(name) and secret_values.could_be_one(name, os.getenv(name, ""))
        return "set" if is_a_secret else fingerprints.of_variable(name, self.top)

    def settings(self, variant: Variant, selection: Selection) -> str:
        suite, read_by_rules = self.suite, self.collections[variant].facts.variables
        said = [sorted(variant.env.items()), variant.arguments, selection.pytest_args, sorted(read_by_rules.items())]
        said += [suite.launcher, variant.gpus, suite.autotune_option, suite.sanitize]
        return fingerprints.of_bytes(masking.text(repr(said).replace(self.top, ".")).encode())


def by_suite(collections: Mapping[Variant, Collected]) -> list[Checkout]:
    suites = dict.fromkeys(variant.suite for variant in collections)
    return [Checkout({one: its for one, its in collections.items() if one.suite is suite}) for suite in suites]


def key_of(case: PlannedCase) -> str:
    """Unlike its id, it does not hold the suite's name. A waive changes how a case ends."""
    key = case.item.key if case.item else f"{case.nodeid} {case.expected} {sorted(case.cell.items())}"
    return f"{key} {case.waive.keyword}" if case.waive else key
