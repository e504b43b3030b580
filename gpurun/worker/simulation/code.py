"""From a name in the suite's source to the function that it stands for, without running anything."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
from types import CodeType
from typing import Any

from .. import paths, syntax
from ..guards.guard_location import UNKNOWN, Site
from ..pytest_compat import OutcomeException

FRAMEWORKS = ("torch", "jax", "jaxlib", "cupy", "cupy_backends", "numba", "triton", "pynvml", "cuda")
_nodes: dict[tuple[str, CodeType], list[ast.AST]] = {}


def package_of(value: object) -> str:
    return str(getattr(value, "__module__", None) or "").partition(".")[0]


def site_of(value: Any, owner: object = UNKNOWN) -> Site | None:
    """The top of a Python function, with what can be known of its names before it runs."""
    with contextlib.suppress(Exception):
        if inspect.isclass(value):
            value, owner = value.__init__, value
        if isinstance(value, functools.partial):
            value = value.func
        owner = getattr(value, "__self__", owner)
        function = inspect.unwrap(getattr(value, "__func__", value))
        code = function.__code__
        if not paths.is_machinery(code.co_filename):
            local = {} if owner is UNKNOWN else dict.fromkeys(code.co_varnames[:1], owner)
            for name, cell in zip(code.co_freevars, function.__closure__ or ()):
                with contextlib.suppress(ValueError):
                    local[name] = cell.cell_contents
            return Site(code, code.co_firstlineno, local, function.__globals__)
    return None


def body(site: Site) -> list[ast.AST]:
    """The statements of the function, or the module, that a site lies in."""
    if site.code.co_name == "<module>":
        return list(syntax.tree(site.path).body)
    steps = syntax.trail_at(site.path, site.code.co_firstlineno)
    defining = next((step.node for step in steps if getattr(step.node, "name", None) == site.code.co_name), None)
    if defining is None and steps and isinstance(steps[-1].parent, syntax.FUNCTIONS) and site.code.co_name[0] != "<":
        defining = steps[-1].parent  # written on one line
    return list(getattr(defining, "body", [step.node for step in steps[:1]]))


def nodes(site: Site) -> list[ast.AST]:
    """Every node of that body."""
    key = site.path, site.code
    if key not in _nodes:
        _nodes[key] = list(syntax.walk(body(site)))
    return _nodes[key]


def resolve(site: Site, node: ast.AST) -> Any:
    """As `Site.look_up`, and through an import that the function has yet to run."""
    value = site.look_up(node)
    if value is UNKNOWN and isinstance(node, ast.Name):
        return _imported(site, node.id)
    if value is UNKNOWN and isinstance(node, ast.Attribute) and inspect.ismodule(owner := resolve(site, node.value)):
        return vars(owner).get(node.attr, UNKNOWN)
    return value


def _imported(site: Site, name: str) -> Any:
    for node in (node for node in nodes(site) if isinstance(node, (ast.Import, ast.ImportFrom))):
        for alias in (alias for alias in node.names if bound_name(alias) == name):
            with contextlib.suppress(Exception, OutcomeException):  # the test would meet that later
                if isinstance(node, ast.ImportFrom):
                    return getattr(module_of(site, node), alias.name)
                return importlib.import_module(alias.name if alias.asname else name)
    return UNKNOWN


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def module_of(site: Site, node: ast.ImportFrom) -> Any:
    return importlib.import_module("." * node.level + (node.module or ""), site.module.get("__package__"))
