"""The packages and variables that a matrix's expressions ask about, as the tests see them."""

import importlib.metadata
import importlib.util
import os
import pkgutil
import sys


def packages(names: list[str | None]) -> dict[str, str | None]:
    """Those that are installed, with their versions. None among the names asks for all."""
    found: dict[str, str | None] = {}
    if None in names:
        found.update((module.name, None) for module in pkgutil.iter_modules())
        found.update((one.metadata["Name"] or "", one.version) for one in importlib.metadata.distributions())
    for name in filter(None, names):
        version = _version(name)
        if version or _is_importable(name):
            found[name] = version or _version_of_module(name)
    return found


def variables(names: list[str | None]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if None in names or name in names}


def _version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _is_importable(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except Exception:
        return False


def _version_of_module(name: str) -> str | None:
    """For a module whose distribution has another name, such as sklearn or cupy."""
    if isinstance(version := getattr(sys.modules.get(name), "__version__", None), str):
        return version
    owners: dict[str, list[str]] = getattr(importlib.metadata, "packages_distributions", dict)()
    return _version(owners[name][0]) if name in owners else None
