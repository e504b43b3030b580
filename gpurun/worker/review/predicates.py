"""Which expressions and functions give a verdict, as opposed to raising an error."""

import ast
import functools
import re
import sys
from types import CodeType

from ..files import paths
from ..source import check_names, code, functions, syntax
from ..source.sites import Site

_COMPARISONS = re.compile(
    r"all_?close|is_?close|(array_)?equal|array_equiv|equals|isinstance|issubclass|hasattr|callable"
)
_REDUCTIONS = ("all", "any", "item", "bool")
_COMPARES = re.compile(r"close|equal|match|same|compare|verify|correct|agree")
_ASKS = re.compile(r"_*(is|has|have|can|should|supports?)_.*|.*_(available|supported|enabled)")


def is_verdict(node: ast.AST | None, site: Site | None = None) -> bool:
    """With a site, calls of the project's own functions are looked into."""
    if isinstance(node, ast.BoolOp):
        return all(is_verdict(value, site) for value in node.values)
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    if isinstance(node, (ast.GeneratorExp, ast.ListComp)):
        return isinstance(node, ast.GeneratorExp) and is_verdict(node.elt, site)
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Compare)
    if records_its_verdict(node.func, site):
        return False
    name = syntax.called_name(node)
    if name in _REDUCTIONS:
        reduced = node.args[0] if node.args else getattr(node.func, "value", None)
        return is_verdict(reduced.elt if isinstance(reduced, ast.ListComp) else reduced, site)
    callee = site and functions.function_named(site, node.func)
    if site and callee and paths.belongs_to_the_tests(callee.function.__code__.co_filename, site.path):
        return only_judges(callee.function.__code__)
    if _COMPARISONS.fullmatch(name):
        return len(node.args) + isinstance(node.func, ast.Attribute) > 1 and not any(
            k.arg == "out" for k in node.keywords
        )
    return bool(callee and _COMPARES.search(name) and only_judges(callee.function.__code__))


def records_its_verdict(function: ast.expr, site: Site | None) -> bool:
    """As pytest-check's functions do, under any name. They fail the test later, whatever becomes of their value."""
    if check_names.is_fluent(function):
        return True
    value = code.resolve(site, function) if site and "pytest_check" in sys.modules else None
    return code.package_of(value) == "pytest_check" and not syntax.last_name(function).startswith("set_")


@functools.cache
def only_judges(compiled: CodeType) -> bool:
    """Whether a function returns true or false, and has no other way to object."""
    node = functions.definition(compiled)
    if not node or node.decorator_list or check_names.has_checks(node.body):
        return False
    statements = list(syntax.statements(node))
    if any(isinstance(one, (ast.Raise, ast.Global, ast.Nonlocal)) or syntax.is_skip(one) for one in statements):
        return False
    values = [one.value for one in statements if isinstance(one, ast.Return)]
    names = verdict_names(node)
    computed = [one for one in values if is_verdict(one) or getattr(one, "id", None) in names]
    constants = [one.value for one in values if isinstance(one, ast.Constant) and type(one.value) is bool]
    if len(computed) + len(constants) < len(values):
        return False
    # One that only ever says True or False may be reporting on work that it has done.
    return bool(computed) or (len(set(constants)) == 2 and bool(_COMPARES.search(node.name) or "check" in node.name))


def verdict_names(function: syntax.Definition) -> set[str]:
    assignments = (one for one in syntax.statements(function) if isinstance(one, ast.Assign) and is_verdict(one.value))
    return {target.id for one in assignments for target in one.targets if isinstance(target, ast.Name)}


def is_a_question(name: str, compiled: CodeType | None) -> bool:
    """Such as `is_hopper`, whose truth nobody would ask for without calling it."""
    return bool(_ASKS.fullmatch(name) or (compiled and only_judges(compiled)))
