"""Lets a body go on past its checks on values. Each is put, in memory, inside a `with` that can end it early."""

import ast
import builtins
import collections
import gc
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType

from ..files import paths
from ..patches.bytecode import nested, signature
from ..source import bindings, check_names, functions, syntax
from ..source.code import callees, resolve
from ..source.sites import Site

_NAME = "__gpurun_check__"
_LIBRARIES = ("torch", "math", "np", "numpy", "pytest")
_OF_TENSORS = re.compile(r"abs|all|any|cpu|detach|eq|float|format|is\w+|item|max|mean|min|norm|numel|size|sum|to")

_lines: dict[CodeType, set[int]] = {}  # of each rewritten function, those that only serve a check
_rewritten: set[str] = set()
_goes_on: dict[object, bool] = {}  # to the library, from a helper's line


class NoData(BaseException):
    """A check has asked for values."""


class _Check:
    any_was_cut_short = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> bool:
        """A later check may read a name that an earlier one did not get to set. No data moves between devices."""
        if kind is AssertionError and "attribute 'device'" in str(error):
            return True
        self.any_was_cut_short |= kind is NoData
        return kind is NoData or (self.any_was_cut_short and kind is UnboundLocalError)


check = _Check()


def is_in_a_check(frame: FrameType | None) -> bool:
    """Whether the caller reads values only to compare them, so that no launch is lost by ending the check here."""
    while frame:
        path = frame.f_code.co_filename
        if frame.f_lineno in _lines.get(frame.f_code, ()):
            return True
        is_glue = paths.is_machinery(path) or paths.top_folder(path) in _LIBRARIES or frame.f_code.co_name[0] == "<"
        if not (is_glue or _is_returning(frame) or _only_compares(frame)):
            return False
        frame = frame.f_back
    return False


def _is_for_tests(path: str) -> bool:
    return paths.belongs_to_the_tests(path, "/") or "testing" in paths.shown(path)


def _is_returning(frame: FrameType) -> bool:
    """A helper of the tests' that has nothing left to do."""
    path = frame.f_code.co_filename
    steps = syntax.trail_at(path, frame.f_lineno)[:1] if _is_for_tests(path) else ()
    return any(isinstance(step.node, ast.Return) for step in steps)


def _only_compares(frame: FrameType) -> bool:
    """A helper of the tests' that is given results rather than something to call."""
    code, tensor = frame.f_code, sys.modules["torch"].Tensor
    given = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount] if name != "self"]
    is_a_helper = check_names.checks(code.co_name) or "close" in code.co_name
    is_a_helper |= _is_for_tests(code.co_filename) and not code.co_name.startswith("test")
    has_results = any(isinstance(one, tensor) for one in given) and not any(map(callable, given))
    if is_a_helper and has_results and (place := (code, frame.f_lineno)) not in _goes_on:
        _goes_on[place] = _calls_the_library_later(Site.of(frame, frame.f_lineno))
    return is_a_helper and has_results and not _goes_on[place]


def _calls_the_library_later(site: Site) -> bool:
    calls = [node.func for node in syntax.walk(syntax.rest(site.steps)) if isinstance(node, ast.Call)]
    files = (one.function.__code__.co_filename for call in calls for one in callees(resolve(site, call)))
    is_a_launch = any(isinstance(call, ast.Subscript) for call in calls)
    return is_a_launch or any(paths.is_the_projects(file) and not _is_for_tests(file) for file in files)


def rewrite_the_project() -> None:
    """Its functions that are loaded by now. In any other, a value has to be made up."""
    setattr(builtins, _NAME, check)
    gc.unfreeze()
    by_file: dict[str, list[FunctionType]] = collections.defaultdict(list)
    for one in gc.get_objects():
        if type(one) is FunctionType:
            by_file[one.__code__.co_filename].append(one)
    gc.freeze()
    for path in by_file.keys() - _rewritten:
        if paths.is_the_projects(path):
            with functions.giving_up():
                _rewrite(path, by_file[path])
    _rewritten.update(by_file)


def _rewrite(path: str, alive: list[FunctionType]) -> None:
    tree, lines = syntax.parse(path), dict[int, set[int]]()
    for function in [node for node in ast.walk(tree) if isinstance(node, syntax.FUNCTIONS)]:
        if not any("jit" in ast.unparse(one) for one in function.decorator_list):
            lines[syntax.span(function)[0]] = set(_wrap_checks(function))
    if not any(lines.values()):
        return
    module = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
    codes = {signature(code): code for code in nested(module)}
    _lines.update({code: lines[code.co_firstlineno] for code in codes.values() if lines.get(code.co_firstlineno)})
    for one in alive:
        one.__code__ = codes.get(signature(one.__code__), one.__code__)


def _wrap_checks(function: syntax.Definition) -> Iterator[int]:
    serving = _serving_checks(function)
    for node in [function, *syntax.statements(function)]:
        for block in syntax.blocks(node) if node is function or not isinstance(node, syntax.FUNCTIONS) else ():
            for position, statement in enumerate(block):
                if statement in serving:
                    item = ast.withitem(ast.Name(_NAME, ast.Load()))
                    block[position] = ast.copy_location(ast.With([item], [statement]), statement)
                    yield from syntax.span(statement)


def _serving_checks(function: syntax.Definition) -> set[ast.stmt]:
    """The checks and the printing, and each assignment whose names nothing else reads."""
    statements = list(syntax.statements(function))
    found = {one for one in statements if _is_a_check(one) and not _works_after_reading(one)}
    assignments = [one for one in statements if isinstance(one, ast.Assign) and _binds_only_names(one)]
    while found:
        within = set(syntax.walk(found)) - set(
            syntax.walk(part for call in _work(found) for part in (*call.args, *call.keywords))
        )
        read = {one.id for one in ast.walk(function) if _is_read(one) and one not in within}  # type: ignore[attr-defined]
        more = {one for one in assignments if read.isdisjoint(bindings.names(one.targets, ast.Store))} - found
        if not more:
            break
        found |= more
    return found


def _work(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """The calls that may launch a kernel, going by their names. What they are given is needed, and not only checked."""
    for call in (node for node in syntax.walk(nodes) if isinstance(node, ast.Call)):
        name, first = syntax.called_name(call), ast.unparse(call.func).partition(".")[0]
        is_known = first in _LIBRARIES or hasattr(builtins, first) or _OF_TENSORS.fullmatch(name)
        if not (is_known or check_names.checks(name) or check_names.is_chore(name) or "close" in name):
            yield call


def _works_after_reading(check: ast.stmt) -> bool:
    """As in `assert near(f(x)) and near(g(x))`, which cannot be ended at the first value without losing `g`."""
    later = (part for node in ast.walk(check) if isinstance(node, ast.BoolOp) for part in node.values[1:])
    return any(_work(later))


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def _binds_only_names(node: ast.Assign) -> bool:
    return not any(isinstance(one, (ast.Attribute, ast.Subscript)) for one in syntax.walk(node.targets))


def _is_a_check(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return all(isinstance(one, ast.Raise) or _is_a_check(one) for one in (*node.body, *node.orelse)) or (
            isinstance(node.body[-1], ast.Raise) and not node.orelse
        )
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        name = syntax.called_name(call)
        return check_names.checks(name) or check_names.is_chore(name) or name in ("allclose", "equal", "fail")
    return isinstance(node, ast.Assert)
