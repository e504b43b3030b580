"""Whether a guard's answer came from the profile, or leaked in from this host."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import paths, syntax
from ..guards.guard_location import UNKNOWN, Site
from . import code

_DEPTH = 6
_PROBES = frozenset(
    {"find_spec", "import_module", "__import__", "importorskip", "which", "exists", "isfile", "isdir", "is_file"}
    | {"is_dir", "check_output", "check_call", "Popen", "getoutput", "find_library", "cpu_count", "virtual_memory"}
)
_HOST_FACTS = frozenset({"__version__", "version_info", "CUDA_HOME", "sys.platform", "sys.modules", "os.name"})
_HOST_MODULES = ("platform", "subprocess", "importlib")
_DEVICE_WORDS = re.compile(
    r"cuda|cudnn|nccl|nvml|backend|device|driver|xpu|mps|available|supported|version|has_", re.IGNORECASE
)
_DEVICE_ONLY = ("cupy", "cupy_backends", "cuda", "pynvml")
_UNSIMULATED = re.compile("nvidia-smi|CUDA_VISIBLE_DEVICES|/dev/nvidia")
_HARMLESS = ("builtins", "numpy", "math", "_operator", "itertools", "_functools", "posix", "time", "")

FIXTURES: dict[str, Site] = {}  # those that have been set up, by name


@dataclass(frozen=True)
class Leak:
    why: str
    blind: bool = False  # it may have asked about the device, so it is no better when it lets a case through


def of_skip(stack: Sequence[Site], declared: ast.expr | None = None) -> Leak | None:
    """For a guard that fired. `declared` is a mark's condition."""
    for site in reversed(stack):
        steps = site.steps
        if syntax.handler(steps):
            return Leak("follows an error on this host")
        conditions = [(declared, True)] if declared else []
        conditions += [(test, True) for n in range(len(steps)) if (test := syntax.condition(steps[n:]))]
        leaks = [_of_outcome(site, test, truth) for test, truth in conditions]
        if site is not stack[-1] and steps and isinstance(steps[0].node, ast.Expr):  # as in need(HAS_CUDNN)
            leaks.append(next(_Trace().of(site, getattr(steps[0].node.value, "args", [])), None))
        if leak := next(filter(None, leaks), None):
            return leak
    return None


def of_pass(site: Site, declared: ast.expr | None = None) -> Leak | None:
    """For a guard that let the case through."""
    test = declared or syntax.condition(site.steps)
    return next((leak for leak in _leaks(site, test) if leak.blind), None) if test else None


def _of_outcome(site: Site, test: ast.expr, truth: bool) -> Leak | None:
    """In `too_old or not has_cudnn`, the host is beside the point whenever the GPU is too old."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _of_outcome(site, test.operand, not truth)
    leak = next(iter(_leaks(site, test)), None)
    if leak and isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) == truth:
        clean = (part for part in test.values if not _of_outcome(site, part, truth))
        return None if any(_comes_out(site, part, truth) for part in clean) else leak
    return leak


def _comes_out(site: Site, test: ast.expr, truth: bool) -> bool:
    """Runs a part of the suite's own condition once more."""
    try:
        return bool(eval(compile(ast.Expression(test), site.path, "eval"), {**site.module, **site.local})) == truth
    except BaseException:
        return False


_known: dict[tuple[str, int, int, str], list[Leak]] = {}


def _leaks(site: Site, test: ast.expr) -> list[Leak]:
    key = site.path, test.lineno, test.col_offset, type(test).__name__
    if key not in _known:
        _known[key] = list(_Trace().of(site, [test]))
    return _known[key]


class _Trace:
    """Follows an expression back through assignments, imports and calls."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def of(self, site: Site, roots: Iterable[ast.AST], depth: int = 0) -> Iterator[Leak]:
        for node in syntax.walk(roots) if depth < _DEPTH else ():
            if isinstance(node, ast.Call):
                yield from self._of_call(site, node, depth)
            elif isinstance(node, ast.Try):
                yield from _failed_imports(node)
            elif isinstance(node, ast.Constant) and (found := _UNSIMULATED.match(str(node.value))):
                yield Leak(f"reads {found[0]}, which is not simulated", blind=True)
            elif isinstance(node, ast.Attribute):
                if {node.attr, ast.unparse(node)} & _HOST_FACTS:
                    yield Leak(f"reads this host's {ast.unparse(node)}")
                elif inspect.ismodule(owner := site.look_up(node.value)) and not callable(vars(owner).get(node.attr)):
                    yield from self._of_global(site, owner, node.attr, depth)
                elif ast.unparse(node.value) in ("self", "cls"):
                    yield from self._of_member(site, node.attr, depth)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                yield from self._of_name(site, node.id, depth)

    def _of_call(self, site: Site, call: ast.Call, depth: int) -> Iterator[Leak]:
        function, name = code.resolve(site, call.func), ast.unparse(call.func)
        package, callee = code.package_of(function), code.site_of(function)
        if package == __name__.partition(".")[0]:
            return  # an adapter answered
        if package == "ctypes" or _is_compiled(function):
            yield Leak(f"asks compiled code, {name}(), which is not simulated", blind=True)
        elif syntax.called_name(call) in _PROBES or package in _HOST_MODULES:
            yield Leak(f"looks at this host, with {name}()")
        elif package in code.FRAMEWORKS:
            if package in _DEVICE_ONLY or (not inspect.isclass(function) and _DEVICE_WORDS.search(name)):
                yield Leak(f"asks {name}(), which is not simulated", blind=True)
        elif callee and self._is_new((callee.path, callee.code)):
            yield from self.of(callee, code.body(callee), depth + 1)

    def _of_name(self, site: Site, name: str, depth: int) -> Iterator[Leak]:
        if name in _HOST_FACTS:
            yield Leak(f"reads this host's {name}")
        elif name not in site.code.co_varnames + site.code.co_cellvars:
            yield from self._of_global(site, sys.modules.get(site.module.get("__name__", "")), name, depth)
        elif depth == 0 or (site.path, site.code) not in self._seen:
            yield from self._of_assignments(site, code.body(site), name, depth)
            if (fixture := FIXTURES.get(name)) and self._is_new((fixture.path, fixture.code)):
                yield from self.of(fixture, code.body(fixture), depth + 1)

    def _of_global(self, site: Site, module: Any, name: str, depth: int) -> Iterator[Leak]:
        names = vars(module) if module else site.module
        path = names.get("__file__") or ""
        if (
            not path.endswith(".py")
            or paths.is_machinery(path)
            or names["__name__"].partition(".")[0] in code.FRAMEWORKS
        ):
            return
        value = names.get(name)
        if not (callable(value) or inspect.ismodule(value)):
            top = Site(site.code.replace(co_filename=path, co_name="<module>"), 1, names, names)
            yield from self._of_assignments(top, code.body(top), name, depth)

    def _of_assignments(self, site: Site, statements: list[ast.AST], name: str, depth: int) -> Iterator[Leak]:
        for node in syntax.walk(statements) if self._is_new((site.path, site.code.co_name, name)) else ():
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
                steps = syntax.trail_at(site.path, node.lineno)
                if site.code.co_name != "<module>" or _assigns_global(steps, name):
                    yield from self.of(site, _inputs(steps), depth + 1)
            elif isinstance(node, ast.ImportFrom):
                for alias in (alias for alias in node.names if code.bound_name(alias) == name):
                    yield from self._of_import(site, node, alias.name, depth)

    def _of_member(self, site: Site, name: str, depth: int) -> Iterator[Leak]:
        """`self.name`, as the class's body or its set-up assigns it."""
        for node in ast.walk(syntax.tree(site.path)) if self._is_new((site.path, "self", name)) else ():
            stored = isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Store)
            if stored and name in (getattr(node, "attr", None), getattr(node, "id", None)):
                yield from self.of(site, _inputs(syntax.trail_at(site.path, getattr(node, "lineno", 0))), depth + 1)

    def _of_import(self, site: Site, node: ast.ImportFrom, name: str, depth: int) -> Iterator[Leak]:
        try:
            module = code.module_of(site, node)
        except Exception:
            yield Leak(f"depends on {node.module}, which cannot be imported here")
        else:
            yield from self._of_global(site, module, name, depth + 1)

    def _is_new(self, key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new


def _assigns_global(steps: list[syntax.Step], name: str) -> bool:
    scope = steps[-1].parent
    declared = (node.names for node in ast.walk(scope) if isinstance(node, ast.Global))
    return isinstance(scope, ast.Module) or any(name in names for names in declared)


def _inputs(steps: list[syntax.Step]) -> list[ast.AST]:
    """An assignment's value, and the `if`s and `try`s that decide whether it is made."""
    around = [step.parent for step in steps]
    tests = [node.test for node in around if isinstance(node, ast.If)]
    value = getattr(steps[0].node, "value", None)
    return [*([value] if value else []), *tests, *(node for node in around if isinstance(node, ast.Try))]


def _is_compiled(function: object) -> bool:
    if function is UNKNOWN or not callable(function) or inspect.isclass(function) or code.site_of(function):
        return False
    owner = getattr(function, "__self__", None)
    if inspect.isfunction(inspect.unwrap(getattr(function, "__func__", function))):
        return False
    package = code.package_of(function) or code.package_of(type(function if owner is None else owner))
    standard = getattr(sys, "stdlib_module_names", ())
    return package not in (*_HARMLESS, *standard, *code.FRAMEWORKS)


def _failed_imports(attempt: ast.Try) -> Iterator[Leak]:
    for node in syntax.walk(attempt.body):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module:
            loaded = node.level and any(name.endswith(f".{node.module}") for name in list(sys.modules))
            names = [] if loaded else [node.module]
        yield from (
            Leak(f"depends on {name}, which cannot be imported here") for name in names if name not in sys.modules
        )
