"""Names the kernels that Triton launches, on a GPU or in its interpreter. It can also drop one."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from ..files import paths
from ..messages.evidence import TritonKernel
from ..patches import patching
from ..source.code import unwrapped
from . import triton_lines


class TritonLaunches:
    def __init__(self) -> None:
        self.kernels: set[TritonKernel] = set()
        self.to_drop: set[tuple[str, str]] = set()  # by name and file
        self.dropped = False
        self.compiled: dict[object, tuple[TritonKernel, triton_lines.Lines | None]] = {}  # by specialisation
        triton_lines.watch()
        patching.wrap("triton.runtime.jit:JITFunction.run", self._run)
        patching.wrap("triton.runtime.interpreter:GridExecutor.__call__", self._interpret)

    def _run(self, run: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        is_a_launch = not kwargs.get("warmup")
        if self._is_dropped(function, kwargs):
            kwargs["warmup"] = True
        compiled = run(function, *args, **kwargs)
        if is_a_launch and id(compiled) not in self.compiled:
            self.compiled[id(compiled)] = identify(function), triton_lines.of(compiled)
        return compiled

    def _interpret(self, run: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        self.compiled[identify(executor)] = identify(executor), None
        return None if self._is_dropped(executor, kwargs) else run(executor, *args, **kwargs)

    def _is_dropped(self, function: Any, options: dict[str, Any]) -> bool:
        """Notes the launch."""
        if options.get("warmup"):  # which only compiles
            return False
        self.kernels.add(kernel := identify(function))
        drops = (kernel.name, kernel.file) in self.to_drop
        self.dropped |= drops
        return drops


def prepare() -> None:
    """Before its first launch, Triton takes a checksum of all its files. A fork need not do that again."""
    with contextlib.suppress(Exception):
        sys.modules["triton.runtime.cache"].triton_key()


def identify(function: Any) -> TritonKernel:
    code = unwrapped(function).__code__
    return _kernel(code.co_name, code.co_filename)


@functools.cache
def _kernel(name: str, path: str) -> TritonKernel:
    return TritonKernel(name, paths.shown(path), os.path.join(paths.ROOT, path))
