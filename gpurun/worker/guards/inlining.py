"""Words a shared decorator's condition as one use of it has it, since `cond_fn()` tells a reader nothing."""

import ast
import copy
from types import FunctionType
from typing import Any

from ..source import code, syntax
from ..source.code import Callee
from ..source.sites import Site
from .decorators import Use


def condition(test: ast.expr, site: Site, use: Use) -> tuple[str, dict[str, Any]]:
    """With the values that it read. `test` is the decorator's own, at `site`."""
    inliner = _Inliner(site, use)
    inlined = inliner.visit(copy.deepcopy(test))
    names = {node.id for node in ast.walk(inlined) if isinstance(node, ast.Name)}
    own = {text: value for text, value in site.values(test).items() if text not in inliner.replaced or text in names}
    return ast.unparse(inlined), own | inliner.values


class _Inliner(ast.NodeTransformer):
    def __init__(self, site: Site, use: Use) -> None:
        self._site, self._use = site, use
        self.values: dict[str, Any] = {}
        self.replaced: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        given = self._use.arguments.get(node.id)
        if given is None or type(self._site.local.get(node.id)) is not bool:
            return node
        self.replaced.add(node.id)
        self.values |= self._use.site.values(given)
        return given

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = self._site.look_up(node.func)
        is_handed_over = getattr(node.func, "id", None) in self._site.local or ast.unparse(node.func).startswith(
            "self."
        )
        if type(function) is not FunctionType or not is_handed_over:
            return self.generic_visit(node)
        inside = Callee(function).site
        if "<" in function.__qualname__ and not function.__code__.co_argcount and (answer := _answer(inside)):
            self.values |= inside.values(answer)
            return answer
        for name in function.__code__.co_freevars:
            self.values |= inside.values(ast.Name(name, ast.Load()))
        return (
            ast.Call(ast.Name(function.__name__), node.args, node.keywords)
            if function.__name__.isidentifier()
            else node
        )


def _answer(function: Site) -> ast.expr | None:
    """A lambda's body, or the one expression that a function works out and returns, where it needs no local name."""
    body = code.body(function)
    returned = [node.value for node in syntax.walk(body) if isinstance(node, ast.Return)]
    answers = (
        body
        if function.code.co_name == "<lambda>"
        else [one for one in returned if getattr(one, "value", 1) is not False]
    )
    if len(answers) != 1 or not isinstance(answer := answers[0], ast.expr) or isinstance(answer, ast.Constant):
        return None
    return None if any(getattr(node, "id", None) in function.code.co_varnames for node in ast.walk(answer)) else answer
