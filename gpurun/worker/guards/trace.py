"""Traces a skip back to its guard: the line, the condition and the values that it read."""

import ast
import functools
import os
import unittest

import pytest

from ..files import paths
from ..messages.evidence import Form, GuardTrace
from ..messages.results import bounded
from ..source import sites, syntax
from ..source.sites import Site
from . import declared, decorators, earlier_lines, inlining, liftable, switches
from .decorators import Use


def trace(message: str, error: BaseException | None, item: pytest.Item | None) -> GuardTrace:
    message = bounded(message, 2000)
    try:
        guard, stack = _trace(message, original(error), item)
        switches.add_to(guard, stack, item)
        return guard
    except Exception as trouble:  # in odd source or odd values, which must not cost the case its result
        return _at_test(GuardTrace(message, unliftable=f"it could not be traced ({trouble!r})"), item)


def _trace(message: str, error: BaseException | None, item: pytest.Item | None) -> tuple[GuardTrace, list[Site]]:
    """With each place that had a part in it."""
    stack = sites.raised_at(error) if error else []
    carrier = item and declared.decorated(item)
    if error and stack:
        if raiser(error) == "skip_wrapper" and (made := declared.stack_of(carrier)):
            return _declared(made[0], made, message, "decorator"), stack + made
        use = decorators.of_wrapper(stack, item)
        guard = _from_stack(message, error, list(stack), item, use)
        return guard, [*stack, *([use.site] if use else []), *declared.stack_of(carrier)]
    form: Form
    if item and (firing := declared.firing_mark(item)):
        form, site, stack = "mark", firing.site, firing.stack
    elif carrier:
        form = "class" if isinstance(carrier, type) else "decorator"
        site, stack = declared.site_of(carrier), declared.stack_of(carrier)
    else:
        return _at_test(GuardTrace(message, unliftable="a plugin skipped it, with no guard in the suite"), item), []
    return _declared(site, stack, message, form) if site else _at_test(GuardTrace(message, form), item), stack


def of_mark(firing: declared.FiringMark, item: pytest.Item) -> GuardTrace:
    message = bounded(firing.reason, 2000)
    if firing.site:
        return _declared(firing.site, firing.stack, message, "mark")
    return _at_test(GuardTrace(message, "mark"), item)


def _declared(site: Site, stack: list[Site], message: str, form: Form) -> GuardTrace:
    return at(site, message, form, decorators.of_declaration(stack))


def original(error: BaseException | None) -> BaseException | None:
    """pytest raises a skip of its own while it handles unittest's."""
    if error and not any(map(sites.is_the_suites, reversed(sites.steps_of(error)))):
        handled = error.__context__ or declared.unittest_skips.get(getattr(error, "msg", ""))
        return handled if isinstance(handled, unittest.SkipTest) else error
    return error


def raiser(error: BaseException) -> str:
    """The function that raised it. Older pytests call skip() from importorskip()."""
    names = [step.tb_frame.f_code.co_name for step in sites.steps_of(error)[-2:]]
    return "importorskip" if "importorskip" in names else names[-1] if names else ""


def _from_stack(
    message: str, error: BaseException, stack: list[Site], item: pytest.Item | None, use: Use | None
) -> GuardTrace:
    # A helper that only ever skips is no guard: the `if` that calls it is.
    while len(stack) > 1 and _only_skips(stack[-1]) and _is_guarded_call(stack[-2]):
        stack.pop()
    site = stack[-1]
    guard = at(site, message, "import" if raiser(error) == "importorskip" else "statement", use)
    own = [one for one in stack[:-1] if item and one.path == str(item.path)]
    guard.via = None if use else str(own[-1]) if own else _bare_decorator(stack, item)
    guard.unliftable = liftable.objection(guard.form, stack, item)
    return guard


def _bare_decorator(stack: list[Site], item: pytest.Item | None) -> str | None:
    found = decorators.around(stack, item)
    return str(found[0].site) if found else None


def _only_skips(site: Site) -> bool:
    steps = site.steps
    plain = len(steps) == 1 and isinstance(steps[0].parent, syntax.FUNCTIONS) and not steps[0].later
    return plain and syntax.condition(steps) is None and "importorskip" not in ast.unparse(steps[0].node)


def _is_guarded_call(site: Site) -> bool:
    steps = site.steps
    return bool(steps) and isinstance(steps[0].node, ast.Expr) and isinstance(steps[0].parent, ast.If)


def at(site: Site, message: str, form: Form, use: Use | None = None) -> GuardTrace:
    test, condition, source = _reading(site.path, site.line, form)
    path = os.path.join(paths.ROOT, site.path)
    if use is None:
        values = site.values(test) if test else {}
        return GuardTrace(message, form, path, paths.shown(path), site.line, condition, values, source)
    condition, values = inlining.condition(test, site, use) if test else (condition, {})
    file, lines = use.site.path, syntax.span(use.node)
    source = syntax.quote(file, lines[0], lines[-1])
    return GuardTrace(
        message, form, path, paths.shown(file), lines[0], condition, values, source, shared_line=site.line
    )


@functools.cache
def _reading(path: str, line: int, form: Form) -> tuple[ast.expr | None, str | None, str | None]:
    """A guard's test, as a tree and as text, and its source."""
    steps = syntax.trail_at(path, line)
    if not steps:
        return None, None, None
    test = syntax.declared_condition(steps, line) if form in ("mark", "decorator", "class") else None
    if form == "import":
        calls = (node for node in ast.walk(steps[0].node) if isinstance(node, ast.Call))
        test = next((call for call in calls if syntax.called_name(call) == "importorskip"), None)
    test = test or syntax.condition(syntax.around_the_choice(steps))
    if isinstance(test, ast.Constant) and isinstance(test.value, str):  # skipif("sys.platform == ...")
        return None, test.value, syntax.excerpt(path, line, line)
    if test:
        return (
            test,
            ast.unparse(test),
            syntax.excerpt(path, min(test.lineno, line), line, earlier_lines.lines(path, line, test)),
        )
    if handler := syntax.handler(steps):
        caught = f"except {ast.unparse(handler.type)}" if handler.type else "except"
        return None, caught, syntax.excerpt(path, handler.lineno, line)
    return None, None, syntax.excerpt(path, line, line)


def _at_test(guard: GuardTrace, item: pytest.Item | None) -> GuardTrace:
    if item:
        guard.path, guard.file = str(item.path), paths.shown(str(item.path))
        guard.line = None if item.location[1] is None else item.location[1] + 1
    return guard
