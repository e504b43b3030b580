"""Why a guard answered as it did: for the profile's sake, or for something that leaked in from this host."""

import ast
import functools
from collections.abc import Sequence
from types import CodeType

from ..source import code, influences, syntax, tracing
from ..source.influences import NONE, Influence, Influences
from ..source.sites import Site

_DEPTH = 8


def of_skip(stack: Sequence[Site], declared: ast.expr | None = None) -> Influences:
    """For a guard that fired. `declared` is a mark's condition."""
    found = _explain(stack[-1], syntax.as_code(declared), True) if declared else NONE
    found = found.union(*(_explain(stack[-1], test, True) for test in _choices(stack[-1].path, stack[-1].line)))
    for site in stack:
        steps = site.steps
        if handler := syntax.handler(steps):
            found |= _of_handler(site, handler)
        for test in dict.fromkeys(filter(None, (syntax.condition(steps[n:]) for n in range(len(steps))))):
            found |= _explain(site, test, True)
        if site is not stack[-1] and steps and isinstance(steps[0].node, ast.Expr):  # as in need(HAS_CUDNN)
            found = found.union(*(tracing.of(site, one) for one in getattr(steps[0].node.value, "args", [])))
    return found


def of_pass(site: Site, declared: ast.expr | None = None) -> Influences:
    """For a guard that let the case through. Only a question about the device that went unanswered matters there."""
    if declared:
        return influences.of_kind(_explain(site, syntax.as_code(declared), False), "unsimulated")
    test = syntax.condition(syntax.around_the_choice(site.steps))
    return influences.of_kind(tracing.of(site, test), "unsimulated") if test else NONE


@functools.cache
def _choices(path: str, line: int) -> list[ast.expr]:
    """What must hold for a conditional expression on this line to take its side that skips."""

    def skips(side: ast.expr) -> bool:
        return line in syntax.span(side) and bool(syntax.SKIP_WORDS.search(ast.unparse(side)))

    statements = [step.node for step in syntax.trail_at(path, line)[:1]]
    roots = [root for node in statements for root in getattr(node, "decorator_list", None) or [node]]
    choices = (node for node in syntax.walk(roots) if isinstance(node, ast.IfExp))
    return [
        one.test if skips(one.body) else syntax.negated(one.test)
        for one in choices
        if skips(one.body) != skips(one.orelse)
    ]


def _of_handler(site: Site, handler: ast.ExceptHandler) -> Influences:
    [attempt] = (step.parent for step in site.steps if step.node is handler)
    imports = influences.of_kind(tracing.of(site, attempt), "package", "version")
    return (
        imports
        if imports and tracing.catches_only_imports(handler)
        else Influences([Influence("host", "follows an error on this host")])
    )


def _explain(site: Site, test: ast.expr, truth: bool, depth: int = 0) -> Influences:
    """In `too_old or not has_cudnn`, the host is beside the point whenever the GPU is too old."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _explain(site, test.operand, not truth, depth)
    whole = tracing.of(site, test)
    if not whole or depth > _DEPTH:
        return whole
    if isinstance(test, ast.BoolOp):
        if isinstance(test.op, ast.Or) != truth:  # it took all of the parts
            return NONE.union(*(_explain(site, part, truth, depth + 1) for part in test.values))
        lightest = _lightest(site, test.values, truth, depth)
        return whole if lightest is None else lightest
    is_mixed = influences.DEVICE in whole and influences.of_kind(whole, "variable", "option")
    if (is_mixed or influences.doubt(whole)) and (definition := _definition(site, test)):
        return _explain(*definition, truth, depth + 1)
    return whole


def _lightest(site: Site, parts: list[ast.expr], truth: bool, depth: int) -> Influences | None:
    """Of the parts that are each enough."""
    best = None
    for part in sorted(parts, key=lambda part: influences.weight(tracing.of(site, part))):
        if (best is None or influences.doubt(best)) and _comes_out(site, part, truth):
            found = _explain(site, part, truth, depth + 1)
            best = found if best is None else min(best, found, key=influences.weight)
    return best


def _definition(site: Site, test: ast.expr) -> tuple[Site, ast.expr] | None:
    """What a flag was set to, or what a predicate without arguments returns, where that is one expression."""
    if isinstance(test, ast.Call) and not test.args and not test.keywords:
        inner = code.callees(code.resolve(site, test.func))[-1:]
        for callee_site in (one.site for one in inner if not one.function.__code__.co_argcount):
            statements = [node for node in code.body(callee_site) if not syntax.is_constant_alone(node)]
            if len(statements) == 1 and isinstance(statements[0], ast.Return) and statements[0].value:
                return callee_site, statements[0].value
    return tracing.sole_assignment(site, test)


def _comes_out(site: Site, test: ast.expr, truth: bool) -> bool:
    """Runs a part of the suite's own condition once more."""
    try:
        return bool(eval(_compiled(test, site.path), {**site.module, **site.local})) == truth
    except BaseException:
        return False


@functools.cache
def _compiled(test: ast.expr, path: str) -> CodeType:
    return compile(ast.Expression(test), path, "eval")
