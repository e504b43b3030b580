"""Whether a test would still check anything with its guard gone. If not, its pass would be an artefact."""

import ast
import functools
import re
from collections.abc import Iterable

import pytest

from ..messages.evidence import NO_CHALLENGE, Form
from ..patches.bytecode import place
from ..source import syntax
from ..source.check_names import does_work, has_checks
from ..source.functions import written_function
from ..source.sites import Site


def objection(form: Form, stack: list[Site], item: pytest.Item | None) -> str | None:
    if form == "import":
        return "it needs a package that is not installed"
    if item is None and any(_opts_out(site.path) for site in stack):
        return NO_CHALLENGE
    written = written_function(item)
    body = written and place(written.function.__code__)
    # By place, since the body may have run as a copy. The last, since hypothesis's wrapper claims that place too.
    in_body = [position for position, site in enumerate(stack) if place(site.code) == body]
    own = stack[in_body[-1] :] if in_body else stack
    return _objection(tuple((site.path, site.line) for site in own), bool(in_body))


def _opts_out(path: str) -> bool:
    """Whether a file's `pytestmark` says no_challenge. Importing it to find out would run what its guard skips."""
    assignments = (node for node in syntax.tree(path).body if hasattr(node, "value"))
    return any(re.match(r"pytestmark\b.*\bno_challenge\b", ast.unparse(node)) for node in assignments)


@functools.cache
def _objection(places: tuple[tuple[str, int], ...], in_body: bool) -> str | None:
    *callers, steps = trails = [syntax.trail_at(*one) for one in places]
    if any(map(syntax.handler, trails)):
        return "it is raised while an exception is handled"
    if not steps or not isinstance(steps[0].node, (ast.Expr, ast.Raise, ast.Return)):
        return "it is not a statement of its own"
    own = syntax.rest(steps)
    following = own + [node for trail in callers if trail for node in _after_call(trail)]
    if in_body and not any(map(does_work, following)):
        return "nothing is left for the test to do"
    untaken = [node for trail in trails for node in _other_branches(trail)]
    if has_checks(untaken) and not has_checks(following) and in_body:
        return "the checks are all in the other branch"
    is_test = in_body and not callers
    if not is_test and _gives_value(_other_branches(steps)) and not _gives_value(own):
        return "its function gives a value only in the other branch"
    return None


def _after_call(trail: list[syntax.Step]) -> list[ast.AST]:
    """What a caller does with and after the call that skipped."""
    statement = trail[0].node
    calls = sum(isinstance(node, ast.Call) for node in ast.walk(statement))
    only_calls = isinstance(statement, (ast.Expr, ast.Assign, ast.Return)) and calls <= 1
    using: list[ast.AST] = [] if only_calls else [statement]
    return using if isinstance(statement, ast.Return) else using + syntax.rest(trail)


def _other_branches(steps: list[syntax.Step]) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for step in steps:
        if isinstance(step.parent, ast.If):
            nodes += step.parent.orelse if step.block is step.parent.body else step.parent.body
        for earlier in step.earlier:
            if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], ast.Return):
                nodes += earlier.body
    return nodes


def _gives_value(nodes: Iterable[ast.AST]) -> bool:
    return any(isinstance(node, (ast.Return, ast.Yield)) and node.value for node in syntax.walk(nodes))
