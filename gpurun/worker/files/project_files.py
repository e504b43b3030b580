"""The source files of a checkout, without its environments, build output and vendored libraries."""

import os
import re
from collections.abc import Iterator

_NO_SOURCE = re.compile(r"^\.|^(build|node_modules|site-packages|__pycache__)$")
_NOT_THE_PROJECTS = re.compile(rf"{_NO_SOURCE.pattern}|^(3rd_?party|third[_-]party)$")


def under(root: str, suffixes: tuple[str, ...], *, vendored: bool = False) -> Iterator[str]:
    left_out = _NO_SOURCE if vendored else _NOT_THE_PROJECTS
    for folder, folders, files in os.walk(root):
        is_environment = folder != root and ("pyvenv.cfg" in files or "conda-meta" in folders)
        folders[:] = [] if is_environment else [name for name in folders if not left_out.match(name)]
        yield from (os.path.join(folder, name) for name in files if name.endswith(suffixes))
