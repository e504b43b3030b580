"""Lets a project be imported although its own extension is not built, or does not load without a driver."""

import __future__

import ast
import functools
import linecache
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..files import paths
from ..patches import patching
from ..source import bindings, influences, native, sites, syntax
from .compiled import TOUCHED, Compiled

_LOADS_NATIVE_CODE = re.compile(r"CDLL|LoadLibrary|load_library|spec_from_file_location|ExtensionFileLoader")


class _StandInLoader:
    @staticmethod
    def create_module(spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        vars(module).update(
            __getattr__=functools.partial(getattr, Compiled(spec.name)),
            __path__=[],
            __all__=sorted(native.declared().names),
        )
        return module

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        pass


def find_spec(name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
    """For a module that nothing else has found."""
    parent = getattr(sys.modules.get(name.rpartition(".")[0]), "__loader__", None)
    is_ours = parent is _StandInLoader or native.is_an_extension(name, folders)
    return ModuleSpec(name, _StandInLoader) if is_ours else None  # type: ignore[arg-type]


def let_imports_go_on() -> None:
    patching.wrap("importlib.machinery:SourceFileLoader.exec_module", _execute)
    patching.wrap("importlib.machinery:ExtensionFileLoader.create_module", _create_extension)


def stand_in_for_operators() -> None:
    """Those that the extension would have given to torch as it was loaded."""

    def look_up(real: Callable[..., Any], namespace: Any, name: str) -> Any:
        try:
            return real(namespace, name)
        except AttributeError:
            caller = paths.caller(sys._getframe()).f_code.co_filename
            if not paths.is_the_projects(caller) or name not in native.declared().operators:
                raise
            influences.note(TOUCHED)
            return Compiled(f"torch.ops.{namespace.name}.{name}")

    patching.wrap("torch._ops:_OpNamespace.__getattr__", look_up)


def _create_extension(create: Callable[..., ModuleType], loader: Any, spec: ModuleSpec) -> ModuleType:
    try:
        return create(loader, spec)
    except ImportError:
        if not native.is_an_extension(spec.name, [loader.path.rpartition("/")[0]] if spec.parent else None):
            raise
        spec.loader = _StandInLoader  # type: ignore[assignment]
        return _StandInLoader.create_module(spec)


def _execute(execute: Callable[..., None], loader: Any, module: ModuleType) -> None:
    """A statement that fails for want of the extension gives stand-ins, and the module goes on with the next."""
    __tracebackhide__ = True
    run: Callable[[], object] = functools.partial(execute, loader, module)
    while True:
        try:
            run()
            return
        except Exception as error:
            if not paths.is_the_projects(loader.path) or not (steps := _failed_for_the_extension(error, module)):
                raise
        failed = steps[0].node
        names = [getattr(failed, "name", ""), *bindings.names(syntax.own_expressions(failed), ast.Store)]
        vars(module).update({name: Compiled(f"{module.__name__}.{name}()") for name in names if name})
        flags = __future__.annotations.compiler_flag * (vars(module).get("annotations") is __future__.annotations)
        rest: Any = syntax.rest(steps)
        run = functools.partial(exec, compile(ast.Module(rest, []), loader.path, "exec", flags), vars(module))


def _failed_for_the_extension(error: Exception, module: ModuleType) -> list[syntax.Step]:
    """The module's own statement, with those around it. Any other fault of the project's is left to show."""
    is_of_a_package = type(error) in (ImportError, ModuleNotFoundError) and getattr(error, "name", None)
    stack = sites.raised_at(error)
    if is_of_a_package or isinstance(error, (NameError, SyntaxError)) or not stack or not native.declared().modules:
        return []
    steps = syntax.trail_at(stack[0].path, stack[0].line)
    if not steps or stack[0].module is not vars(module):
        return []
    in_a_class = max((n for n, step in enumerate(steps) if isinstance(step.node, ast.ClassDef)), default=0)
    asked = {
        one for site in stack if site.steps for one in influences.on_lines(site.path, syntax.span(site.steps[0].node))
    }
    own = {site.path for site in stack if paths.is_the_projects(site.path)}
    is_a_loader = any(_LOADS_NATIVE_CODE.search("".join(linecache.getlines(path))) for path in own)
    is_asked = any(one is TOUCHED or "compiled code" in one.how for one in asked)
    return steps[in_a_class:] if is_asked or is_a_loader else []
