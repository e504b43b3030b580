"""Puts a guard's own condition into a matrix's words: `major >= 9` is `gpu.sm >= 90`, whichever GPUs were tried."""

import ast
import contextlib
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gpurun.init import vendor_terms
from gpurun.init.terms import Term
from gpurun.matrix import expression

_Said = str | bool | None  # an expression, or a constant, or None for what a matrix cannot say
# Each comparison's sign, with its opposite, and with the one for swapped sides.
_SIGNS = {
    ast.Lt: ("<", ">=", ">"),
    ast.LtE: ("<=", ">", ">="),
    ast.Gt: (">", "<=", "<"),
    ast.GtE: (">=", "<", "<="),
    ast.Eq: ("==", "!=", "=="),
    ast.NotEq: ("!=", "==", "!="),
    ast.In: ("in", "not in", None),
    ast.NotIn: ("not in", "in", None),
    ast.Is: ("==", "!=", "=="),
    ast.IsNot: ("!=", "==", "!="),
}
_SWAPPED = {sign: swapped for sign, _, swapped in _SIGNS.values()}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: lambda base, power: float(base) ** power,
    ast.LShift: lambda number, bits: number * 2.0**bits,
}
# What a function, an attribute or a name tells of the device, by how it ends.
_FIGURES = {
    "capability": r"capability|(^|_)(sm|cc|arch)(_version)?",
    "major": r"(^|(device|gpu|sm|cc|arch|capability)_)major",
    "minor": r"(^|(device|gpu|sm|cc|arch|capability)_)minor",
    "count": r"(device|gpu)_?count|devicegetcount(_v2)?|n(um)?_?(gpus|devices)",
    "bytes": r"total_memory|totalglobalmem",
}
_ANY_GPU, _NO_GPU = "gpu.count > 0", "gpu.count == 0"


@dataclass(frozen=True)
class Reading:
    """Every package is taken to be installed, since one host's lack of it is no rule."""

    when: str | None  # None unless a matrix can say all of it
    machines: str | None  # the part that is about the GPU
    lacks: str | None  # a package for want of which it may skip too


def read(guard: Term, parameters: Collection[str], values: Mapping[str, Any]) -> Reading:
    """`values` are those that the guard was seen to read."""
    whole, part = _ConditionReader(parameters, values), _ConditionReader((), values)
    said, machines = whole.condition(guard, True), part.condition(guard, True)
    return Reading(
        said if isinstance(said, str) and not whole.left_out else None,
        machines if isinstance(machines, str) else None,
        whole.lacks,
    )


class _ConditionReader:
    def __init__(self, parameters: Collection[str], values: Mapping[str, Any]) -> None:
        self._parameters, self._values = parameters, values
        self.left_out = False
        self.lacks: str | None = None

    def condition(self, term: Term, truth: bool) -> _Said:
        """What holds when the term has that truth."""
        if of_the_vendor := vendor_terms.said(term, truth):
            return of_the_vendor
        match term.node:
            case ast.Constant(value=value):
                return bool(value) == truth
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.condition(term.part(operand), not truth)
            case ast.BoolOp(op=op, values=parts):
                said = [self.condition(term.part(part), truth) for part in parts]
                return _joined(said, "and" if isinstance(op, ast.And) == truth else "or")
            case ast.IfExp():
                return self.condition(term.part(_without_choice(term.node)), truth)
            case ast.Compare(left=left, ops=[op, *ops], comparators=[right, *others]) if ops:
                pair: list[ast.expr] = [ast.Compare(left, [op], [right]), ast.Compare(right, ops, others)]
                return self.condition(term.part(ast.BoolOp(ast.And(), pair)), truth)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                sign, opposite, _ = _SIGNS[type(op)]
                if found := self._comparison(term.part(left), sign if truth else opposite, term.part(right)):
                    return found
                if isinstance(op, (ast.Is, ast.IsNot)) and _package(term.part(left).origin):
                    return self.condition(term.part(left), truth == isinstance(op, ast.IsNot))
            case ast.Call(func=ast.Name(id="bool"), args=[inner]):
                return self.condition(term.part(inner), truth)
            case ast.Call() if ast.unparse(term.node).endswith("cuda.is_available()"):
                return _ANY_GPU if truth else _NO_GPU
            case ast.Call() if package := _package(term):
                if not (skips_with_it := truth != (_name(term.node) == "importorskip")):
                    self.lacks = self.lacks or package
                return skips_with_it
        if meaning := term.meaning:
            return self.condition(meaning, truth)
        if own := self._of_parameters(term):
            return own if truth else f"not {own}"
        self.left_out = True
        return None

    def _comparison(self, left: Term, sign: str, right: Term) -> str | None:
        # In `major < min_major`, the side that was seen to be a query is the device's.
        sides = [(left, sign, right), (right, _SWAPPED[sign], left)]
        for subject, its_sign, bound in sorted(sides, key=lambda side: isinstance(side[0].origin.node, ast.Name)):
            if its_sign and not self._of_parameters(subject) and (figure := _figure(subject)):
                with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                    return _about_the_gpu(*figure, its_sign, self._bound(bound))
        if self._of_parameters(left) or self._of_parameters(right):
            with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                return f" {sign} ".join(self._of_parameters(one) or repr(_literal(one)) for one in (left, right))
        return None

    def _of_parameters(self, term: Term) -> str | None:
        """Its text, if it reads nothing else."""
        term = term.origin
        names = (node for node in ast.walk(term.node) if isinstance(node, ast.Name))
        if not isinstance(term.node, ast.expr) or any(ast.unparse(term.part(n).origin.node) != n.id for n in names):
            return None
        with contextlib.suppress(ValueError):
            reads = expression.parse(text := ast.unparse(term.node)).reads
            if reads.names and not reads.built_ins and all(name in self._parameters for name in reads.names):
                return f"({text})" if isinstance(term.node, (ast.BoolOp, ast.Compare, ast.IfExp)) else text
        return None

    def _bound(self, term: Term) -> Any:
        """A helper or an installed package may have been given it, and then only the guard's values show it."""
        if isinstance(term.origin.node, (ast.Name, ast.Attribute)):
            return self._values.get(ast.unparse(term.node))
        if isinstance(term.node, ast.Tuple):
            return [self._bound(term.part(part)) for part in term.node.elts]
        return _literal(term)


def _literal(term: Term) -> Any:
    """Raises ValueError for anything else."""
    match (term := term.origin).node:
        case ast.Constant(value=value):
            return value
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            return [_literal(term.part(part)) for part in parts]
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](_literal(term.part(left)), _literal(term.part(right)))
    raise ValueError("it is no constant")


def _without_choice(choice: ast.IfExp) -> ast.expr:
    sides = [(choice.test, choice.body), (ast.UnaryOp(ast.Not(), choice.test), choice.orelse)]
    for (test, value), (opposite, other) in (sides, sides[::-1]):
        if isinstance(value, ast.Constant):
            return ast.BoolOp(ast.Or(), [test, other]) if value.value else ast.BoolOp(ast.And(), [opposite, other])
    return ast.BoolOp(ast.Or(), [ast.BoolOp(ast.And(), list(side)) for side in sides])


def _joined(parts: list[_Said], word: str) -> _Said:
    if (settles := word == "or") in parts:
        return settles
    texts = list(dict.fromkeys(part for part in parts if isinstance(part, str)))
    # Without a GPU, each figure is 0. So `gpu.sm < 90` needs no `or gpu.count == 0`.
    implied, implying = (_NO_GPU, r"gpu\.\w+ < [^ ]+") if settles else (_ANY_GPU, r"gpu\.\w+ >= [^ ]+")
    if any(re.fullmatch(implying, text) for text in texts):
        texts = [text for text in texts if text != implied]
    if not texts:
        return None if None in parts else not settles
    other = " and " if settles else " or "
    return f" {word} ".join(f"({text})" if texts[1:] and other in text else text for text in texts)


def _name(node: ast.AST) -> str:
    named = getattr(node, "func", node)
    return getattr(named, "attr", None) or getattr(named, "id", "")


def _package(term: Term) -> str | None:
    """The one that a call looks for."""
    if isinstance(call := term.node, ast.Call) and _name(call) in ("find_spec", "importorskip") and call.args:
        return str(getattr(term.part(call.args[0]).origin.node, "value", "a package"))
    return None


def _figure(term: Term) -> tuple[str, float] | None:
    """Which of the device's figures it is, and by how much that was multiplied."""
    match term.node:
        case ast.Subscript(value=whole, slice=index) if _figure(term.part(whole)) == ("capability", 1):
            return {"0": ("major", 1), "1": ("minor", 1), ":2": ("capability", 1)}.get(ast.unparse(index))
        case ast.Call(func=ast.Name(id="int" | "tuple"), args=[inner]):
            return _figure(term.part(inner))
        case ast.Tuple(elts=[first, second]) | ast.BinOp(left=first, op=ast.Add(), right=second):
            kinds = [(_figure(term.part(one)) or [None])[0] for one in (first, second)]
            return ("capability", 1) if kinds == ["major", "minor"] else None
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as op, right=right):
            for one, factor in [(left, right), (right, left)][: 1 + isinstance(op, ast.Mult)]:
                with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                    if figure := _figure(term.part(one)):
                        return figure[0], _ARITHMETIC[type(op)](figure[1], _literal(term.part(factor)))
        case ast.IfExp(body=first, orelse=second):  # the other side is for a host without a GPU
            return _figure(term.part(first)) or _figure(term.part(second))
        case ast.Attribute(value=owner) if "version" in ast.unparse(term.part(owner).origin.node).lower():
            return None
    meaning = term.meaning
    if meaning and (figure := _figure(meaning)):
        return figure
    if meaning and isinstance(meaning.origin.node, (ast.Subscript, ast.Constant)):
        return None  # as for `major, minor = cuda_version()`
    name = _name(term.node).lower()
    return next(((kind, 1) for kind, pattern in _FIGURES.items() if re.search(f"({pattern})$", name)), None)


def _about_the_gpu(figure: str, factor: float, sign: str, bound: Any) -> str:
    """Raises TypeError or ValueError if the bound is not of that figure."""

    def compared(subject: str, convert: Callable[[Any], object]) -> str:
        return f"{subject} {sign} {list(map(convert, bound)) if sign.endswith('in') else convert(bound)}"

    if figure == "bytes":
        return compared("gpu.memory_gb", lambda size: round(size / factor / 1e9, 2))
    if factor != 1:
        raise ValueError("only memory comes in several units")
    if figure == "capability":
        try:
            return compared("gpu.sm", _as_sm)
        except ValueError:  # some call the major number alone the capability
            figure = "major"
    if figure == "major" and sign in ("<", ">="):
        return f"gpu.sm {sign} {10 * operator.index(bound)}"
    if figure == "major" and sign in ("<=", ">"):
        return f"gpu.sm {'<' if sign == '<=' else '>='} {10 * (operator.index(bound) + 1)}"
    return compared({"major": "gpu.sm // 10", "minor": "gpu.sm % 10"}.get(figure, "gpu.count"), operator.index)


def _as_sm(capability: Any) -> int:
    """From `(9, 0)`, `9.0`, `90` or `900`."""
    match capability:
        case [int(major), *minor]:
            return 10 * major + int(sum(minor))
        case float():
            return round(10 * capability)
        case int() if capability >= 30:
            return capability if capability < 300 else capability // 10
    raise ValueError("it is no compute capability")
