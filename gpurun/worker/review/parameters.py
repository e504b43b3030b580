"""Parameters that nothing reads, so that some cases are copies of others."""

import ast
import functools
import linecache
import re
from collections.abc import Sequence

import pytest

from ..files import paths
from ..messages.results import Flaw
from ..patches import pytest_compat
from ..source import bindings, code, syntax
from ..source.functions import Body

_READS_ANYTHING = {"locals", "vars", "eval", "exec", "_getframe", "currentframe"}
_READS_ANYTHING |= {"callspec", "getfixturevalue", "funcargs"}
_PLAIN = (str, int, float, bool, bytes, type(None))


def unread(body: Body, items: Sequence[pytest.Item]) -> tuple[Flaw | None, list[pytest.Item]]:
    """Takes the cases of one test. Gives its flaw, with the cases that repeat an earlier one."""
    direct = pytest_compat.direct_parameters(items[0]) if body.callee and items[1:] else {}
    names = [name for name in direct if not name.startswith("_") and not _reads(body.node, name)]
    names = [name for name in names if not _is_read_elsewhere(name, body, items[0])]
    names = [name for name in names if _has_several_values(name, items)]
    if not names:
        return None, []
    first: dict[object, pytest.Item] = {}
    copies = [item for item in items if first.setdefault(_key(item, names), item) is not item]
    overwritten = [name for name in names if name in bindings.names(body.node.body, ast.Store)]
    message = f"Nothing reads {' or '.join(f'`{name}`' for name in names)}"
    message += (
        f" before the test overwrites {'it' if len(names) == 1 else f'`{overwritten[0]}`'}." if overwritten else "."
    )
    flaw = Flaw("unused_parameter", message, paths.shown(body.path), body.node.lineno)
    return (flaw, copies) if copies else (None, [])


def _has_several_values(name: str, items: Sequence[pytest.Item]) -> bool:
    first = _identity(pytest_compat.parameters(items[0]).get(name))
    return any(_identity(pytest_compat.parameters(item).get(name)) != first for item in items)


def _key(item: pytest.Item, unread_names: list[str]) -> object:
    given = pytest_compat.parameters(item)
    return tuple(_identity(value) for name, value in given.items() if name not in unread_names)


def _identity(value: object) -> object:
    """Equal only for values that no test could tell apart. It runs none of their code."""
    if type(value) is tuple:
        return tuple(map(_identity, value))
    return repr(value) if type(value) in _PLAIN else id(value)


def _reads(test: syntax.Definition, name: str) -> bool:
    """Whether the body may read the value that it was given. `del` says that it is unused on purpose."""
    if name not in (argument.arg for argument in (*test.args.posonlyargs, *test.args.args, *test.args.kwonlyargs)):
        return True
    for number, node in enumerate(test.body):
        if isinstance(node, ast.For) and name in bindings.names([node.target], ast.Store):
            return name in bindings.names([node.iter, *node.orelse, *test.body[number + 1 :]], ast.Load)
        augmented = (one.target for one in ast.walk(node) if isinstance(one, ast.AugAssign))
        if name in bindings.names([node], ast.Load, ast.Del) + bindings.names(augmented, ast.Store):
            return True
        if isinstance(node, ast.Assign) and name in bindings.names(node.targets, ast.Store):
            return False
    return False


def _is_read_elsewhere(name: str, body: Body, item: pytest.Item) -> bool:
    """By a fixture, a wrapper or a hook, or by the test in a way that does not name it."""
    assert body.callee
    if not _READS_ANYTHING.isdisjoint(map(syntax.last_name, ast.walk(body.node))):
        return True
    fixtures = pytest_compat.fixtures_of(item).values()
    if any(name in fixture.argnames for fixture in fixtures):
        return True
    decorators = (
        one for one in body.node.decorator_list if "parametrize" not in ast.unparse(getattr(one, "func", one))
    )
    if any(re.search(rf"\b{name}\b", ast.unparse(one)) for one in decorators):
        return True
    layers = [one for one in code.layers(getattr(item, "function", None)) if one is not body.callee.function]
    wrappers = filter(None, (getattr(one, "__code__", None) for one in layers))
    if any(name in (*one.co_consts, *one.co_varnames) for one in wrappers):
        return True
    sources = [getattr(plugin, "__file__", None) for plugin in item.config.pluginmanager.get_plugins()]
    return any(name in _looked_up(path) for path in (body.path, *sources) if isinstance(path, str))


@functools.cache
def _looked_up(path: str) -> set[str]:
    """The names that a file may look up among a case's parameters."""
    text = "" if paths.is_machinery(path) else "".join(linecache.getlines(path))
    if not re.search(r"callspec|funcargs|getfixturevalue", text):
        return set()
    return set(re.findall(r"(?<!parametrize\()[\"'](\w+)[\"']", text))
