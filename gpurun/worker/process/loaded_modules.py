"""The files that the tests' results depend on, as far as their imports show."""

import sys
from typing import Any

from ..files import paths


class Sources:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._modules = 0

    def new(self) -> list[str] | None:
        """The project's files that have been imported since the last call. None, at once, if no module at all was."""
        if len(sys.modules) == self._modules:
            return None
        self._modules = len(sys.modules)
        names = [name for name in list(sys.modules) if name not in self._seen]
        self._seen.update(names)
        files = (namespace(sys.modules.get(name)).get("__file__") for name in names)
        return [path for path in files if isinstance(path, str) and paths.is_the_projects(path)]


def namespace(module: object) -> dict[str, Any]:
    """Asking a lazily loaded module for any attribute, even for its `__dict__`, would run it."""
    try:
        return object.__getattribute__(module, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return {}


def package_folders() -> list[str]:
    """Installing or upgrading a package changes what these hold."""
    return [folder for folder in sys.path if str(folder).endswith(("site-packages", "dist-packages"))]
