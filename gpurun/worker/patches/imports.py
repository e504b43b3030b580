"""Acts on a module as it is imported."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_actions: dict[str, list[Callable[[ModuleType], None]]] = {}


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    """Runs `action` once the module has been executed: now, or when somebody imports it."""
    if name in sys.modules:
        action(sys.modules[name])
        return
    _actions.setdefault(name, []).append(action)
    if sys.meta_path[0] is not _Finder:  # pytest's own finder takes any module that is named like a test
        sys.meta_path[:] = [_Finder, *(finder for finder in sys.meta_path if finder is not _Finder)]


def find_elsewhere(finder: object, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """What the finders behind `finder` make of a module."""
    behind: list[Any] = sys.meta_path[sys.meta_path.index(finder) + 1 :]  # type: ignore[arg-type]
    specs = (other.find_spec(name, path, None) for other in behind if hasattr(other, "find_spec"))
    return next(filter(None, specs), None)


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = find_elsewhere(cls, name, path) if name in _actions else None
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        for action in _actions.pop(name, ()):
            action(sys.modules.get(name, module))
