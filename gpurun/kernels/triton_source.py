"""The `@triton.jit` functions of a project that are launched, rather than called by other ones."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_IMPORTS_JIT = re.compile(r"from triton\S* import .*\bjit\b")
_JIT = re.compile(r"(\w*(triton|gluon)\w*\.(\w+\.)*jit)(\(|$)")


class _JitFunction(NamedTuple):
    file: str
    line: int
    name: str
    returns_a_value: bool
    asks_program_id: bool
    statements: tuple[int, ...]  # the line of each
    uses: tuple[str, ...]


class TritonSource:
    """A function may be defined in one file and used in another, so it is judged once all are read."""

    def __init__(self) -> None:
        self._functions: list[_JitFunction] = []
        self._by_name: dict[str, list[_JitFunction]] = defaultdict(list)
        self._on_device: set[str] = set()  # names that such functions use
        self._on_host: set[str] = set()
        self._given_a_grid: set[str] = set()

    def read(self, file: str, text: str) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pending: list[ast.AST] = [ast.parse(text)]
        except (SyntaxError, ValueError, RecursionError):
            return
        bare = bool(_IMPORTS_JIT.search(text))
        while pending:
            node = pending.pop()
            if isinstance(node, ast.FunctionDef) and any(_is_jit(one, bare) for one in node.decorator_list):
                self._read_function(file, node)
                continue
            self._on_host.add(_name(node))
            if isinstance(node, ast.Subscript):
                self._given_a_grid.add(_name(node.value))
            pending += ast.iter_child_nodes(node)

    def _read_function(self, file: str, function: ast.FunctionDef) -> None:
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        names, returns = set(map(_name, nodes)), any(isinstance(node, ast.Return) and node.value for node in nodes)
        self._on_device |= names
        lines = sorted({node.lineno for node in nodes if isinstance(node, ast.stmt) and not _does_nothing(node)})
        facts = returns, "program_id" in names, tuple(lines), tuple(sorted(names))
        self._functions.append(_JitFunction(file, function.lineno, function.name, *facts))
        self._by_name[function.name].append(self._functions[-1])

    def statements(self, file: str, name: str) -> dict[str, list[int]]:
        """Those of a kernel and of the functions that it calls, by file. An ambiguous name is left out."""
        found = [one for one in self._by_name[name] if one.file == file][-1:]
        for caller in found:
            for namesakes in filter(None, map(self._by_name.get, caller.uses)):
                near = [one for one in namesakes if one.file == caller.file][-1:] or namesakes
                found += [one for one in near if not near[1:] and one not in found and not self._is_kernel(one)]
        lines: dict[str, list[int]] = defaultdict(list)
        for function in sorted(found):
            lines[function.file] += function.statements
        return dict(lines)

    def functions(self) -> Iterator[tuple[str, str, int, bool]]:
        """The file, name and line of each, and whether it is a kernel."""
        for function in sorted(self._functions):
            yield function.file, function.name, function.line, self._is_kernel(function)

    def _is_kernel(self, function: _JitFunction) -> bool:
        if function.returns_a_value or (function.name in self._on_device and function.name not in self._given_a_grid):
            return False
        # One that nothing names may as well be a helper that is no longer used.
        return function.name in self._on_host or function.asks_program_id


def _does_nothing(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _is_jit(decorator: ast.expr, bare: bool) -> bool:
    text = ast.unparse(decorator)
    return bool(_JIT.match(text)) or (bare and text.partition("(")[0] == "jit")


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
