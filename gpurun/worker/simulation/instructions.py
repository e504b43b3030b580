"""Follows a test to the code that it can reach, and looks there for instructions that the profile lacks.

It is the opposite of `reach`: when in doubt, it finds nothing. So it keeps out of any branch that may be a choice by
architecture, and of those that the case's own parameters close.
"""

import ast
import functools
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..device.machine import SimulatedGpu
from ..files import paths
from ..messages.evidence import Instruction
from ..process import loaded_modules
from ..source import code, constants, influences, syntax, tracing
from ..source.code import Callee
from ..source.sites import UNKNOWN, Site
from . import cuda_sources

_ABOUT_ARCHITECTURE = re.compile(
    r"major|capabilit|\barch|_arch|\bcc\b|sm_?\d|hopper|blackwell|ampere"
    r"|(\b|_)(hip|rocm|amd|gfx\w*|nvidia)(\b|_)",
    re.IGNORECASE,
)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_NOT_FOLLOWED = (*code.FRAMEWORKS, "transformers", "numpy", "scipy")
_DEPTH = 25

Known = Mapping[str, Any]
_Target = tuple[int, str, str, int]  # an architecture and its suffix, and where it is named
_Sighting = Instruction | _Target


class InstructionSearch:
    def __init__(self, gpu: SimulatedGpu, lacking: Mapping[str, str]) -> None:
        self._sm = 0 if gpu.gfx else 10 * gpu.major + gpu.minor
        self._finder = cuda_sources.InstructionFinder(lacking, is_newer=not gpu.gfx)
        self._found: dict[object, list[_Sighting]] = {}
        self._in_every_branch = False

    def of(self, callees: Iterable[Callee], arguments: Known) -> list[Instruction]:
        """The first use of each feature."""
        if not self._is_worthwhile:
            return []
        sightings = [one for callee in callees for one in self._in_function(callee, arguments, 0)]
        found = [one for one in sightings if isinstance(one, Instruction)]
        named = [one for one in sightings if not isinstance(one, Instruction)]
        if self._sm and not any(self._can_run(sm, suffix) for sm, suffix, _, _ in named):
            found += [Instruction(f"sm_{sm}{suffix}", file, line) for sm, suffix, file, line in named if suffix]
        return list({one.feature: one for one in reversed(found)}.values())

    @functools.cached_property
    def _is_worthwhile(self) -> bool:
        loaded = (loaded_modules.namespace(module).get("__file__") for module in list(sys.modules.values()))
        files = (path for path in loaded if isinstance(path, str) and path.endswith(".py"))
        return self._finder.has_anything(filter(_is_followed, files))

    def _can_run(self, sm: int, suffix: str) -> bool:
        return sm == self._sm or (sm < self._sm and (not suffix or (suffix == "f" and sm // 10 == self._sm // 10)))

    def _in_function(self, callee: Callee, arguments: Known, depth: int) -> list[_Sighting]:
        if depth > _DEPTH or not _is_followed(callee.function.__code__.co_filename):
            return []
        # Most code holds nothing, and that is far quicker to see than which of its branches are open.
        if not self._in_every_branch:
            self._in_every_branch = True
            anything, self._in_every_branch = self._in_function(callee, {}, depth), False
            if not anything:
                return []
        site = callee.site
        # Numbers would make every case's walk another, and seldom choose a kernel.
        choices = {name: value for name, value in arguments.items() if value is None or isinstance(value, (str, bool))}
        known = constants.never_reassigned(site, choices)
        key = callee, self._in_every_branch, frozenset(known.items())
        if key not in self._found:
            self._found[key] = []  # for a function that calls itself
            self._found[key] = list(dict.fromkeys(self._in_block(site, code.body(site), known, depth)))
        return self._found[key]

    def _in_block(self, site: Site, block: Iterable[ast.AST], known: Known, depth: int) -> Iterator[_Sighting]:
        for node in block:
            if isinstance(node, ast.If):
                branches = self._open_branches(site, node.test, known, node.body, node.orelse)
                yield from (one for branch in branches for one in self._in_block(site, branch, known, depth))
                if all(branch and isinstance(branch[-1], _EXITS) for branch in branches) and _may_exit(node):
                    return
            elif isinstance(node, (ast.Raise, ast.Assert)) or syntax.is_constant_alone(node):
                yield from self._in_expression(site, getattr(node, "test", None), known, depth)
            elif isinstance(node, ast.With) and re.search(r"[rR]aises\w*\(", ast.unparse(node.items[0])):
                continue  # the call is meant to fail before it gets anywhere
            elif isinstance(node, ast.Try) and node.handlers:  # a handler may be the way out for other GPUs
                yield from self._in_block(site, node.finalbody, known, depth)
            else:
                for child in ast.iter_child_nodes(node) if isinstance(node, ast.stmt) else [node]:
                    if isinstance(child, ast.stmt):
                        yield from self._in_block(site, [child], known, depth)
                    else:
                        yield from self._in_expression(site, child, known, depth)

    def _open_branches(self, site: Site, test: ast.expr, known: Known, yes: Any, no: Any) -> list[Any]:
        if self._in_every_branch:
            return [yes, no]
        if (truth := constants.truth(site, test, known)) is None:
            asks = influences.DEVICE in tracing.of(site, test) or _ABOUT_ARCHITECTURE.search(ast.unparse(test))
            if asks and (truth := constants.truth(site, test, known, calling=True)) is None:
                return []
        return [yes, no] if truth is None else [yes if truth else no]

    def _in_expression(self, site: Site, node: ast.AST | None, known: Known, depth: int) -> Iterator[_Sighting]:
        children: Iterable[ast.AST] = ast.iter_child_nodes(node) if node else ()
        if isinstance(node, ast.IfExp):
            children = self._open_branches(site, node.test, known, node.body, node.orelse)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from self._in_text(node.value, site.path, node.lineno)
        elif isinstance(node, (ast.Dict, ast.Compare)):  # a table to choose from, or a question
            children = (
                (one for one in ast.walk(node) if isinstance(one, ast.Call)) if isinstance(node, ast.Compare) else ()
            )
        elif isinstance(node, ast.Call) and syntax.SKIP_WORDS.search(syntax.called_name(node)):
            children = ()
        elif isinstance(node, ast.Call):
            yield from self._in_call(site, node, known, depth)
            children = [*node.args, *node.keywords, *ast.iter_child_nodes(node.func)]
        elif isinstance(node, ast.Name):
            yield from self._in_global_text(site, node)
        for child in children:
            yield from self._in_expression(site, child, known, depth)

    def _in_call(self, site: Site, call: ast.Call, known: Known, depth: int) -> Iterator[_Sighting]:
        target = call.func.value if isinstance(call.func, ast.Subscript) else call.func  # as in kernel[grid](...)
        if isinstance(target, ast.Attribute) and target.attr == "apply":  # torch.autograd.Function
            target = target.value
        value = code.resolve(site, target, _is_worth_importing)
        for callee in code.callees(_operator(target) if value is UNKNOWN else value):
            arguments = {} if self._in_every_branch else _arguments(callee, site, call, known)
            yield from self._in_function(callee, arguments, depth + 1)

    def _in_global_text(self, site: Site, node: ast.Name) -> Iterator[_Sighting]:
        """Inline source is often a constant of the module."""
        if isinstance(code.resolve(site, node), (str, list, tuple)) and (found := tracing.sole_assignment(site, node)):
            top, value = found
            for text in (
                one for one in ast.walk(value) if isinstance(one, ast.Constant) and isinstance(one.value, str)
            ):
                yield from self._in_text(str(text.value), top.path, text.lineno)

    def _in_text(self, text: str, path: str, line: int) -> Iterator[_Sighting]:
        yield from self._finder.in_text(text, path, line)
        yield from ((sm, suffix, paths.shown(path), line) for sm, suffix in cuda_sources.targets(text))


def _is_followed(path: str) -> bool:
    """The project's own code, even where it is installed, and not that of the frameworks under it."""
    return paths.is_the_projects(path) or not (paths.is_machinery(path) or paths.top_folder(path) in _NOT_FOLLOWED)


def _is_worth_importing(module: str) -> bool:
    path = code.source_of(module)
    return path is not None and paths.is_the_projects(path)


def _may_exit(branch: ast.If) -> bool:
    return any(isinstance(block[-1], _EXITS) for block in (branch.body, branch.orelse) if block)


def _operator(target: ast.expr) -> object:
    """The Python function behind `torch.ops.library.name`."""
    named = re.fullmatch(r"torch\.ops\.(\w+)\.(\w+)(?:\.default)?", ast.unparse(target))
    defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    return defined.get(f"{named[1]}::{named[2]}") if named else None


def _arguments(callee: Callee, site: Site, call: ast.Call, known: Known) -> dict[str, Any]:
    """Those whose values are certain, defaults included."""
    by_name = {keyword.arg: constants.value(site, keyword.value, known) for keyword in call.keywords if keyword.arg}
    if any(isinstance(one, ast.Starred) for one in call.args) or len(by_name) < len(call.keywords):
        return by_name
    values = [constants.value(site, one, known) for one in call.args]
    first = [UNKNOWN] * (callee.function.__code__.co_varnames[:1] in (("self",), ("cls",), ("ctx",)))
    signature = inspect.signature(callee.function, follow_wrapped=False)
    try:
        bound = signature.bind_partial(
            *first, *values, **{k: v for k, v in by_name.items() if k in signature.parameters}
        )
    except TypeError:
        return {}
    bound.apply_defaults()
    return dict(bound.arguments)
