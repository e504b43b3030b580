"""Converters for values that may name paths and ${VARIABLES}. Each raises ValueError with the fix."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from gpurun.base import files
from gpurun.base.errors import suggest
from gpurun.matrix import values


def expanded(value: Any, root: Path, optional: str = "") -> str:
    def substitute(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name == "root":
            return str(root)
        if name not in os.environ and default is None and name != optional:
            raise ValueError(f"${{{name}}} is not set. Set it, or give a default: ${{{name}:-value}}.")
        return os.environ.get(name) or default or ""

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", substitute, values.word(value))


def folder(value: Any, root: Path) -> Path:
    found = (root / _path(value, root)).resolve()
    if not found.is_dir():
        near = [one.name for one in found.parent.glob("*") if one.is_dir()]
        raise ValueError(f"there is no folder {found}. {suggest(found.name, near)}")
    return found


def program(value: Any, root: Path) -> str:
    path = _path(value, root)
    return str(root / path) if "/" in path else path


def entries(value: Any, root: Path) -> tuple[str, ...]:
    """Paths, globs or node ids. Only the path of a node id is a path."""
    parts = [entry.partition("::") for entry in values.texts(value)]
    return tuple(dict.fromkeys(os.path.normpath(_path(path, root)) + sep + rest for path, sep, rest in parts))


def arguments(value: Any, root: Path) -> tuple[str, ...]:
    words = shlex.split(value) if isinstance(value, str) else values.several(value)
    return tuple(expanded(word, root) for word in words)


def _path(value: Any, root: Path) -> str:
    return files.portable(expanded(values.text(value), root))
