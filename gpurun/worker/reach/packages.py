"""The installed packages: which are copies of the project, and a checksum of each of the others."""

import functools
import hashlib
import os
import re
import sys
from importlib import metadata
from typing import NamedTuple

from ..files import paths
from ..process import loaded_modules

_ROOTS_IN_A_CHECKOUT = ("", "src", "python", "lib")
_DIFFERS_BY_INSTALL = re.compile(r"\.\./|[^/]*\.dist-info/|.*\.(pyc|pth),|__editable__")
_COMPILED = re.compile(r"\.(so[.\d]*|cubin|fatbin|hsaco),")


class Installed(NamedTuple):
    own: set[str]  # top-level names
    checksums: dict[str, str]  # by distribution. Of the project's own, only what is compiled counts


@functools.cache
def survey(checkout: str, *entries: str) -> Installed:
    """A package is the project's if the checkout has one of its name, it holds the tests, or pip has no record."""
    folders = [os.path.join(top, below) for top in (checkout, paths.ROOT) for below in _ROOTS_IN_A_CHECKOUT]
    own = {name for folder in folders for name in _importable(folder, packages_only=True)}
    own |= {re.split(r"[./:]", entry.rpartition("-packages/")[2])[0] for entry in entries}
    checksums, claimed = {}, set[str]()
    for distribution in metadata.distributions(path=loaded_modules.package_folders()):
        lines = [
            one for one in (distribution.read_text("RECORD") or "").splitlines() if not _DIFFERS_BY_INSTALL.match(one)
        ]
        tops = {re.split(r"[/.,]", line, maxsplit=1)[0] for line in lines}
        claimed |= (tops := tops or set((distribution.read_text("top_level.txt") or "").split()))
        is_own = not own.isdisjoint(tops - {"tests", "test", "docs", "examples", "benchmarks"})
        if is_own or '"editable": true' in (distribution.read_text("direct_url.json") or ""):
            said = list(filter(_COMPILED.search, lines))
        else:
            said = [distribution.version, *lines]
        checksums[distribution.name] = hashlib.sha256("\n".join(sorted(said)).encode()).hexdigest()[:16]
    present = {name for folder in loaded_modules.package_folders() for name in _importable(folder, packages_only=False)}
    return Installed(
        present & own | (present - claimed - sys.modules.keys()), {**checksums, "Python": sys.version.partition(" ")[0]}
    )


def _importable(folder: str, *, packages_only: bool) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    inside = (name for name in names if not packages_only or os.path.exists(os.path.join(folder, name, "__init__.py")))
    modules = (name.removesuffix(".py") for name in names if name.endswith(".py"))
    return [name for name in (*inside, *modules) if name.isidentifier() and not name.startswith("__")]
