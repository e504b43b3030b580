"""Remembers where skip marks and unittest's decorators were written, which neither records."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pytest

from ..patches import patching
from ..patches.pytest_compat import Node, evaluate_condition
from ..source import sites
from ..source.sites import Site

_SKIPPING = ("skip", "skipif", "xfail")
_MOST_CALLERS = 4
_SITE, _PASSED = "_gpurun_site", "_gpurun_passed"
# Of the current case, by message. Before Python 3.11, unittest tells pytest only that.
unittest_skips: dict[str, BaseException] = {}
lifted_class: tuple[str, int] | None = None  # the place of a decorator that is to skip nothing


def install(*, simulating: bool) -> None:
    patching.wrap("pytest:Mark.__init__", _make_mark)
    patching.wrap(f"{Node.__module__}:Node.add_marker", _add_marker)
    for module in ("unittest", "unittest.case"):  # skipIf and skipUnless call the second
        patching.wrap(f"{module}:skip", _skip)
    for name in ("skipIf", "skipUnless") if simulating else ():
        patching.wrap(f"unittest:{name}", _skip_on_condition)
    if sys.version_info < (3, 11):
        patching.wrap("unittest:SkipTest.__init__", _make_skip_error)


def _make_mark(real: Callable[..., None], mark: pytest.Mark, /, *args: Any, **kwargs: Any) -> None:
    real(mark, *args, **kwargs)
    if mark.name in _SKIPPING:
        vars(mark)[_SITE] = _Note()


def _add_marker(real: Callable[..., None], node: Node, /, marker: Any, append: bool = True) -> None:
    real(node, marker, append)
    if (mark := node.own_markers[-1 if append else 0]).name in _SKIPPING:
        vars(node).setdefault(_SITE, {})[id(mark)] = _Note()


def _skip(real: Callable[[Any], Any], /, reason: Any) -> Any:
    note, decorator = _Note(), real(reason)
    if note.site and (note.site.path, note.site.line) == lifted_class:
        return reason if callable(reason) else lambda test: test

    def noted(test: Any) -> Any:
        setattr(test, _SITE, note)
        return test

    return noted(decorator) if callable(reason) else lambda test: noted(decorator(test))


def _skip_on_condition(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """It would leave no trace on a test that it lets run."""
    note, decorator = _Note(), real(*args, **kwargs)

    def noted(test: Any) -> Any:
        with contextlib.suppress(AttributeError):
            setattr(test, _PASSED, (*getattr(test, _PASSED, ()), note))
        return decorator(test)

    return noted


def _make_skip_error(real: Callable[..., None], error: BaseException, /, *args: object) -> None:
    real(error, *args)
    unittest_skips[str(error)] = error


class _Note:
    """Holds a site without making what carries it impossible to copy or pickle."""

    def __init__(self) -> None:
        self.stack = list(itertools.islice(sites.callers(), _MOST_CALLERS))
        self.site = next(iter(self.stack), None)

    def __deepcopy__(self, memo: object) -> "_Note":
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()


def site_of(declaration: object) -> Site | None:
    return getattr(getattr(declaration, _SITE, None), "site", None)


def stack_of(declaration: object) -> list[Site]:
    return getattr(getattr(declaration, _SITE, None), "stack", [])


class FiringMark(NamedTuple):
    mark: pytest.Mark
    site: Site | None
    reason: str
    stack: list[Site]  # where it was made and handed out, with their callers


def firing_marks(item: pytest.Item) -> Iterator[FiringMark]:
    """The marks that keep the item from running, in the order in which pytest looks."""
    marks = (one for name in ("skipif", "skip", "xfail") for one in _in_force(item, name))
    return (one for one in marks if one.mark.name != "xfail" or not one.mark.kwargs.get("run", True))


def firing_mark(item: pytest.Item) -> FiringMark | None:
    return next(firing_marks(item), None)


def xfail_site(item: pytest.Item) -> Site | None:
    return next((one.site for one in _in_force(item, "xfail")), None)


def _in_force(item: pytest.Item, name: str) -> Iterator[FiringMark]:
    for node, mark in item.iter_markers_with_node(name):
        if name == "skip":
            reasons = [mark.kwargs.get("reason", mark.args[0] if mark.args else "unconditional skip")]
        elif conditions := _conditions(mark):
            reasons = [reason for holds, reason in (evaluate_condition(item, mark, one) for one in conditions) if holds]
        else:
            reasons = [mark.kwargs.get("reason", "")]
        if reasons:
            added = vars(node).get(_SITE, {}).get(id(mark))
            # For a plain skip or xfail, the decision is where a conftest hands it out.
            handed_out = added and (name == "skip" or not _conditions(mark)) and added.site
            stack = [*stack_of(mark), *(added.stack if added else ())]
            yield FiringMark(mark, handed_out or site_of(mark), str(reasons[0]), stack)


def _conditions(mark: pytest.Mark) -> tuple[Any, ...]:
    return (mark.kwargs["condition"],) if "condition" in mark.kwargs else mark.args


def decorated(item: pytest.Item) -> Any:
    """The class or function on which one of unittest's decorators has ordered a skip."""
    candidates = (getattr(item, "cls", None), getattr(item, "function", None))
    return next((one for one in candidates if getattr(one, "__unittest_skip__", False)), None)


def passed_decorators(item: pytest.Item) -> list[Site | None]:
    """Where the skipIf and skipUnless of a test are written. They are noted only in a simulation."""
    holders = (getattr(item, "cls", None), getattr(item, "function", None))
    return [note.site for holder in holders for note in getattr(holder, _PASSED, ())]
