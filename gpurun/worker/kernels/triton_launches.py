"""Names the kernels that Triton launches, on a GPU or in its interpreter. It can also drop one."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from types import CodeType
from typing import Any

from .. import patching, paths
from ..evidence import TritonKernel
from ..job import DropKernel


class TritonLaunches:
    def __init__(self) -> None:
        self.kernels: set[TritonKernel] = set()
        self.to_drop: DropKernel | None = None
        self.dropped = False
        patching.wrap("triton.runtime.jit:JITFunction.run", self._run)
        patching.wrap("triton.runtime.interpreter:GridExecutor.__call__", self._interpret)

    def _run(self, run: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if self._is_dropped(function, kwargs):
            kwargs["warmup"] = True
        return run(function, *args, **kwargs)

    def _interpret(self, run: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return None if self._is_dropped(executor, kwargs) else run(executor, *args, **kwargs)

    def _is_dropped(self, function: Any, options: dict[str, Any]) -> bool:
        """Notes the launch."""
        if options.get("warmup"):  # which only compiles
            return False
        self.kernels.add(kernel := identify(function))
        drops = bool(self.to_drop and kernel.name == self.to_drop.name and kernel.file in self.to_drop.files)
        self.dropped |= drops
        return drops


def code_of(function: Any) -> CodeType:
    """Under Triton's decorators."""
    while not inspect.isfunction(function):
        function = function.fn
    return function.__code__


def identify(function: Any) -> TritonKernel:
    code = code_of(function)
    return _kernel(code.co_name, code.co_filename)


@functools.cache
def _kernel(name: str, path: str) -> TritonKernel:
    return TritonKernel(name, paths.shown(path), os.path.join(paths.ROOT, path))
