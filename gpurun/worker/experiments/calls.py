"""Stands around each Triton launch, and each call of an operator or an extension's function that is not torch's."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FrameType, ModuleType
from typing import Any

from ..files import paths
from ..kernels.triton_launches import identify
from ..messages.evidence import TritonKernel
from ..patches import imports, patching
from ..source.code import unwrapped
from . import extensions

_DISPATCH = "__torch_dispatch__"


@dataclass
class WatchedCall:
    name: str
    arguments: dict[str, Any]
    kernel: TritonKernel | None = None
    flags: list[str] = field(default_factory=list)


Around = Callable[[WatchedCall, Callable[[], Any]], Any]  # the second makes the call


class CallWatch:
    def __init__(self, around: Around, in_native_code: Callable[[str], Any]) -> None:
        self._around, self._in_native_code = around, in_native_code
        patching.wrap("triton.runtime.jit:JITFunction.run", self._launch)
        patching.wrap("triton.runtime.interpreter:GridExecutor.__call__", self._launch)
        imports.when_imported("torch", self._patch)

    def _patch(self, torch: ModuleType) -> None:
        for kind in ("OpOverload", "OpOverloadPacket"):
            patching.wrap(f"torch._ops:{kind}.__call__", self._operator)
        patching.wrap("importlib.machinery:ExtensionFileLoader.exec_module", self._load)
        extensions.rebind({key: one for module in extensions.loaded() for key, one in self._wrap(module).items()})

    def _launch(self, run: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if kwargs.get("warmup") or "torch" not in sys.modules:
            return run(function, *args, **kwargs)
        parameters, kernel = _parameters(unwrapped(function)), identify(function)
        given = {**dict(zip(parameters, args, strict=False)), **kwargs}
        arguments = {name: given.get(name, one.default) for name, one in parameters.items()}
        constants = (name for name, one in parameters.items() if "constexpr" in str(one.annotation))
        values = {name: getattr(arguments[name], "value", arguments[name]) for name in constants}
        flags = [f"{name}={value}" for name, value in values.items() if type(value) is bool]
        return self._around(WatchedCall(kernel.name, arguments, kernel, flags), lambda: run(function, *args, **kwargs))

    def _operator(self, run: Callable[..., Any], operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        name = getattr(operator, "overloadpacket", operator)._qualified_op_name
        if name.partition("::")[0] in extensions.OF_TORCH:
            return run(operator, *args, **kwargs)
        overload = operator if hasattr(operator, "overloadpacket") else getattr(operator, "default", None)
        names = [one.name for one in overload._schema.arguments] if overload else []
        return self._native(name, names, functools.partial(run, operator), *args, **kwargs)

    def _load(self, execute: Callable[..., None], loader: Any, module: ModuleType) -> None:
        execute(loader, module)
        if extensions.is_the_projects(module):
            self._wrap(module)

    def _wrap(self, module: ModuleType) -> dict[int, Any]:
        wrappers = {}
        for name, real in list(vars(module).items()):
            if type(real) is BuiltinFunctionType:
                wrapper = functools.partial(self._native, f"{module.__name__}.{name}", [], real)
                vars(module)[name] = wrappers[id(real)] = functools.update_wrapper(wrapper, real)
        return wrappers

    def _native(self, name: str, names: list[str], run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        torch = sys.modules["torch"]
        if torch.compiler.is_compiling() or _is_passed_on(sys._getframe(1)):
            return run(*args, **kwargs)

        def call() -> Any:
            with self._in_native_code(name):
                return run(*args, **kwargs)

        given = {(names[n] if names[n:] else f"argument {n + 1}"): one for n, one in enumerate(args)}
        return self._around(WatchedCall(name, given | kwargs), call)


@functools.cache
def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _is_passed_on(frame: FrameType) -> bool:
    """By a mode of torch's, or by Triton and its like, whose launchers are extensions too."""
    while frame.f_back and paths.is_machinery(frame.f_code.co_filename) and frame.f_code.co_name != _DISPATCH:
        frame = frame.f_back
    return frame.f_code.co_name == _DISPATCH or paths.top_folder(frame.f_code.co_filename) == "triton"
