"""Expressions: a side-effect-free subset of Python, checked when the matrix is read."""

import ast
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import InvalidVersion, Version

from gpurun.base import limits
from gpurun.base.errors import suggest
from gpurun.base.words import shortened
from gpurun.hardware import architectures
from gpurun.hardware.features import FEATURES

# Each function, with its fewest and most arguments.
FUNCTIONS = {
    **dict.fromkeys(("len", "abs", "int", "str", "param", "version", "installed", "gpu.has"), (1, 1)),
    **dict.fromkeys(("min", "max"), (1, 99)),
    "matches": (2, 2),
    "env": (1, 2),
}
ATTRIBUTES = {"test": ("name", "file", "id", "marks"), "gpu": ("vendor", "sm", "name", "count", "memory_gb", "has")}
MACHINE_NAMES = frozenset({"gpu", "gpus", "architecture", "cuda", "driver"})
BUILT_IN_NAMES = MACHINE_NAMES | {"test", "module"}
CONSTANTS = {"true": True, "false": False}
_SYNTAX = (
    *(ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Compare, ast.IfExp, ast.Call, ast.Attribute, ast.Subscript),
    *(ast.Slice, ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict),
    *(ast.boolop, ast.unaryop, ast.operator, ast.cmpop, ast.Load),
)


@dataclass
class Reads:
    """What an expression can read. `None` among a function's arguments stands for a computed one."""

    names: set[str] = field(default_factory=set)  # parameters and axes
    built_ins: set[str] = field(default_factory=set)  # as written: "gpu.sm", "test.name", "cuda"
    constants: set[str] = field(default_factory=set)  # of the test's module
    params: set[str | None] = field(default_factory=set)
    packages: set[str | None] = field(default_factory=set)
    variables: set[str | None] = field(default_factory=set)

    @property
    def machine(self) -> bool:
        """Whether the result can differ between two machines."""
        names = {name.partition(".")[0] for name in self.built_ins}
        return bool(names & MACHINE_NAMES or self.packages or self.variables)

    @property
    def tests(self) -> bool:
        """Whether it needs anything that only the tests' own process can tell."""
        of_a_case = any(name == "gpus" or name.startswith("test.") for name in self.built_ins)
        return of_a_case or any((self.names, self.constants, self.params, self.packages, self.variables))


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    tree: ast.expr
    reads: Reads

    @cached_property
    def only_for(self) -> list[tuple[str, str]]:
        """If it begins by naming its tests, or else their files, those: `("test.name", "test_gemm")`."""
        is_conjunction = isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, ast.And)
        parts = list(ast.iter_child_nodes(self.tree))[1:] if is_conjunction else [self.tree]
        return max(itertools.takewhile(bool, map(_tests_named, parts)), default=[])


def _tests_named(node: ast.AST) -> list[tuple[str, str]]:
    match node:
        case ast.Compare(ast.Attribute(ast.Name("test"), "name" | "file" as subject), [operator], [other]):
            choices = getattr(other, "elts", []) if isinstance(operator, ast.In) else [other]
            texts = [one.value for one in choices if isinstance(one, ast.Constant) and isinstance(one.value, str)]
            if isinstance(operator, (ast.In, ast.Eq)) and len(texts) == len(choices):
                return [(f"test.{subject}", text) for text in dict.fromkeys(texts)]
    return []


def parse(value: object) -> Expression:
    """Raises ValueError for anything that is wrong whatever the case."""
    if not isinstance(value, (str, int)):
        raise ValueError(f"expected an expression in quotes, not {value!r}.")
    text = str(value).strip()
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"longer than {limits.EXPRESSION_LENGTH:,} characters. Split it into several rules.")
    if not text:
        raise ValueError("the expression is empty. Leave the key out to mean every case.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "nested too deeply"
        hint = "Compare with ==, join with and, or, not, and quote text with straight quotes."
        raise ValueError(f"{shortened(text, 80)!r} is not an expression: {cause}. {hint}") from None
    reads = Reads()
    _check(tree, reads, depth=0)
    return Expression(text, tree, reads)


def parse_condition(value: object) -> Expression:
    """As `parse`, and refuses one that would hold, or fail to, whatever the case."""
    parsed = parse(value)
    for part in _tested_parts(parsed.tree):
        if mistake := _never_a_condition(part):
            raise ValueError(f"`{shortened(ast.unparse(part), 80)}` is {mistake}")
    return parsed


def literal_results(node: ast.expr) -> Iterator[object]:
    """Those of an expression's possible values that are written out in it."""
    match node:
        case ast.Constant():
            yield node.value
        case ast.IfExp():
            yield from (*literal_results(node.body), *literal_results(node.orelse))
        case ast.Subscript(value=ast.Dict(values=choices)):
            yield from (result for choice in choices for result in literal_results(choice))


def _tested_parts(node: ast.expr) -> Iterator[ast.expr]:
    """Those whose truth decides the result."""
    match node:
        case ast.BoolOp(values=parts):
            pass
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            parts = [operand]
        case ast.IfExp():
            parts = [node.test, node.body, node.orelse]
        case _:
            parts = []
            yield node
    for part in parts:
        yield from _tested_parts(part)


def _never_a_condition(node: ast.expr) -> str | None:
    match node:
        case ast.Tuple():
            return "a tuple, and not a condition. Join conditions with `and` or `or`, not with a comma."
        case ast.List() | ast.Set() | ast.Dict():
            return "a list, and not a condition. Remove its brackets, or write `name in [...]`."
        case ast.Constant(value=str() | bytes()):
            return "a text, and not a condition. Remove its inner quotes, or compare it: `name in ['a', 'b']`."
        case ast.BinOp(op=ast.Add()):
            return _never_a_condition(node.left) or _never_a_condition(node.right)
    return None


def _check(node: ast.AST, reads: Reads, depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise ValueError(f"nested more than {limits.EXPRESSION_DEPTH} deep. Split it into several rules.")
    if not isinstance(node, _SYNTAX) or isinstance(getattr(node, "op", None), ast.MatMult):
        raise ValueError(f"{ast.unparse(node)!r} is not allowed in an expression.")
    children: Iterator[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Call():
            _check_call(node, reads)
            children = iter([*node.args, *node.keywords])
        case ast.Attribute(attr=name) if name.startswith("_"):
            raise ValueError(f"{name!r} is private. Only public attributes can be read.")
        case ast.Attribute(value=ast.Name(id="module"), attr=name):
            reads.constants.add(name)
            return
        case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in ATTRIBUTES:
            if name not in ATTRIBUTES[owner]:
                raise ValueError(f"{owner} has no {name!r}. {suggest(name, ATTRIBUTES[owner])}")
            if name == "has":
                raise ValueError("gpu.has needs a feature, as in gpu.has('tma').")
            reads.built_ins.add(f"{owner}.{name}")
            return
        case ast.Name(id="test" | "gpu" | "module" as name):
            raise ValueError(f"{name!r} needs an attribute. For a parameter of that name, write param({name!r}).")
        case ast.Name(id=name) if name not in CONSTANTS:
            (reads.built_ins if name in BUILT_IN_NAMES else reads.names).add(name)
        case ast.Compare():
            _check_comparison([node.left, *node.comparators], node.ops)
    for child in children:
        _check(child, reads, depth + 1)


def _check_call(node: ast.Call, reads: Reads) -> None:
    name = ast.unparse(node.func)
    if name not in FUNCTIONS:
        hint = "For text, use matches(text, 'glob*')." if name.endswith("swith") else suggest(name, FUNCTIONS)
        raise ValueError(f"unknown function {name!r}. {hint}")
    least, most = FUNCTIONS[name]
    if not least <= len(node.args) <= most:
        raise ValueError(f"{ast.unparse(node)!r} has the wrong number of arguments.")
    first = node.args[0]
    literal = str(first.value) if isinstance(first, ast.Constant) else None
    if name == "gpu.has":
        reads.built_ins.add(name)
        if literal is not None and literal not in FEATURES:
            raise ValueError(f"unknown feature {literal!r}. {suggest(literal, FEATURES)}")
    elif name in ("version", "installed"):
        reads.packages.add(literal)
    elif name in ("param", "env"):
        (reads.params if name == "param" else reads.variables).add(literal)


def _check_comparison(operands: list[ast.expr], operators: list[ast.cmpop]) -> None:
    """Catches a misspelt architecture or version, which would otherwise just never match."""
    for left, operator, right in zip(operands, operators, operands[1:], strict=False):
        if isinstance(operator, (ast.In, ast.NotIn)) and not isinstance(right, (ast.List, ast.Tuple, ast.Set)):
            continue
        for subject, other in ((left, right), (right, left)):
            literals = [n.value for n in getattr(other, "elts", [other]) if isinstance(n, ast.Constant)]
            for literal in literals:
                _check_literal(subject, literal)


def _check_literal(subject: ast.expr, literal: object) -> None:
    match subject:
        case ast.Name(id="architecture"):
            architectures.parse(literal)
        case ast.Name(id="cuda" | "driver") | ast.Call(func=ast.Name(id="version")):
            if isinstance(literal, float):
                raise ValueError(f"put the version {literal} in quotes: as numbers, 12.10 and 12.1 are equal.")
            try:
                Version(str(literal))
            except InvalidVersion:
                raise ValueError(f"{literal!r} is not a version. Write it as in '12.8'.") from None
        case ast.Attribute(value=ast.Name(id="gpu"), attr="vendor") if literal not in architectures.VENDOR_NAMES:
            raise ValueError(f"gpu.vendor is 'nvidia', 'amd' or 'none', and never {literal!r}.")
        case ast.Attribute(value=ast.Name(id="gpu"), attr="sm") if not isinstance(literal, int):
            raise ValueError(f"gpu.sm is a whole number such as 90, and {literal!r} is not. Use architecture.")
