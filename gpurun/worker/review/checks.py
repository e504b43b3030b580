"""Where a function's checks are, and whether it can end without completing any."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..source import check_names, functions, syntax
from ..source.code import Callee
from . import predicates

Position = tuple[int, int]
_HANDS_OVER = re.compile(r"Thread|Process|spawn|start_processes|submit|(star)?map|apply(_async)?|run(_until_complete)?")
_MEASURES = re.compile(r"err|diff|tol\b|mismatch|close|equal|fail", re.IGNORECASE)
_COMPLAINTS = re.compile(r"w|rec(ord(ed|s)?|warn)?|(\w*_)?(warn(ing)?s|errors|failures)")


@dataclass
class Outline:
    """Statements are given by position, so that they can be found in any copy of the tree."""

    checks: set[Position] = field(default_factory=set)
    doubtful: set[Position] = field(default_factory=set)  # they may check something, out of sight
    delegating: set[Position] = field(default_factory=set)  # they call one of `helpers`, or a function in `inner`
    helpers: list[Callee] = field(default_factory=list)  # that have checks, and may not reach them
    inner: set[Position] = field(default_factory=set)  # nested functions that are followed like the rest
    is_certain: bool = False  # if it ends without an error, it has checked something

    @property
    def has_checks(self) -> bool:
        return bool(self.checks or self.delegating)

    @property
    def last_line(self) -> int:
        return max((line for line, _ in self.checks | self.delegating), default=0)

    def leads_to_a_check(self, nodes: Sequence[ast.AST]) -> bool:
        wanted = self.checks | self.delegating
        return any(position(one) in wanted for node in nodes for one in (node, *syntax.statements(node)))


_outlines: dict[Callee, Outline] = {}


def position(node: ast.AST) -> Position:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def outline_of(callee: Callee) -> Outline:
    if callee not in _outlines:
        _outlines[callee] = Outline()  # what a function that calls itself finds meanwhile
        if node := functions.definition(callee.function.__code__):
            _outlines[callee] = _Reader(callee, node).outline
    return _outlines[callee]


def fails(block: Sequence[ast.stmt], *, by_any_error: bool = False) -> bool:
    """Whether a block ends by failing the test."""
    last = block[-1] if block else None
    if isinstance(last, ast.Raise):
        raised = ast.unparse(getattr(last.exc, "func", last.exc)) if last.exc else "skip"
        return not syntax.SKIP_WORDS.search(raised) if by_any_error else raised == "AssertionError"
    if isinstance(last, ast.Assert):
        return isinstance(last.test, ast.Constant) and not last.test.value
    return isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and syntax.called_name(last.value) == "fail"


def suppresses(node: ast.AST) -> bool:
    managers = (item.context_expr for item in getattr(node, "items", ()))
    return any(isinstance(one, ast.Call) and syntax.called_name(one) == "suppress" for one in managers)


class _Reader:
    def __init__(self, callee: Callee, node: syntax.Definition) -> None:
        self.outline, self._site, self._node = Outline(), callee.site, node
        self._nested: dict[str, syntax.Definition] = {}
        self._always_judged = False
        self._read(node.body)
        self.outline.is_certain = self._always_judged or bool(self._reaches_a_check(node.body))

    def _read(self, block: list[ast.stmt], *, is_a_branch: bool = False) -> None:
        if fails(block):
            block, last = block[:-1], block[-1]
            if not is_a_branch:  # as after a loop that returns on success: not to come here is the check
                self._always_judged = True
                self.outline.checks.add(position(last))
        for node in block:
            if isinstance(node, (*syntax.FUNCTIONS, ast.ClassDef)):
                self._read_nested(node)
                continue
            if isinstance(node, ast.Assert) or self._judges(node):
                self.outline.checks.add(position(node))
            else:
                self._read_calls(node)
            for inner in syntax.blocks(node):
                self._read(inner, is_a_branch=isinstance(node, (ast.If, ast.Try)) or hasattr(node, "cases"))

    def _judges(self, node: ast.stmt) -> bool:
        """An `if` or a `try` of which one way fails."""
        if isinstance(node, ast.If):
            return fails(node.body, by_any_error=True) or (fails(node.orelse) and not _chooses(node))
        return isinstance(node, ast.Try) and any(map(fails, syntax.blocks(node)))

    def _read_nested(self, node: syntax.Definition | ast.ClassDef) -> None:
        """Only a function that is plainly called is followed. Any other may be on its way to a compiler."""
        uses = sum(isinstance(one, ast.Name) and one.id == node.name for one in ast.walk(self._node))
        called = (one for statement in syntax.statements(self._node, nested=True) for one in _run_by(statement))
        plain = uses == sum(getattr(one, "id", None) == node.name for one in called) and not node.decorator_list
        if plain and uses and not isinstance(node, ast.ClassDef):
            self._nested[node.name] = node
            self.outline.inner.add(position(node))
            self._read(node.body)
        elif uses and (check_names.has_checks([node]) or any(map(self._may_check, functions.calls_in(node)))):
            self.outline.doubtful.add(position(node))

    def _read_calls(self, node: ast.stmt) -> None:
        outline, at = self.outline, position(node)
        for target in _run_by(node):
            helper = functions.helper_named(self._site, target)
            inner, name = helper and outline_of(helper), syntax.last_name(target)
            if isinstance(target, ast.Name) and name in self._nested:
                outline.delegating.update([at] if outline.leads_to_a_check(self._nested[name].body) else [])
            elif check_names.asserts(name) or (inner.is_certain if inner else self._is_a_check(target)):
                outline.checks.add(at)
            elif helper and inner and inner.has_checks:
                outline.delegating.add(at)
                outline.helpers.append(helper)
            elif isinstance(target, ast.Name) and name in self._site.code.co_varnames and not inner:
                outline.doubtful.add(at)  # a fixture or a parameter, which may be a function that checks
        calls = (call for part in syntax.own_expressions(node) for call in functions.calls_in(part))
        is_open = at not in outline.checks and at not in outline.delegating
        if is_open and (any(map(self._may_check, calls)) or _is_a_check_by_itself(node)):
            outline.doubtful.add(at)

    def _is_a_check(self, function: ast.expr) -> bool:
        return check_names.checks(syntax.last_name(function)) or predicates.records_its_verdict(function, self._site)

    def _may_check(self, call: ast.Call) -> bool:
        named = self._is_a_check(call.func)
        if not (helper := functions.helper_named(self._site, call.func)):
            return named
        inner = outline_of(helper)
        skips = bool(syntax.SKIP_WORDS.search(" ".join(helper.function.__code__.co_names)))
        return inner.has_checks or bool(inner.doubtful) or (named and not skips)

    def _reaches_a_check(self, block: list[ast.stmt]) -> bool | None:
        """None if the block may do neither that nor leave the function."""
        for node in block:
            if position(node) in self.outline.checks:
                return True
            if isinstance(node, (ast.With, ast.AsyncWith, ast.Try)) and not suppresses(node):
                if not getattr(node, "handlers", None) and self._reaches_a_check(node.body):
                    return True
            elif isinstance(node, ast.If) and all(map(self._reaches_a_check, (node.body, node.orelse))):
                return True
            if any(isinstance(one, syntax.JUMPS) for one in (node, *syntax.statements(node))):
                return False
        return None


def _run_by(node: ast.AST) -> Iterator[ast.expr]:
    """The functions that a statement runs for their own sake, and not for a value: here, in a thread or in a child."""
    value = node.value if isinstance(node, (ast.Expr, ast.Return)) else None
    value = value.value if isinstance(value, ast.Await) else value
    for one in [value, *(item.context_expr for item in getattr(node, "items", ()))]:
        if isinstance(one, ast.Call) and (one is value or check_names.asserts(syntax.called_name(one))):
            yield one.func
    for call in (call for part in syntax.own_expressions(node) for call in functions.calls_in(part)):
        if _HANDS_OVER.fullmatch(syntax.called_name(call)):
            given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg in ("target", "fn"))]
            yield from (one for one in given if isinstance(one, (ast.Name, ast.Attribute)))


def _chooses(node: ast.If) -> bool:
    """As in `if mode == "fast": ... else: assert False`, which guards against a mistake in the test itself."""
    sides = [node.test.left, *node.test.comparators] if isinstance(node.test, ast.Compare) else []
    return any(isinstance(one, ast.Constant) and isinstance(one.value, str) for one in sides)


def _is_a_check_by_itself(node: ast.stmt) -> bool:
    """As `if error < tolerance: return` is, and `for one in caught_warnings:`, which is meant to find none."""
    if isinstance(node, ast.For):
        return bool(_COMPLAINTS.fullmatch(syntax.last_name(node.iter)))
    if not isinstance(node, ast.If):
        return False
    names = (syntax.last_name(one) for one in ast.walk(node.test) if isinstance(one, (ast.Name, ast.Attribute)))
    return predicates.is_verdict(node.test) and any(_MEASURES.search(name) for name in names)
