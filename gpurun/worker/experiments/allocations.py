"""Fills the tensors that `torch.empty` and its like return, in Python and in the project's native code."""

import contextlib
import functools
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..files import paths
from ..messages.evidence import Allocation
from ..patches import imports
from ..source import syntax
from . import extensions, tensors

_MAKERS = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
_WRAPS_A_MAKER = re.compile(r"^(?!test).*empty(_like|_strided)?$")


def _nothing(line: str) -> bool:
    return False


class Allocations:
    def __init__(self) -> None:
        self.is_to_fill: Callable[[str], bool] = _nothing
        self._filled: dict[str, Allocation] = {}
        imports.when_imported("torch", self._patch)

    def take(self) -> dict[str, Allocation]:
        """Those that were filled. From now on none is."""
        filled, self._filled, self.is_to_fill = self._filled, {}, _nothing
        return filled

    def in_native_code(self, name: str) -> Any:
        """A context in which the allocations of C++ count for the line that has called it."""
        return _native_mode()(functools.partial(self._fill, within=name))

    def _patch(self, torch: ModuleType) -> None:
        with contextlib.suppress(AttributeError):
            torch.utils._device._device_constructors()  # it remembers which functions take the default device
        wrappers = {}
        for name in _MAKERS:
            if real := getattr(owner := torch.Tensor if name.startswith("new") else torch, name, None):
                wrappers[id(real)] = self._filling(torch, real)
                setattr(owner, name, wrappers[id(real)])
        extensions.rebind(wrappers)

    def _filling(self, torch: ModuleType, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            made = make(*args, **kwargs)
            if not torch.compiler.is_compiling() and not _is_torch(sys._getframe(1).f_code.co_filename):
                self._fill(made)
            return made

        return wrapper

    def _fill(self, made: Any, within: str | None = None) -> None:
        frame = paths.caller(sys._getframe())
        while frame.f_back and (_is_torch(frame.f_code.co_filename) or _WRAPS_A_MAKER.search(frame.f_code.co_name)):
            frame = paths.caller(frame.f_back)
        path, line = frame.f_code.co_filename, frame.f_lineno
        if self.is_to_fill(place := f"{paths.shown(path)}:{line}"):
            with contextlib.suppress(RuntimeError, AttributeError):  # torch has types that it cannot fill
                if any(tensors.fill(tensor) for _, tensor in tensors.among("", made)):
                    self._filled[place] = Allocation(syntax.quote(path, line, line), within)


def _is_torch(path: str) -> bool:
    return paths.top_folder(path) in ("torch", "triton") or "torchinductor" in path


@functools.cache
def _native_mode() -> type:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    class NativeAllocations(TorchDispatchMode):  # type: ignore[misc]
        def __init__(self, fill: Callable[[Any], None]) -> None:
            super().__init__()
            self._fill = fill

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # torch would import it for that, which takes seconds

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs, given = kwargs or {}, [one for _, one in tensors.among("", [args, [*(kwargs or {}).values()]])]
            if given and not types and operator.namespace not in extensions.OF_TORCH:
                with self:  # which torch has taken away, for as long as the operator runs
                    device = "CUDA" if any(one.is_cuda for one in given) else "CPU"
                    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, device))
                    return operator.redispatch(keys, *args, **kwargs)
            result = operator(*args, **kwargs)
            if operator.overloadpacket.__name__ in _MAKERS:
                self._fill(result)
            return result

    return NativeAllocations
