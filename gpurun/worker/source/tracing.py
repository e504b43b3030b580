"""Follows an expression back through assignments, imports and calls, to all that may have influenced it.

The source shows which lines could have had a part. `influences` knows what was really asked on them.
"""

import ast
import builtins
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..files import paths
from . import absences, bindings, code, influences, syntax
from .code import Callee
from .influences import DEVICE, Influence, Influences
from .sites import UNKNOWN, Site

_DEPTH = 7
_LOOKS_AT_THE_HOST = frozenset(
    {"exists", "isfile", "isdir", "is_file", "is_dir", "find_library", "cpu_count", "virtual_memory", "machine"}
    | {"processor"}
)
_CANNOT_FAIL_FOR_THE_HOST = frozenset(
    {"find_spec", "import_module", "__import__", "version", "parse", "Version", "int", "float", "str", "tuple", "map"}
    | {"len", "bool", "getenv", "metadata", "distribution", "isinstance", "getattr", "hasattr", "strtobool"}
    | {"loads", *dir(str), *dir(list), *dir(dict)}
)
_VERSIONS = ("__version__", "version_info")
_HOST_FACTS = (
    "CUDA_HOME",
    "ROCM_HOME",
    "sys.modules",
    *(() if sys.platform == "linux" else ("sys.platform", "platform.system")),
)
_OTHERS = "xpu|mps|npu|hpu|mtia|mlu|musa|sdaa|hip"
_OTHER_BACK_END = re.compile(rf"\.({_OTHERS})\b|\bis_(torch_)?({_OTHERS}|xla|tpu|neuron)_available$")
_ASKS_TORCH = re.compile(r"torch\.(backends|_C|distributed\.is_|cuda\.(is_|has_|can_|nccl))")
_DEVICE_WORDS = re.compile(r"cuda|cudnn|nccl|nvml|backend|device|driver|available|supported", re.IGNORECASE)
_DEVICE_ONLY = ("cupy", "cupy_backends", "cuda", "pynvml", "amdsmi")
_UNSIMULATED = re.compile("(CUDA|HIP|ROCR)_VISIBLE_DEVICES|/dev/kfd|/dev/nvidia|/proc/driver/nvidia")
_OF_THE_ENVIRONMENT = re.compile(r"\b(environ|getenv)(\.(get|pop|setdefault))?$")
_OF_THE_OPTIONS = re.compile(r"(\.(getoption|getini)|config\.(getvalue|option)|\bargv)$")
_HARMLESS = ("builtins", "numpy", "math", "_operator", "itertools", "_functools", "posix", "time", "")

FIXTURES: dict[str, Callee] = {}  # those that have been set up, by name
_Call = tuple[str, range, Callee | None]  # a file, the lines of a call in it, and the function if it is known
_read: dict[object, tuple[Influences, list[_Call]]] = {}


def of(site: Site, node: ast.AST) -> Influences:
    """Reading the source is done once. What was asked on those lines is looked up each time, as it grows."""
    if (key := (node, site.handed)) not in _read:
        trace = _Trace()
        _read[key] = Influences(trace.of(site, [node], 0, direct=True)), trace.calls
    written, calls = _read[key]
    return written.union(*(_asked_by(*call) for call in calls))


def _asked_by(path: str, lines: range, callee: Callee | None) -> Influences:
    here = influences.on_lines(path, lines)
    if callee is None:
        return here
    inside = influences.in_function(callee.function.__code__)
    # Other callers may have asked other things. A cached function asks only on its first caller's line.
    return (here & inside) or (inside if not lines else influences.NONE)


def catches_only_imports(handler: ast.ExceptHandler) -> bool:
    names = re.findall(r"\w+(?=[,)]|$)", ast.unparse(handler.type)) if handler.type else ["BaseException"]
    return any(name in ("ImportError", "ModuleNotFoundError", "PackageNotFoundError", "Exception") for name in names)


def sole_assignment(site: Site, node: ast.expr) -> tuple[Site, ast.expr] | None:
    """The value of a module's flag, if one statement sets it whatever happens."""
    if not isinstance(node, ast.Name) or _is_local(site, node.id):
        return None
    top, name = _top(site, site.module), node.id
    while len(found := _bindings(top.path, name)) == 1:
        steps = syntax.trail_at(top.path, found[0].lineno)
        statement = steps[0].node
        if len(steps) != 1 or not isinstance(steps[0].parent, ast.Module):
            break
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and list(map(syntax.last_name, targets)) == [name]:
            return (top, statement.value) if statement.value else None
        if not isinstance(statement, ast.ImportFrom) or not (source := _source_module(top, statement)):
            break
        top, name = _top(site, source), _original_name(statement, name)
    return None


class _Trace:
    def __init__(self) -> None:
        self._seen: set[object] = set()
        self.calls: list[_Call] = []

    def of(self, site: Site, roots: Iterable[ast.AST], depth: int, *, direct: bool) -> Iterator[Influence]:
        """`direct` lines gave the value themselves. Other lines are in a function that has more callers than this."""
        for node in syntax.walk(roots) if depth < _DEPTH else ():
            if isinstance(node, ast.Call):
                yield from self._of_call(site, node, depth, direct)
            elif isinstance(node, ast.Try):
                yield from self._of_try(site, node)
            elif isinstance(node, ast.Constant) and (found := _UNSIMULATED.match(str(node.value))):
                yield Influence("unsimulated", f"reads {found[0]}, which is not simulated")
            elif isinstance(node, ast.Attribute):
                yield from self._of_attribute(site, node, depth, direct)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                yield from self._of_name(site, node.id, depth, direct)
            yield from _switch_read_by(site, node)

    def _of_call(self, site: Site, call: ast.Call, depth: int, direct: bool) -> Iterator[Influence]:
        function, name = code.resolve(site, call.func), ast.unparse(call.func)
        package, layers = code.package_of(function), code.callees(function)
        is_adapted = any(layer.function.__module__ in influences.ADAPTER_MODULES for layer in layers)
        if is_adapted or _OTHER_BACK_END.search(name):
            yield DEVICE
        elif package == __name__.partition(".")[0] and not layers:  # it has noted what it answered, if it was called
            self.calls.append((site.path, syntax.span(call), None))
        elif package == "ctypes" or _is_compiled(function):
            yield Influence("unsimulated", f"asks compiled code, {name}(), which is not simulated")
        elif syntax.called_name(call) in _LOOKS_AT_THE_HOST and not layers:
            yield Influence("host", f"looks at this host, with {name}()")
        elif not layers:
            self.calls += [(site.path, syntax.span(call), None)] if direct else []
        else:
            is_cached = not inspect.isfunction(function) and hasattr(function, "cache_info")
            if direct or is_cached:
                self.calls += [(site.path, range(0) if is_cached else syntax.span(call), layer) for layer in layers]
            given = next((one for one in map(site.look_up, call.args[:1]) if isinstance(one, str)), None)
            for found in self._of_callee(layers[-1], name, package, depth):  # as in `flag("RUN_SLOW")`
                yield found._replace(name=given) if found.kind in ("variable", "option") and not found.name else found

    def _of_callee(self, callee: Callee, name: str, package: str, depth: int) -> Iterator[Influence]:
        if "packaging" in str(callee.function.__module__).split("."):
            return  # it only compares versions
        if package not in code.FRAMEWORKS:
            if self._is_new(callee):
                yield from self.of(site := callee.site, code.body(site), depth + 1, direct=False)
        elif DEVICE not in influences.in_function(callee.function.__code__):
            full = f"{callee.function.__module__}.{callee.function.__name__}"
            asks = (
                _ASKS_TORCH.match(full) if package == "torch" else package in _DEVICE_ONLY or _DEVICE_WORDS.search(name)
            )
            if asks and not callee.owner:
                yield Influence("unsimulated", f"asks {name}(), which is not simulated")

    def _of_try(self, site: Site, attempt: ast.Try) -> Iterator[Influence]:
        """Nobody saw whether its handler ran. So unless the profile answered there, this host may have decided."""
        goes_on = not all(isinstance(handler.body[-1], ast.Raise) for handler in attempt.handlers)
        nodes = list(syntax.walk(attempt.body)) if goes_on or _skips(attempt.handlers) else []
        asked = influences.on_lines(site.path, (line for node in attempt.body for line in syntax.span(node)))
        if failed := list(_failed_imports(site, nodes, asked)):
            yield from failed
        elif DEVICE not in asked:
            calls = [node for node in nodes if isinstance(node, ast.Call)]
            if any(_asks_the_profile(site, call) for call in calls):
                return
            risky = [call for call in calls if _may_fail_for_the_host(site, call)]
            if risky and not influences.of_kind(asked, "package", "unsimulated", "compiled"):
                yield Influence("host", f"depends on whether {ast.unparse(risky[0].func)}() works on this host")

    def _of_attribute(self, site: Site, node: ast.Attribute, depth: int, direct: bool) -> Iterator[Influence]:
        text = ast.unparse(node)
        if direct:  # as when it is a figure that the profile does not give
            yield from influences.of_kind(influences.on_lines(site.path, syntax.span(node)), "unsimulated")
        if node.attr in _VERSIONS:
            yield Influence("version", f"reads this host's {text}")
        elif node.attr in _HOST_FACTS or text in _HOST_FACTS:
            yield Influence("host", f"reads this host's {text}")
        elif text.startswith("torch.version.") or _OTHER_BACK_END.search(text):
            yield DEVICE
        elif inspect.ismodule(owner := site.look_up(node.value)):
            yield from self._of_global(site, vars(owner), node.attr, depth)
        elif ast.unparse(node.value) in ("self", "cls", "config") and self._is_new((site.path, "self", node.attr)):
            for binding in _bindings(site.path, node.attr):  # in the class's body, its set-up or a hook
                yield from self._of_binding(site, binding, depth)

    def _of_name(self, site: Site, name: str, depth: int, direct: bool) -> Iterator[Influence]:
        if name in _VERSIONS or name in _HOST_FACTS:
            yield Influence("version" if name in _VERSIONS else "host", f"reads this host's {name}")
        elif not _is_local(site, name):
            yield from self._of_global(site, site.module, name, depth)
        elif direct and self._is_new((site.path, site.code, name)):
            statements = code.body(site)
            lines = range(site.code.co_firstlineno, syntax.span(statements[-1]).stop) if statements else ()
            for binding in (one for one in _bindings(site.path, name) if one.lineno in lines):
                yield from self._of_binding(site, binding, depth, name)
            if (fixture := FIXTURES.get(name)) and self._is_new(fixture):
                yield from self.of(inside := fixture.site, code.body(inside), depth + 1, direct=True)

    def _of_global(self, site: Site, names: Mapping[str, Any], name: str, depth: int) -> Iterator[Influence]:
        path, value = names.get("__file__") or "", names.get(name)
        is_flag = not (callable(value) or inspect.ismodule(value))
        if type(value).__name__ == "Compiled" and "(" in repr(value):
            yield Influence("unsimulated", f"asks compiled code, through {name}, which is not built here")
        if not is_flag or not path.endswith(".py") or paths.is_machinery(path) or not self._is_new((path, name)):
            return
        top, in_framework = _top(site, names), names["__name__"].partition(".")[0] in code.FRAMEWORKS
        if in_framework and "test" not in names["__name__"]:
            return
        if name not in names and "__getattr__" in names and not hasattr(builtins, name):
            yield from self._of_computed(names, name, depth)
        for binding in _bindings(path, name):
            if _assigns_global(syntax.trail_at(path, binding.lineno), name):
                yield from self._of_binding(top, binding, depth, name)

    def _of_computed(self, names: Mapping[str, Any], name: str, depth: int) -> Iterator[Influence]:
        """A module's `__getattr__` often looks a variable's name up in a table of functions."""
        entries = [table[name] for table in list(names.values()) if type(table) is dict and name in table]
        for callee in code.callees(entries) or code.callees(names["__getattr__"]):
            for found in self.of(inside := callee.site, code.body(inside), depth + 1, direct=False):
                yield found._replace(name=name) if found.kind == "variable" and not found.name else found

    def _of_binding(self, site: Site, statement: ast.stmt, depth: int, name: str = "") -> Iterator[Influence]:
        """Its value, and the `if`s and `try`s that decide whether it is made."""
        steps = syntax.trail_at(site.path, statement.lineno)
        if isinstance(statement, ast.ImportFrom) and (source := _source_module(site, statement)):
            yield from self._of_global(site, source, _original_name(statement, name), depth)
        value = getattr(statement, "value", None)
        yield from self.of(site, [value] if value else [], depth + 1, direct=True)
        is_flag = isinstance(value, ast.Constant) and not isinstance(value.value, str)
        for around in (step.parent for step in steps):
            if isinstance(around, ast.Try):
                yield from self._of_try(site, around)
                yield from self.of(site, around.body if is_flag else [], depth + 1, direct=True)
            elif isinstance(around, ast.If):
                decided_by = self.of(site, [around.test], depth + 1, direct=True)
                yield from (one for one in decided_by if is_flag or one.kind != "version")

    def _is_new(self, key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new


def _skips(nodes: Iterable[ast.AST]) -> bool:
    return any(map(syntax.is_skip, syntax.walk(nodes)))


def _may_fail_for_the_host(site: Site, call: ast.Call, depth: int = 0) -> bool:
    """Not if it only works on text and numbers, as a helper that parses a variable does."""
    if syntax.called_name(call) in _CANNOT_FAIL_FOR_THE_HOST or syntax.called_name(call).endswith("Error"):
        return False
    if depth > 2 or not inspect.isfunction(function := code.resolve(site, call.func)):
        return True
    inside = Callee(function, site.local.get("self")).site
    nodes = list(syntax.walk(code.body(inside)))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in nodes)
    return imports or not nodes or any(_may_fail_for_the_host(inside, one, depth + 1) for one in calls)


def _asks_the_profile(site: Site, call: ast.Call) -> bool:
    function = code.resolve(site, call.func)
    if code.package_of(function) == __name__.partition(".")[0] or _OTHER_BACK_END.search(ast.unparse(call.func)):
        return True
    return any(DEVICE in influences.in_function(one.function.__code__) for one in code.callees(function))


def _is_local(site: Site, name: str) -> bool:
    return site.code.co_name != "<module>" and name in site.code.co_varnames + site.code.co_cellvars


def _top(site: Site, names: Mapping[str, Any]) -> Site:
    return Site(site.code.replace(co_filename=names.get("__file__") or "", co_name="<module>"), 1, names, names)


def _bindings(path: str, name: str) -> list[ast.stmt]:
    return bindings.within(syntax.tree(path), nested=True).get(name, [])


def _assigns_global(steps: list[syntax.Step], name: str) -> bool:
    scope = steps[-1].parent
    declared = (node.names for node in ast.walk(scope) if isinstance(node, ast.Global))
    return isinstance(scope, ast.Module) or any(name in names for names in declared)


def _source_module(site: Site, node: ast.ImportFrom) -> Mapping[str, Any] | None:
    try:
        return vars(sys.modules[code.module_name(site, node)])
    except (ImportError, KeyError, ValueError):
        return None


def _original_name(node: ast.ImportFrom, bound: str) -> str:
    return next((alias.name for alias in node.names if bindings.of_import(alias) == bound), bound)


def _switch_read_by(site: Site, node: ast.AST) -> Iterator[Influence]:
    """A variable of the environment, or an option. It has no name if that is given by a function's caller."""
    if isinstance(node, ast.Call) and node.args:
        holder, key = node.func, node.args[0]
    elif isinstance(node, ast.Subscript):
        holder, key = node.value, node.slice
    elif isinstance(node, ast.Compare):
        holder, key = node.comparators[0], node.left
    elif isinstance(node, ast.Attribute) and syntax.last_name(node.value) == "option":
        holder, key = node.value, ast.Constant(node.attr)
    elif isinstance(node, ast.Attribute) and node.attr == "option":  # as in `getattr(config.option, name)`
        holder = key = node
    else:
        return
    name, text = site.look_up(key), ast.unparse(holder)
    name = name if isinstance(name, str) else None
    is_alias = site.look_up(getattr(holder, "value", holder)) is os.environ and not text.endswith(".update")
    if (is_alias or _OF_THE_ENVIRONMENT.search(text)) and not isinstance(getattr(node, "ctx", None), ast.Store):
        yield Influence("variable", name=name)
    elif _OF_THE_OPTIONS.search(text):
        yield Influence("option", name=name and (name if name.startswith("-") else f"--{name.replace('_', '-')}"))


def _is_compiled(function: object) -> bool:
    if function is UNKNOWN or not callable(function) or inspect.isclass(function):
        return False
    owner = getattr(function, "__self__", None)
    if code.unwrapped(function) or code.callees(function):
        return False
    package = code.package_of(function) or code.package_of(type(function if owner is None else owner))
    return package not in (*_HARMLESS, *getattr(sys, "stdlib_module_names", ()), *code.FRAMEWORKS, "_pytest")


def _failed_imports(site: Site, nodes: list[ast.AST], asked: Influences) -> Iterator[Influence]:
    for node in (node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))):
        if isinstance(node, ast.Import):
            absent = [alias.name for alias in node.names if alias.name not in sys.modules]
        elif (source := _source_module(site, node)) is None:
            absent = [node.module or "."]
        else:
            absent = []
            if lacking := [one.name for one in node.names if one.name not in source and "__getattr__" not in source]:
                yield Influence("version", f"needs {lacking[0]}, which this host's {source['__name__']} lacks")
        for name in absent:
            yield from influences.of_kind(asked, "package", "version") or [absences.why_not_importable(name)]
