"""The source files of a checkout, without its environments, build output and vendored libraries."""

import os
import re
from collections.abc import Iterator

_NOT_THE_PROJECTS = re.compile(r"^\.|^(build|node_modules|site-packages|__pycache__|3rd_?party|third[_-]party)$")


def under(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        is_environment = folder != root and ("pyvenv.cfg" in files or "conda-meta" in folders)
        folders[:] = [] if is_environment else [name for name in folders if not _NOT_THE_PROJECTS.match(name)]
        yield from (os.path.join(folder, name) for name in files if name.endswith(suffixes))
