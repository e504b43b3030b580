"""The options and variables that a guard reads. Such a guard waits to be asked for, and is never lifted."""

import ast
import builtins
import inspect
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import pytest

from ..files import paths
from ..messages.evidence import WAITS, GuardTrace
from ..patches import pytest_compat
from ..process import reads
from ..source import bindings, code, influences, syntax, tracing
from ..source.influences import Influences
from ..source.sites import Site

_GUARDS = ("skip", "skipif", "skipIf", "skipUnless", "skipTest", "SkipTest", "xfail", "parametrize", "param")

_config: pytest.Config | None = None  # in a run that lifts guards
_by_place: dict[object, Influences] = {}


def look_for(config: pytest.Config) -> None:
    global _config
    _config = config


def add_to(guard: GuardTrace, stack: Sequence[Site], item: pytest.Item | None) -> None:
    """`stack` has the guard's own place, and those of the calls that led to it."""
    if not _config or guard.unliftable:
        return
    for name, fixture in pytest_compat.fixtures_of(item).items() if item else ():
        tracing.FIXTURES.update((name, callee) for callee in code.callees(fixture.func)[-1:])
    own = [site for site in stack if site.line in (guard.line, guard.shared_line)]
    traced = next(filter(None, map(_at, [*own, *stack])), [])
    found = [*(name for name in traced if name), *_named_in(f"{guard.condition} {guard.message}", _config)]
    if traced or found:
        names = list(dict.fromkeys(found))[:3] or ["an option or a variable"]
        guard.unliftable = f"{WAITS}, by {' or '.join(names)}"
    for site in own[-1:]:
        packages = influences.of_kind(influences.NONE.union(*map(_influences, own)), "package")
        guard.lacks = min((one.name or "" for one in packages), default=None)
        parameters = pytest_compat.parameters(item) if item and not guard.message else ()
        tests = list(_deciding(site)) if parameters and len(stack) == 1 else []
        guard.by_parameters = bool(tests) and not _influences(site) and _reads_only(site, tests, parameters)


def are_read(stack: Iterable[Site]) -> bool:
    return any(map(_at, stack))


def _at(site: Site) -> list[str]:
    return sorted(one.name or "" for one in influences.of_kind(_influences(site), "variable", "option"))


def _influences(site: Site) -> Influences:
    """A library that only calls the test, as hypothesis does, has no say in its guards."""
    if not paths.may_hold_guards(site.path):
        return influences.NONE
    if (place := (site.path, site.line, site.handed)) not in _by_place:
        _by_place[place] = influences.NONE.union(*(tracing.of(site, node) for node in _deciding(site)))
    return _by_place[place]


def _reads_only(site: Site, nodes: Iterable[ast.AST], known: Collection[str]) -> bool:
    """Those names, what is worked out from them, and constants such as `torch.float16`. It calls only builtins."""
    nodes = list(syntax.walk(nodes))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    if not all(syntax.last_name(one) in dir(builtins) + dir(str) for one in called):
        return False
    for name in {node.id for node in nodes if isinstance(node, ast.Name)} - {*known, *dir(builtins)}:
        if name not in site.local:
            is_fixed = inspect.ismodule(found := site.module.get(name)) or inspect.isclass(found)
        else:
            made = [one for one in syntax.walk(code.body(site)) if isinstance(one, ast.Assign)]
            values = [one.value for one in made if name in bindings.names(one.targets, ast.Store)]
            is_fixed = bool(values) and _reads_only(site, values, {*known, name})
        if not is_fixed:
            return False
    return True


def _deciding(site: Site) -> Iterator[ast.AST]:
    """Whatever has a say in whether the line skips: what it is given, and each test on the way to it."""
    steps = site.steps
    if test := syntax.declared_condition_at(site.path, site.line):
        yield syntax.as_code(test)
    for step in steps[:1]:
        roots = [one for one in getattr(step.node, "decorator_list", ()) if site.line in syntax.span(one)]
        for node in syntax.walk(roots or syntax.own_expressions(step.node)):
            yield from [node.test] if isinstance(node, ast.IfExp) else ()
            # A guard's own arguments are its message. Those of a helper may be its condition.
            is_helper = isinstance(node, ast.Call) and syntax.called_name(node) not in _GUARDS
            yield from [*node.args, *node.keywords] if isinstance(node, ast.Call) and is_helper else ()
    for step in steps:
        yield from syntax.own_expressions(step.parent) if isinstance(step.parent, (ast.If, ast.While, ast.For)) else ()
        for earlier in (node for node in syntax.walk(step.earlier) if isinstance(node, ast.If)):
            leaves = any(block and isinstance(block[-1], syntax.JUMPS) for block in (earlier.body, earlier.orelse))
            yield from [earlier.test] if leaves else ()


def _named_in(text: str, config: pytest.Config) -> Iterator[str]:
    """For a value that came a way which the source does not show, as through an object that holds all settings."""
    options = pytest_compat.added_options(config)
    for word in re.findall(r"--[\w-]+|(?<=\.)\w+|\b[A-Z][A-Z0-9_]+\b", text):
        if option := options.get(word) or options.get(word.lower()):
            yield option
        elif "_" in word and reads.has_read(word.upper()):
            yield word.upper()
