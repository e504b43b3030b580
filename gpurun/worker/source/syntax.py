"""Finds a line's statement, condition and surroundings in its source file."""

import ast
import bisect
import contextlib
import functools
import linecache
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

N = TypeVar("N", bound=ast.AST)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Definition = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = {*FUNCTIONS, ast.ClassDef}
SKIP_WORDS = re.compile(r"skip|xfail", re.IGNORECASE)
JUMPS = (ast.Return, ast.Continue, ast.Break)
_EXITS = (*JUMPS, ast.Raise)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Step:
    """A node, and the block of its parent that it stands in."""

    node: ast.AST
    parent: ast.AST
    block: list[ast.AST]

    @property
    def earlier(self) -> list[ast.AST]:
        """What has run before it. The other tests of its file or class have only been defined."""
        nodes = self.block[: self.block.index(self.node)]
        holds_tests = isinstance(self.parent, (ast.Module, ast.ClassDef))
        return [node for node in nodes if type(node) not in _DEFINITIONS] if holds_tests else nodes

    @property
    def later(self) -> list[ast.AST]:
        return self.block[self.block.index(self.node) + 1 :]


def parse(path: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


tree = functools.cache(parse)


def trail(parent: ast.AST, line: int) -> list[Step]:
    """The statement on a line, and each that encloses it within its function, innermost first."""
    steps: list[Step] = []
    while True:
        held = [block for name in _BLOCKS if isinstance(block := getattr(parent, name, None), list)]
        found = [Step(node, parent, block) for block in held for node in on_line(block, line)]
        if not found:
            return steps[::-1]
        if len(found) > 1:  # several statements on one line
            found.sort(key=lambda step: not SKIP_WORDS.search(ast.unparse(step.node)))
        if isinstance(parent, FUNCTIONS):
            steps.clear()
        steps.append(found[0])
        parent = found[0].node


def on_line(block: Sequence[N], line: int) -> Sequence[N]:
    """The statements that hold it. A file may have thousands of others."""
    first = bisect.bisect(block, line, key=lambda node: span(node).stop)
    return block[first : bisect.bisect(block, line, first, key=lambda node: span(node).start)]


@functools.cache
def trail_at(path: str, line: int) -> list[Step]:
    return trail(tree(path), line)


def span(node: ast.AST) -> range:
    first = [*getattr(node, "decorator_list", ()), getattr(node, "pattern", node)][0]
    last = node if hasattr(node, "end_lineno") else node.body[-1]  # type: ignore[attr-defined]
    return range(first.lineno, last.end_lineno + 1)  # type: ignore[union-attr]


def condition(steps: list[Step]) -> ast.expr | None:
    """The nearest test that decides whether the statement is reached."""
    for step in steps:
        if isinstance(step.parent, (ast.If, ast.While)):
            return step.parent.test if step.block is step.parent.body else negated(step.parent.test)
        if isinstance(step.parent, ast.ExceptHandler):
            return None
        for earlier in reversed(step.earlier):
            if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], (ast.Return, ast.Continue)):
                return negated(earlier.test)
    return None


def around_the_choice(steps: list[Step]) -> list[Step]:
    """From the `if` on, where that only chooses how to skip, as between `self.skipTest()` and `raise SkipTest`."""
    if steps[1:] and isinstance(choice := steps[0].parent, ast.If) and condition(steps[1:]):
        ways = choice.body, choice.orelse or steps[1].later[:1]
        if all(way and is_skip(way[-1]) for way in ways):
            return around_the_choice(steps[1:])
    return steps


@functools.cache
def negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test)


def handler(steps: list[Step]) -> ast.ExceptHandler | None:
    return next((step.parent for step in steps if isinstance(step.parent, ast.ExceptHandler)), None)


def declared_condition(steps: list[Step], line: int) -> ast.expr | None:
    """The condition that a skipif, xfail, skipIf or skipUnless on this line was given."""
    statement = steps[0].node
    roots = getattr(statement, "decorator_list", None) or [statement]
    calls = [node for node in walk(roots) if isinstance(node, ast.Call) and line in span(node)]
    for call in sorted(calls, key=lambda call: line - call.lineno):
        name = called_name(call).lower()
        given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "condition")]
        if given and name in ("skipif", "xfail", "skipunless"):
            return negated(given[0]) if name == "skipunless" else given[0]
    return None


@functools.cache
def declared_condition_at(path: str, line: int) -> ast.expr | None:
    steps = trail_at(path, line)
    return declared_condition(steps, line) if steps else None


@functools.cache
def as_code(condition: ast.expr) -> ast.expr:
    """A mark's condition may be written as a string."""
    if isinstance(condition, ast.Constant) and isinstance(condition.value, str):
        with contextlib.suppress(SyntaxError):
            return ast.increment_lineno(ast.parse(condition.value.strip(), mode="eval"), condition.lineno - 1).body
    return condition


def last_name(node: ast.AST) -> str:
    """Of `a.b.c`, the `c`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def called_name(call: ast.Call) -> str:
    return last_name(call.func)


def is_constant_alone(node: ast.AST) -> bool:
    """As a docstring is."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_skip(node: ast.AST) -> bool:
    call = getattr(node, "value", None) or getattr(node, "exc", None)
    return isinstance(call, ast.Call) and bool(SKIP_WORDS.search(called_name(call)))


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly inside a statement."""
    for name in _BLOCKS if hasattr(node, "body") or hasattr(node, "cases") else ():
        if block := getattr(node, name, None):
            yield from (part.body for part in block) if name in ("handlers", "cases") else [block]


def statements(node: ast.AST, *, nested: bool = False) -> Iterator[ast.stmt]:
    """All inside a statement or module. What is inside its functions and classes counts only with `nested`."""
    for block in blocks(node):
        for inner in block:
            yield inner
            if nested or not isinstance(inner, (*FUNCTIONS, ast.ClassDef)):
                yield from statements(inner, nested=nested)


def own_expressions(node: ast.AST) -> Iterator[ast.AST]:
    """Those of a statement, without those of the statements inside it."""
    return (part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.withitem)))


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield from ast.walk(node)


def rest(steps: list[Step]) -> list[ast.AST]:
    """What the function goes on to do once the statement has completed."""
    following: list[ast.AST] = []
    leaving: ast.AST | None = None
    for step in steps:
        if leaving is None and isinstance(step.node, ast.stmt):
            for node in step.later:
                following.append(node)
                if isinstance(node, _EXITS):
                    leaving = node
                    break
            if leaving is None and isinstance(step.parent, ast.Try) and step.block is step.parent.body:
                following += step.parent.orelse
        if isinstance(leaving, (ast.Continue, ast.Break)) and isinstance(step.parent, (ast.For, ast.While)):
            leaving = None
    return following


def excerpt(path: str, first: int, line: int, earlier: Iterable[int] = ()) -> str | None:
    """Numbered lines from `first` to the end of what starts on `line`, after any `earlier` ones."""
    steps = trail_at(path, line)
    simple = steps and not hasattr(steps[0].node, "body")
    calls = [n for n in walk(getattr(steps[0].node, "decorator_list", ())) if isinstance(n, ast.Call)] if steps else []
    ends = [span(call)[-1] for call in calls if call.lineno == line]
    last = span(steps[0].node)[-1] if simple else max(ends, default=line)
    return quote(path, max(first, line - 7), min(last, line + 4), earlier)


def quote(path: str, first: int, last: int, earlier: Iterable[int] = ()) -> str | None:
    """A dozen numbered lines at most, after any `earlier` ones."""
    numbers = sorted({*earlier, *range(first, min(last, first + 11) + 1)})
    lines = [linecache.getline(path, number).rstrip().expandtabs(4)[:200] for number in numbers]
    indent = min((len(text) - len(text.lstrip()) for text in lines if text), default=0)
    return "\n".join(f"{n:>5}  {text[indent:]}" for n, text in zip(numbers, lines, strict=False) if text) or None
