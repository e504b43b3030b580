"""From a name in the suite's source to the functions that it stands for, without running them."""

import ast
import contextlib
import functools
import gc
import importlib
import importlib.util
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..files import paths
from ..patches.pytest_compat import OutcomeException
from . import bindings, syntax
from .sites import UNKNOWN, Site

FRAMEWORKS = ("torch", "jax", "jaxlib", "cupy", "cupy_backends", "numba", "triton", "pynvml", "cuda")
# What using a class or an instance calls without naming it.
_IMPLICIT = ("__init__", "__post_init__", "__call__", "__enter__", "__getitem__", "forward", "backward")
# Where decorators and descriptors keep what they wrap.
_WRAPPED = ("__wrapped__", "__func__", "fget", "func", "fn", "py_func")
_MOST_ITEMS = 1000
_MOST_WRAPPERS = 200
_DEPTH = 6
_ATOMS = (str, int, float, bytes, type(None), ModuleType)
_bodies: dict[tuple[str, CodeType], list[ast.AST]] = {}
_imports: dict[tuple[str, CodeType], dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]]] = {}

ShouldImport = Callable[[str], bool]


class Callee(NamedTuple):
    function: Any  # a plain Python function
    owner: type | None = None  # the class of its `self`

    @property
    def site(self) -> Site:
        """Its top, with what can be known of its names before it runs."""
        function, code = self.function, self.function.__code__
        local: dict[str, Any] = (
            dict.fromkeys(code.co_varnames[: min(code.co_argcount, 1)], self.owner) if self.owner else {}
        )
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=False):
            with contextlib.suppress(ValueError):
                local[name] = cell.cell_contents
        return Site(code, code.co_firstlineno, local, function.__globals__)


def package_of(value: object) -> str:
    return str(getattr(value, "__module__", None) or "").partition(".")[0]


def callees(value: Any, owner: type | None = None) -> list[Callee]:
    """The Python functions that using a value may run: through wrappers, classes and tables. Outermost first."""
    found: dict[Callee, None] = {}
    with contextlib.suppress(Exception, OutcomeException):
        found.update(dict.fromkeys(_callees(value, owner, set(), 0)))
    return [one for one in found if not paths.is_machinery(one.function.__code__.co_filename)]


def _callees(value: Any, owner: type | None, seen: set[int], depth: int) -> Iterator[Callee]:
    kind = type(value)
    if issubclass(kind, _ATOMS) or id(value) in seen or depth > _DEPTH:
        return
    seen.add(id(value))
    inner: Any
    if kind is FunctionType:
        yield Callee(value, owner)
        inner = [vars(value).get("__wrapped__")]
    elif kind is MethodType:
        inner, owner = [value.__func__], value.__self__ if inspect.isclass(value.__self__) else type(value.__self__)
    elif issubclass(kind, (staticmethod, classmethod)):
        inner, owner = [value.__func__], owner if kind is classmethod else None
    elif issubclass(kind, functools.partial):
        inner = [value.func, *value.args, *value.keywords.values()]
    elif issubclass(kind, (dict, list, tuple, set, frozenset)):
        inner = itertools.islice(dict.values(value) if issubclass(kind, dict) else value, _MOST_ITEMS)
    else:
        owner = value if issubclass(kind, type) else kind
        inner = _implicit_methods(owner)
        for held in () if owner is value else filter(callable, list(getattr(value, "__dict__", {}).values())):
            yield from _callees(held, None, seen, depth + 1)
    for one in inner:
        yield from _callees(one, owner, seen, depth + 1)


def unwrapped(value: Any) -> Any:
    """The Python function under decorators that say what they wrap. None if there is no such function."""
    for _ in range(_MOST_WRAPPERS):
        names = _WRAPPED[:1] if type(value) is FunctionType else _WRAPPED
        if (inner := next(filter(callable, (getattr(value, name, None) for name in names)), None)) is None:
            break
        value = inner
    return value if type(value) is FunctionType else None


def layers(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """A callable and all that it may wrap, even where a decorator forgot functools.wraps."""
    seen = set() if seen is None else seen
    if id(value) in seen or len(seen) > _MOST_WRAPPERS or inspect.isclass(value) or inspect.ismodule(value):
        return
    seen.add(id(value))
    yield value
    inner = [getattr(value, name, None) for name in _WRAPPED] + list(getattr(value, "__dict__", {}).values())
    for cell in getattr(value, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            inner.append(cell.cell_contents)
    for one in filter(callable, inner):
        yield from layers(one, seen)


@functools.cache
def functions_in(path: str) -> list[FunctionType]:
    """All of a file's that are alive, wherever they are held."""
    return [one for one in gc.get_objects() if type(one) is FunctionType and one.__code__.co_filename == path]


def _implicit_methods(owner: type) -> list[Any]:
    if str(owner.__module__).partition(".")[0] in (*FRAMEWORKS, "builtins"):
        return []
    scopes = [vars(base) for base in owner.__mro__[:-1]]
    return [next((scope[name] for scope in scopes if name in scope), None) for name in _IMPLICIT]


def body(site: Site) -> list[ast.AST]:
    """The statements of the function, or the module, that a site lies in."""
    key = site.path, site.code
    if key not in _bodies:
        _bodies[key] = _find_body(site)
    return _bodies[key]


def _find_body(site: Site) -> list[ast.AST]:
    if site.code.co_name == "<module>":
        return list(syntax.tree(site.path).body)
    line = site.code.co_firstlineno
    steps = syntax.trail_at(site.path, line)
    if site.code.co_name == "<lambda>":
        lambdas = (node for node in syntax.walk(step.node for step in steps[:1]) if isinstance(node, ast.Lambda))
        return [node.body for node in lambdas if node.lineno == line]
    defining = next((step.node for step in steps if getattr(step.node, "name", None) == site.code.co_name), None)
    if defining is None and steps and isinstance(steps[-1].parent, syntax.FUNCTIONS) and site.code.co_name[0] != "<":
        defining = steps[-1].parent  # written on one line
    return list(getattr(defining, "body", [step.node for step in steps[:1]]))


def resolve(site: Site, node: ast.AST, should_import: ShouldImport = lambda name: False) -> Any:
    """As `Site.look_up`, and through an import that the function has yet to run."""
    if isinstance(node, ast.Name):
        if node.id in site.local or node.id not in site.code.co_varnames + site.code.co_cellvars:
            return site.look_up(node)
        return _imported(site, node.id, should_import)
    if isinstance(node, ast.Attribute):
        owner = resolve(site, node.value, should_import)
        if inspect.ismodule(owner):
            return vars(owner).get(node.attr, UNKNOWN)
        return UNKNOWN if owner is UNKNOWN else site.look_up(node)
    return site.look_up(node)


def _imported(site: Site, name: str, should_import: ShouldImport) -> Any:
    key = site.path, site.code
    if key not in _imports:
        statements = (node for node in syntax.walk(body(site)) if isinstance(node, (ast.Import, ast.ImportFrom)))
        _imports[key] = {bindings.of_import(alias): (node, alias) for node in statements for alias in node.names}
    if name not in _imports[key]:
        return UNKNOWN
    node, alias = _imports[key][name]
    with contextlib.suppress(Exception, OutcomeException):  # the test would meet that later
        source = module_name(site, node) if isinstance(node, ast.ImportFrom) else alias.name
        for module in (source, f"{source}.{alias.name}") if isinstance(node, ast.ImportFrom) else (source,):
            if module not in sys.modules and should_import(module):
                importlib.import_module(module)
        if isinstance(node, ast.ImportFrom):
            return vars(sys.modules[source]).get(alias.name, UNKNOWN)
        return sys.modules[alias.name if alias.asname else name]
    return UNKNOWN


def module_name(site: Site, node: ast.ImportFrom) -> str:
    return importlib.util.resolve_name("." * node.level + (node.module or ""), site.module.get("__package__"))


@functools.cache
def source_of(module: str) -> str | None:
    """The file of a module, found without importing it or its parents."""
    where, spec = None, None
    for name in itertools.accumulate(module.split("."), "{}.{}".format):
        try:
            spec = importlib.machinery.PathFinder.find_spec(name, where) if where else importlib.util.find_spec(name)
        except (ImportError, ValueError, KeyError):
            return None
        if spec is None or (name != module and not spec.submodule_search_locations):
            return None
        where = list(spec.submodule_search_locations or ())
    return spec.origin if spec else None


def references(statements: list[ast.AST]) -> Iterator[tuple[ast.Name | ast.Attribute, bool]]:
    """Each name that is read, and whether it is called or raised there. Of `a.b`, the whole comes first."""
    used: set[ast.AST | None] = set()
    for node in syntax.walk(statements):
        if isinstance(node, (ast.Call, ast.Raise)):
            used.add(node.func if isinstance(node, ast.Call) else node.exc)
        elif isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load):
            yield node, node in used
