"""Evaluates checked expressions with simpleeval, over plain data and at a bounded cost."""

import ast
import fnmatch
import operator
from collections.abc import Callable, Mapping
from typing import Any

import simpleeval

from gpurun.base import limits
from gpurun.base.words import spelled
from gpurun.matrix.expression import CONSTANTS, Expression


class LacksName(Exception):
    """The expression reached a name or attribute that this case does not have."""


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and abs(base) > 1 and exponent * base.bit_length() > limits.NUMBER_BITS:
        raise OverflowError("the number is too large")
    return base**exponent


def _shift(number: Any, bits: Any) -> Any:
    return number * _power(2, bits)


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("% does not format text here")
    return left % right


def _size(value: object) -> int:
    if isinstance(value, (list, tuple)):
        return 1 + sum(map(_size, value))
    return len(value) if isinstance(value, str) else 1


def _product(left: Any, right: Any) -> Any:
    """Counts nested items too, which simpleeval's own bound does not."""
    for sequence, times in ((left, right), (right, left)):
        repeats = isinstance(sequence, (str, list)) and isinstance(times, int)
        if repeats and _size(sequence) * times > simpleeval.MAX_STRING_LENGTH:
            raise OverflowError("the result is too long")
    return left * right


def _key(container: Any, key: Any) -> Any:
    """The tests' dictionaries come through JSON, which turns their keys into text."""
    textual = isinstance(container, dict) and (isinstance(key, list) or key not in container)
    return spelled(key) if textual else key


def _contains(item: Any, container: Any) -> bool:
    return _key(container, item) in container


_OPERATORS = simpleeval.DEFAULT_OPERATORS | {
    ast.Pow: _power,
    ast.LShift: _shift,
    ast.Mod: _remainder,
    ast.Mult: _product,
    ast.In: _contains,
    ast.NotIn: lambda item, container: not _contains(item, container),
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., object]] = {"len": len, "min": min, "max": max, "abs": abs, "int": int, "str": str}


class Evaluator:
    """`lookup` gives the value of a name, or raises LacksName. Objects are dictionaries."""

    def __init__(self, lookup: Callable[[str], object], functions: Mapping[str, Callable[..., object]]) -> None:
        self._lookup = lookup
        functions = {**_FUNCTIONS, "matches": lambda text, glob: fnmatch.fnmatchcase(str(text), glob), **functions}
        self._engine = simpleeval.EvalWithCompoundTypes(_OPERATORS, functions)
        self._engine.nodes |= {
            ast.Name: self._name,
            ast.Attribute: self._attribute,
            ast.Subscript: self._subscript,
            # Lists throughout: a parameter's tuple arrives as one, and hashing would bypass Architecture.
            ast.Tuple: self._engine.nodes[ast.List],
            ast.Set: self._engine.nodes[ast.List],
        }

    def __call__(self, expression: Expression) -> object:
        return self._engine.eval(expression.text, expression.tree)

    def _name(self, node: ast.Name) -> object:
        return CONSTANTS[node.id] if node.id in CONSTANTS else self._lookup(node.id)

    def _subscript(self, node: ast.Subscript) -> object:
        container = self._engine.eval("", node.value)
        return container[_key(container, self._engine.eval("", node.slice))]

    def _attribute(self, node: ast.Attribute) -> object:
        match node.value:
            case ast.Name(id="test" | "gpu" | "module" as owner):
                return self._lookup(f"{owner}.{node.attr}")
        subject = self._engine.eval("", node.value)
        if not isinstance(subject, dict) or node.attr not in subject:
            raise LacksName(ast.unparse(node))
        return subject[node.attr]
