"""Checks that cannot fail although they were meant to, and verdicts that are thrown away."""

import ast
import functools
import inspect
import linecache
import re
from collections.abc import Iterable, Iterator

from ..files import paths
from ..messages.results import Flaw
from ..source import bindings, check_names, code, functions, syntax
from ..source.code import Callee
from ..source.sites import Site
from . import predicates

_ALWAYS_TRUE: dict[type, str] = {
    ast.GeneratorExp: "A generator is always true. Put it inside all().",
    ast.Tuple: "A tuple is always true. Remove the parentheses.",
    ast.List: "A list is true whatever it holds. Put it inside all().",
    ast.ListComp: "A list is true whatever it holds. Put it inside all().",
    ast.Lambda: "A lambda is always true. Call it.",
}
_TEXT = "A text is always true. Put the condition before it, or call pytest.fail()."
_METHODS = ("all", "any", "item")
_MOCK_SLIPS = ("called_once", "called_with", "called_once_with", "not_called")
_EXPECTS_AN_ERROR = re.compile(r"raise|warn|assert|err|expect|ctx|context|suppress|profil", re.IGNORECASE)
_SAYS_SO = re.compile(r"#.*(raise|error|exception|crash|warn|smoke|segfault|throw|fail|trigger|no ?qa)", re.IGNORECASE)
_OPTIONS = re.compile(r"arg|opt|conf|cfg|flag|self")


def in_test(body: functions.Body) -> list[Flaw]:
    """In the test, and in every helper that it calls."""
    if not body.callee:
        return []
    returned = [] if body.wrapped else _returned_verdicts(body.node, body.callee.site)
    return [*returned, *in_function(body.callee)]


def in_function(callee: Callee) -> list[Flaw]:
    found, reached = [], [callee]
    for one in reached:
        flaws, helpers = _examine(one)
        found += flaws
        reached += [helper for helper in helpers if helper not in reached]
    return found


def in_guard(site: Site) -> Iterator[Flaw]:
    """Of a skipif mark, which may be written far from the tests that it is on."""
    steps = syntax.trail(functions.definitions(site.path).tree, site.line)
    if steps and (condition := syntax.declared_condition(steps, site.line)):
        yield from _uncalled_questions(condition, site)


@functools.cache
def _examine(callee: Callee) -> tuple[list[Flaw], list[Callee]]:
    site, node = callee.site, functions.definition(callee.function.__code__)
    if node is None:
        return [], []
    flaws = list(_in_block(node.body, site, may_raise=False))
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call) and syntax.called_name(decorator) in ("skipIf", "skipUnless"):
            flaws += (flaw for condition in decorator.args[:1] for flaw in _uncalled_questions(condition, site))
    helpers = (functions.helper_named(site, call.func) for one in node.body for call in functions.calls_in(one))
    return flaws, list(dict.fromkeys(filter(None, helpers)))


def _flaw(site: Site, node: ast.AST, message: str) -> Flaw:
    line = getattr(node, "lineno", site.line)
    return Flaw(
        "vacuous_check", message, paths.shown(site.path), line, syntax.quote(site.path, line, syntax.span(node)[-1])
    )


def _in_block(block: Iterable[ast.stmt], site: Site, *, may_raise: bool) -> Iterator[Flaw]:
    """Where the code `may_raise` on purpose, to work out a verdict and drop it is the whole point."""
    for node in block:
        if (asserted := _asserted(node)) and (why := _why_always_true(asserted, site)):
            yield _flaw(site, node, f"This check cannot fail. {why}")
        elif isinstance(node, ast.Expr) and (why := _why_idle(node.value, site, may_raise=may_raise)):
            yield _flaw(site, node, why)
        elif isinstance(node, ast.If):
            yield from _uncalled_questions(node.test, site)
        managers = (ast.unparse(item.context_expr) for item in getattr(node, "items", ()))
        expects = bool(getattr(node, "handlers", None)) or any(map(_EXPECTS_AN_ERROR.search, managers))
        is_a_thunk = isinstance(node, syntax.FUNCTIONS) and not check_names.has_checks(node.body)
        for inner in syntax.blocks(node):
            yield from _in_block(inner, site, may_raise=may_raise or expects or is_a_thunk)


def _asserted(node: ast.stmt) -> ast.expr | None:
    call = node.value if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else None
    if call and call.args and syntax.called_name(call) in ("assertTrue", "assert_"):
        return call.args[0]
    return node.test if isinstance(node, ast.Assert) else None


def _why_always_true(node: ast.expr, site: Site) -> str | None:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        constant = next((one for one in node.values[1:] if isinstance(one, ast.Constant) and one.value), None)
        if constant and not isinstance(node.values[0], ast.Constant):
            return f"`or {ast.unparse(constant)}` makes it always true."
        return next(filter(None, (_why_always_true(one, site) for one in node.values)), None)
    if _is_text(node):
        return _TEXT
    if isinstance(node, ast.ListComp) and (node.generators[-1].ifs or not predicates.is_verdict(node.elt)):
        return None  # it may be meant to show that there is any
    if isinstance(node, (ast.Tuple, ast.List)):
        kinds = set(map(type, node.elts))
        return None if kinds <= {ast.Constant} or ast.Starred in kinds else _ALWAYS_TRUE[type(node)]
    if isinstance(node, ast.Call):
        if syntax.called_name(node) in _MOCK_SLIPS:
            return (
                f"A mock's `{syntax.called_name(node)}` is only another mock. Use `assert_{syntax.called_name(node)}`."
            )
        of_numpy = re.fullmatch(r"(np|numpy)\.(all|any)", ast.unparse(node.func))
        on_a_generator = of_numpy and node.args and isinstance(node.args[0], ast.GeneratorExp)
        return "NumPy does not look into a generator. Use the built-in function." if on_a_generator else None
    if _is_uncalled(node, site):
        return f"`{syntax.last_name(node)}` is a function, which is always true. Call it."
    return _ALWAYS_TRUE.get(type(node))


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        return _is_text(node.left)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        return _is_text(node.func.value)
    if isinstance(node, ast.JoinedStr):
        return any(map(_is_text, node.values))
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(node.value)


def _is_uncalled(node: ast.expr, site: Site) -> bool:
    """`assert library.kernel` may only mean that it exists, so a library's function counts if it is a question."""
    if isinstance(node, ast.Attribute) and node.attr in _METHODS:
        may_be_a_field = node.attr == "item" and isinstance(node.value, (ast.Name, ast.Attribute, ast.Subscript))
        return not may_be_a_field and not _OPTIONS.search(syntax.last_name(node.value))
    return _is_uncalled_question(node, site) or functions.helper_named(site, node) is not None


def _is_uncalled_question(node: ast.expr, site: Site) -> bool:
    value = code.resolve(site, node) if isinstance(node, (ast.Name, ast.Attribute)) else None
    if not (inspect.isfunction(value) or inspect.isbuiltin(value) or isinstance(value, functools._lru_cache_wrapper)):
        return False
    compiled = getattr(code.unwrapped(value), "__code__", None)
    return predicates.is_a_question(name := syntax.last_name(node), compiled) and not _may_be_missing(name, site.path)


def _may_be_missing(name: str, path: str) -> bool:
    """A name that is also set to None stands for an optional function, so its truth does tell something."""
    values = (getattr(one, "value", None) for one in bindings.within(functions.definitions(path).tree).get(name, ()))
    return any(isinstance(one, ast.Constant) or _has_a_default(one) for one in values)


def _has_a_default(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and syntax.called_name(node) == "getattr" and len(node.args) == 3


def _uncalled_questions(condition: ast.expr, site: Site) -> Iterator[Flaw]:
    if isinstance(condition, (ast.BoolOp, ast.UnaryOp)):
        for part in ast.iter_child_nodes(condition):
            yield from _uncalled_questions(part, site) if isinstance(part, ast.expr) else ()
    elif _is_uncalled_question(condition, site):
        name = ast.unparse(condition)
        yield _flaw(site, condition, f"`{name}` is a function, so it is true on every machine. Write `{name}()`.")


def _why_idle(node: ast.expr, site: Site, *, may_raise: bool) -> str | None:
    if isinstance(node, ast.Attribute) and node.attr.startswith("assert") and not may_raise:
        return f"`{node.attr}` is never called, so it checks nothing. Add the parentheses."
    has_no_function = isinstance(node, ast.Call) and len(node.args) == 1 and {k.arg for k in node.keywords} <= {"match"}
    if has_no_function and re.match(r"(pytest\.raises|pytest\.warns|self\.assertRaises)\(", ast.unparse(node)):
        return "Outside a `with` statement, this checks nothing."
    verdict = node.elts[0] if isinstance(node, ast.Tuple) and node.elts else node
    if may_raise or not predicates.is_verdict(verdict, site):
        return None
    if any(_SAYS_SO.search(linecache.getline(site.path, line)) for line in range(node.lineno - 2, node.lineno + 1)):
        return None
    return "Its result is thrown away, so it cannot fail the test. Put `assert` before it."


def _returned_verdicts(test: syntax.Definition, site: Site) -> list[Flaw]:
    statements = list(syntax.statements(test))
    asserted = {getattr(one.test, "id", None) for one in statements if isinstance(one, ast.Assert)}
    names = predicates.verdict_names(test) - asserted

    def is_verdict(value: ast.expr | None) -> bool:
        says_no = isinstance(value, ast.Constant) and value.value is False
        return says_no or getattr(value, "id", None) in names or predicates.is_verdict(value, site)

    message = "pytest ignores what a test returns, so this cannot fail it. Assert it."
    return [_flaw(site, one, message) for one in statements if isinstance(one, ast.Return) and is_verdict(one.value)]
