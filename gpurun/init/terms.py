"""Follows the names in a guard to what they stand for, through the project's source. Nothing is imported."""

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef)
_DEPTH = 12


@dataclass(frozen=True)
class Term:
    """An expression or a definition, with the place from which its names are looked up."""

    node: ast.AST
    path: Path
    scopes: tuple[ast.AST, ...]  # the module first
    given: Mapping[str, "Term"] = field(default_factory=dict)  # the arguments of the call that led here
    depth: int = 0

    def part(self, node: ast.AST) -> "Term":
        return replace(self, node=node)

    @property
    def meaning(self) -> "Term | None":
        """What a name was set to, or what a call returns. None if the source does not show one such thing."""
        found = self._meaning() if self.depth < _DEPTH else None
        return found and replace(found, depth=self.depth + 1)

    def _meaning(self) -> "Term | None":
        match self.node:
            case ast.Name(id=name):
                return self.given.get(name) or self._look_up(name, classes=False)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                return self._look_up(name, classes=True)
            case ast.Attribute(value=owner, attr=name):
                module = self.part(owner).origin
                return _member(module.path, name) if isinstance(module.node, ast.Module) else None
            case ast.Call() as call:
                return self._result(call, self.part(call.func).origin)
        return None

    @property
    def origin(self) -> "Term":
        return found.origin if (found := self.meaning) else self

    def _look_up(self, name: str, *, classes: bool) -> "Term | None":
        for count in range(len(self.scopes), 0, -1):
            scope = self.scopes[count - 1]
            if isinstance(scope, ast.ClassDef) == classes and (values := _bindings(scope).get(name)):
                if not (value := _telling(values)):
                    return None
                if isinstance(value, ast.ImportFrom):
                    return _imported(self.path, value)
                return Term(value, self.path, self.scopes[:count], self.given if count > 1 else {})
        return None

    def _result(self, call: ast.Call, function: "Term") -> "Term | None":
        if not isinstance(node := function.node, ast.FunctionDef) or not (returned := _returned(node.body)):
            return None
        if node in self.scopes:  # it calls itself
            return None
        names = [one.arg for one in (*node.args.posonlyargs, *node.args.args) if one.arg not in ("self", "cls")]
        given = dict(zip(names[::-1], map(function.part, node.args.defaults[::-1]), strict=False))
        given |= zip(names, map(self.part, call.args), strict=False)
        given |= {one.arg: self.part(one.value) for one in call.keywords if one.arg}
        return Term(returned, function.path, (*function.scopes, node), given)


def of_guard(path: Path, line: int, condition: str) -> Term:
    """Its condition, joined with that of each `if` around it."""
    scopes: list[ast.AST] = []
    tests: list[ast.expr] = []
    caught: ast.AST | None = None
    for node in _around(path).get(line, ()):
        if isinstance(node, (ast.Module, *_SCOPES)) and line >= getattr(node, "lineno", 0):
            scopes, tests = [*scopes, node], []
        elif isinstance(node, ast.If):
            tests.append(_negated(node.test) if node.orelse and line >= node.orelse[0].lineno else node.test)
        elif isinstance(node, ast.Try):
            caught = node
    try:
        own = ast.parse(condition.strip() or "True", mode="eval").body
    except (SyntaxError, ValueError):
        package = _imported_in(caught) if "Import" in condition or "ModuleNotFound" in condition else None
        own = _negated(package) if package else ast.Name("<unknown>")
    return Term(ast.BoolOp(ast.And(), [*tests, own]), path, tuple(scopes))


@functools.cache
def _tree(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@functools.cache
def _around(path: Path) -> dict[int, list[ast.AST]]:
    """The module and the compound statements that hold each line, outermost first."""
    found: dict[int, list[ast.AST]] = defaultdict(lambda: [_tree(path)])
    for node in (node for node in ast.walk(_tree(path)) if isinstance(node, ast.stmt)):
        for line in range([*getattr(node, "decorator_list", ()), node][0].lineno, (node.end_lineno or 0) + 1):
            found[line].append(node)
    return found


@functools.cache
def _bindings(scope: ast.AST) -> dict[str, list[ast.AST | None]]:
    """What each name of a scope is given. None stands for what the source does not show."""
    found: dict[str, list[ast.AST | None]] = defaultdict(list)
    for argument in ast.walk(scope.args) if isinstance(scope, _FUNCTIONS) else ():
        if isinstance(argument, ast.arg):
            found[argument.arg].append(None)
    for name, value in _bound_in(scope):
        found[name].append(value)
    return found


def _bound_in(parent: ast.AST) -> Iterator[tuple[str, ast.AST | None]]:
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield name, node.value
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                parts = getattr(value, "elts", [ast.Subscript(value, ast.Constant(n)) for n in range(len(targets))])
                yield from zip((getattr(one, "id", "") for one in targets), parts, strict=False)
            case ast.ImportFrom():
                yield from ((a.asname or a.name, ast.ImportFrom(node.module, [a], node.level)) for a in node.names)
            case ast.Import():
                modules = ((a.asname, a.name if a.asname else a.name.partition(".")[0]) for a in node.names)
                yield from ((alias or module, ast.ImportFrom(module, [], 0)) for alias, module in modules)
            case ast.Name(ctx=ast.Store()):
                yield node.id, None
            case ast.Try() if package := _imported_in(node):
                yield from _with_flags(node, package)
            case _:
                yield from _bound_in(node)


def _with_flags(attempt: ast.Try, package: ast.expr) -> Iterator[tuple[str, ast.AST | None]]:
    """A name that is set to a constant when an import fails, and is not worked out otherwise, is a flag for it."""
    fallbacks = {name: value for handler in attempt.handlers for name, value in _bound_in(handler)}
    for name, value in _bound_in(ast.Module([*attempt.body, *attempt.orelse], [])):
        fallback = fallbacks.get(name)
        if isinstance(value, (ast.Constant, ast.ImportFrom)) and isinstance(fallback, ast.Constant):
            yield name, _negated(package) if fallback.value else package
        else:
            yield name, package if isinstance(value, ast.Constant) and value.value is True else value


def _imported_in(attempt: ast.AST | None) -> ast.expr | None:
    """For a `try` that begins with an import, the expression that is true where that package is installed."""
    match attempt:
        case ast.Try(body=[ast.Import(names=[ast.alias(name=name), *_]) | ast.ImportFrom(module=str(name)), *_]):
            return ast.Call(ast.Name("find_spec"), [ast.Constant(name.partition(".")[0])], [])
    return None


def _telling(values: list[ast.AST | None]) -> ast.AST | None:
    """Beside a value that is worked out, a constant is only the default for a host without a GPU."""
    worked_out = [one for one in values if not isinstance(one, ast.Constant)] or values
    return None if worked_out[1:] else worked_out[0]


def _returned(block: list[ast.stmt]) -> ast.expr | None:
    """A function's result as one expression."""
    for position, node in enumerate(block):
        later = block[position + 1 :]
        if isinstance(node, ast.Return):
            return node.value
        if isinstance(node, (ast.Try, ast.With)):
            return _returned([*node.body, *later])
        if any(isinstance(inner, ast.Return) for inner in ast.walk(node)):
            if not isinstance(node, ast.If):
                return None
            yes, no = _returned([*node.body, *later]), _returned([*node.orelse, *later])
            return yes and no and ast.IfExp(node.test, yes, no)
    return None


def _negated(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


def _imported(importer: Path, statement: ast.ImportFrom) -> Term | None:
    """Without a name, it stands for a plain `import`."""
    if not (module := _find_module(importer, statement.module or "", statement.level)):
        return None
    return _member(module, statement.names[0].name) if statement.names else _whole(module)


@functools.cache
def _find_module(importer: Path, name: str, level: int) -> Path | None:
    near = importer.parents[level - 1 : level] if level else [*importer.parents]
    folders = (folder / below for folder in near for below in (("",) if level else ("", "src", "python")))
    places = (folder.joinpath(*name.split(".")) for folder in folders)
    files = (file for place in places for file in (place / "__init__.py", Path(f"{place}.py")))
    return next(filter(Path.is_file, files), None)


def _whole(module: Path) -> Term:
    return Term(_tree(module), module, (_tree(module),))


def _member(module: Path, name: str) -> Term:
    """It is left to be looked up, so that modules which import from each other count against the depth."""
    if module.name == "__init__.py" and (inner := _find_module(module, name, level=1)):
        return _whole(inner)
    return _whole(module).part(ast.Name(name))
