"""A Python file as its symbols: functions, methods, classes, module-level names, and statements that name nothing."""

import ast
import builtins
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from gpurun.changes import syntax, words
from gpurun.changes.syntax import Function, digest
from gpurun.changes.uses import UseFinder, Uses

UNNAMED = "@"  # begins the name of a statement that binds none
FOR_THE_MODULE = "@ "  # and this, of one whose effect ends with its module, such as a seed
MAIN = "__main__"
EXPORTS = "__all__ "  # and a name that it lists. Alone, it stands for names that are worked out


class Symbol(msgspec.Struct, omit_defaults=True, gc=False):
    """It may be defined more than once. Its value is what the import makes, and its body what a call runs."""

    line: int
    values: list[Uses] = []
    bodies: list[Uses] = []
    aliases: list[str] = []  # chains, if it is another name for something
    bases: list[str] = []
    methods: list[str] = []
    may_raise: bool = False  # as the module is imported


class FileOutline(msgspec.Struct, omit_defaults=True):
    symbols: dict[str, Symbol] = {}
    stars: list[str] = []  # the modules of `from ... import *`
    docstrings: str = ""
    is_unread: bool = False  # this Python cannot parse it


@dataclass
class ReadFile:
    """An outline, with what is needed only to make a map from a run."""

    outline: FileOutline = field(default_factory=FileOutline)
    lines: dict[int, list[str]] = field(default_factory=dict)  # the symbols that each line is a part of
    texts: dict[str, set[str]] = field(default_factory=dict)  # by symbol
    lines_before_writing: set[int] = field(default_factory=set)  # of functions, which may store what these give


@functools.cache
def read(source: bytes) -> ReadFile:
    try:
        return _Outliner(ast.parse(source)).reading
    except (SyntaxError, ValueError, RecursionError):
        return ReadFile(FileOutline(is_unread=True))


Condition = tuple[str, Sequence[ast.stmt | ast.expr]]  # a branch, and what decides whether it is taken


class _Outliner:
    def __init__(self, tree: ast.Module) -> None:
        self.reading, self._docstrings = ReadFile(), list[object]()
        self._settings = Counter[str]()  # how often each name has been bound or changed so far
        self._add_block(self._without_docstring(tree), [])
        self.reading.outline.docstrings = digest(*self._docstrings)

    def _without_docstring(self, node: ast.Module | ast.ClassDef | Function) -> list[ast.stmt]:
        self._docstrings += filter(None, [ast.get_docstring(node, clean=False)])
        return [one for one in node.body if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))]

    def _add_block(self, block: Sequence[ast.stmt], under: list[Condition]) -> None:
        for node in block:
            match node:
                case ast.If(test=ast.Compare(left=ast.Name("__name__"), comparators=[ast.Constant("__main__")])):
                    (finder := UseFinder()).visit_all(node.body)
                    self._symbol(MAIN, node, [], finder).bodies.append(_finished(finder, *node.body))
                    self._add_block(node.orelse, under)
                case ast.If():
                    self._add_block(node.body, [*under, ("if", [node.test])])
                    self._add_block(node.orelse, [*under, ("else", [node.test])])
                case ast.Try():
                    risks = [one for one in node.body if not isinstance(one, (ast.FunctionDef, ast.ClassDef))]
                    deciding: list[ast.stmt | ast.expr] = [*risks, *(one.type for one in node.handlers if one.type)]
                    blocks = [node.body, node.orelse, node.finalbody, *(one.body for one in node.handlers)]
                    for number, inner in enumerate(blocks):
                        self._add_block(inner, [*under, (f"try {number}", deciding)])
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._add_function(node, under)
                case ast.ClassDef():
                    self._add_class(node, under)
                case ast.Import() | ast.ImportFrom():
                    self._add_import(node, under)
                case _:
                    self._add_statement(node, under)

    def _symbol(self, name: str, node: ast.stmt, under: list[Condition], finder: UseFinder) -> Symbol:
        deciding = [one for _, nodes in under for one in nodes]
        for part in (node, *getattr(node, "decorator_list", ()), *deciding):
            for line in range(part.lineno, (part.end_lineno or part.lineno) + 1):
                self.reading.lines.setdefault(line, []).append(name)
        self.reading.texts.setdefault(name, set()).update(finder.texts)
        return self.reading.outline.symbols.setdefault(name, Symbol(node.lineno))

    def _value(self, finder: UseFinder, under: list[Condition], *parts: object) -> Uses:
        """Where a name is set more than once, it matters which setting a statement comes after."""
        deciding = [node for _, nodes in under for node in nodes]
        finder.visit_all(deciding)
        turns = [(root, self._settings[root]) for root in sorted(_roots(finder.uses.reads)) if self._settings[root] > 1]
        value = _finished(finder, *parts, *deciding, [branch for branch, _ in under], turns)
        self._settings.update(_roots(value.writes | {chain for chain in value.acts if "." in chain}))
        return value

    def _add_function(self, node: Function, under: list[Condition], owner: str = "", names: Sequence[str] = ()) -> None:
        name, body = f"{owner}.{node.name}" if owner else node.name, self._without_docstring(node)
        head, inside = UseFinder(owner), UseFinder(owner, names)
        head.visit_head(node)
        inside.visit_body(node, body)
        value = self._value(
            head, under, type(node).__name__, inside.yields, node.args, node.returns, *node.decorator_list
        )
        finished = _finished(inside, *body)
        head.texts |= inside.texts
        self.reading.lines_before_writing |= inside.lines_before_writing
        symbol = self._symbol(name, node, under, head)
        symbol.values.append(value)
        symbol.bodies.append(finished)
        is_called = any(
            isinstance(one, ast.Call) for part in (node.args, *node.decorator_list) for one in ast.walk(part)
        )
        symbol.may_raise |= is_called or not all(
            self._settings[one] or hasattr(builtins, one) for one in _roots(value.reads | value.types)
        )
        self._settings[name] += 1

    def _add_class(self, node: ast.ClassDef, under: list[Condition]) -> None:
        body, finder = self._without_docstring(node), UseFinder()
        methods = [one for one in body if isinstance(one, (ast.FunctionDef, ast.AsyncFunctionDef))]
        rest = [*node.bases, *node.keywords, *(one for one in body if one not in methods)]
        for decorator in node.decorator_list:
            finder.visit_decorator(decorator, "")
        finder.visit_all(rest)
        named = (base.value if isinstance(base, ast.Subscript) else base for base in node.bases)
        bases = [chain for base in named for chain in finder.chains(base)]
        finder.uses.calls.update(f"{base}.__init_subclass__" for base in bases)
        finder.uses.calls.update(chain for one in node.keywords for chain in finder.chains(one.value))
        symbol = self._symbol(node.name, node, under, finder)
        symbol.values.append(self._value(finder, under, *node.decorator_list, len(node.bases), *rest))
        symbol.bases += bases
        symbol.methods += [method.name for method in methods]
        symbol.may_raise = True
        self._settings[node.name] += 1
        names = syntax.names_bound(syntax.own_nodes(one for one in rest if _makes_a_container(one)))
        for method in methods:
            self._add_function(method, [], node.name, names)
            for line in range(
                min(one.lineno for one in (method, *method.decorator_list)), (method.end_lineno or 0) + 1
            ):
                self.reading.lines[line] = [one for one in self.reading.lines[line] if one != node.name]

    def _add_import(self, node: ast.Import | ast.ImportFrom, under: list[Condition]) -> None:
        for name, chain in syntax.imported(node):
            if name == "*":
                self.reading.outline.stars.append(name := chain.removesuffix("*"))
            value, symbol = self._value(finder := UseFinder(), under, chain), self._symbol(name, node, under, finder)
            if value not in symbol.values:
                symbol.values.append(value)
                symbol.aliases += [] if chain.endswith("*") else [chain]
                symbol.may_raise = True
                self._settings[name] += 1

    def _add_statement(self, node: ast.stmt, under: list[Condition]) -> None:
        (finder := UseFinder()).visit(node)
        names = list(dict.fromkeys(syntax.names_bound(syntax.own_nodes([node]))))
        place = (
            [] if names else [self._settings[root] for root in sorted(_roots(finder.uses.writes | finder.uses.acts))]
        )
        value = self._value(finder, under, node, place)
        called = (
            syntax.spelled(node.value.func) if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else ""
        )
        is_local = words.WITHOUT_EFFECT.fullmatch((called or "").rpartition(".")[2])
        for name in names or [(FOR_THE_MODULE if is_local else UNNAMED) + value.digest]:
            symbol = self._symbol(name, node, under, finder)
            symbol.values.append(value)
            symbol.may_raise |= not isinstance(getattr(node, "value", None), ast.Constant)
            if isinstance(node, ast.Assign) and all(isinstance(target, ast.Name) for target in node.targets):
                symbol.aliases += finder.chains(node.value)
        self._settings.update(names)
        if "__all__" in (*names, *_roots(value.writes | value.acts)):
            for name, said in _exports(node, value):
                self._symbol(EXPORTS + name, node, under, finder).values.append(self._value(UseFinder(), under, said))


def _makes_a_container(node: ast.AST) -> bool:
    value = getattr(node, "value", None)
    name = syntax.spelled(value.func) if isinstance(value, ast.Call) else type(value).__name__
    return bool(re.search("(dict|dictionary|list|set|deque|cache|counter|comp)$", name or "", re.IGNORECASE))


def _exports(node: ast.stmt, value: Uses) -> Iterator[tuple[str, str]]:
    """Each name by itself, so that a new one does not change the others for `import *`."""
    yield "", value.digest if value.reads - {"__all__"} or "remove" in ast.dump(node) else ""
    yield from (
        (one.value, "") for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str)
    )


def _finished(finder: UseFinder, *parts: object) -> Uses:
    found = finder.result()
    found.digest = digest(*parts)
    return found


def _roots(chains: set[str]) -> set[str]:
    return {chain.partition(".")[0].removesuffix("()") for chain in chains if not chain.startswith("/")}
