"""Code objects: compiling one function of a file again, and looking into one that is compiled."""

from __future__ import annotations

import ast
import copy
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import TypeVar

from . import syntax

Scope = TypeVar("Scope", ast.Module, ast.ClassDef)


def only_around(tree: ast.Module, line: int) -> ast.Module:
    """A copy with only what holds the line. Imports stay, since a call on an imported name compiles differently."""
    narrow = _only_around(tree, line)
    narrow.body[:0] = _imports(tree)
    return narrow


@functools.lru_cache(maxsize=16)
def _imports(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in syntax.statements(tree) if isinstance(node, (ast.Import, ast.ImportFrom))]


def _only_around(scope: Scope, line: int) -> Scope:
    narrow = copy.copy(scope)
    narrow.body = []
    for node in (node for node in scope.body if line in syntax.span(node)):
        if isinstance(node, ast.ClassDef) and any(line in syntax.span(member) for member in node.body):
            narrow.body.append(_only_around(node, line))
        else:
            narrow.body.append(copy.deepcopy(node))
    return narrow


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def signature(code: CodeType) -> object:
    """More than the place, since hypothesis gives its wrappers that of the test."""
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_argcount


def following_instructions(frame: FrameType) -> list[dis.Instruction]:
    """They show what becomes of the value of the call that the frame is in."""
    return [one for one in dis.get_instructions(frame.f_code) if one.offset > frame.f_lasti]
