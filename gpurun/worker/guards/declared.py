"""Remembers where skip marks and unittest's decorators were written, which neither records."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pytest

from ..job import Lift
from ..pytest_compat import Node, evaluate_condition
from . import guard_location
from .guard_location import Site

_SKIPPING = ("skip", "skipif", "xfail")
_MOST_CALLERS = 4
_SITE, _PASSED = "_gpurun_site", "_gpurun_passed"
# Of the current case, by message. Before Python 3.11, unittest tells pytest only that.
unittest_skips: dict[str, BaseException] = {}


def install(lift: Lift | None, *, simulating: bool) -> None:
    """pytest collects a skipped unittest class without its setUpClass, so that guard is lifted here."""
    make_mark, add_marker, skip = pytest.Mark.__init__, Node.add_marker, unittest.skip

    @functools.wraps(make_mark)
    def noting_make_mark(mark: pytest.Mark, *args: Any, **kwargs: Any) -> None:
        make_mark(mark, *args, **kwargs)
        if mark.name in _SKIPPING:
            vars(mark)[_SITE] = _Note()

    @functools.wraps(add_marker)
    def noting_add_marker(node: Node, marker: Any, append: bool = True) -> None:
        add_marker(node, marker, append)
        if (mark := node.own_markers[-1 if append else 0]).name in _SKIPPING:
            vars(node).setdefault(_SITE, {})[id(mark)] = _Note()

    @functools.wraps(skip)
    def noting_skip(reason: Any) -> Any:
        note, decorator = _Note(), skip(reason)

        if lift and lift.form == "class" and note.site and (note.site.path, note.site.line) == (lift.path, lift.line):
            return reason if callable(reason) else lambda test: test

        def noted(test: Any) -> Any:
            setattr(test, _SITE, note)
            return test

        return noted(decorator) if callable(reason) else lambda test: noted(decorator(test))

    def noting_pass(real: Callable[..., Any]) -> Callable[..., Any]:
        """skipIf and skipUnless leave no trace on a test that they let run."""

        @functools.wraps(real)
        def conditional(*args: Any, **kwargs: Any) -> Any:
            note, decorator = _Note(), real(*args, **kwargs)

            def noted(test: Any) -> Any:
                with contextlib.suppress(AttributeError):
                    setattr(test, _PASSED, (*getattr(test, _PASSED, ()), note))
                return decorator(test)

            return noted

        return conditional

    def noting_skip_test(error: unittest.SkipTest, *args: object) -> None:
        Exception.__init__(error, *args)
        unittest_skips[str(error)] = error

    if sys.version_info < (3, 11):
        _replace(unittest.SkipTest, "__init__", noting_skip_test)
    for name in ("skipIf", "skipUnless") if simulating else ():
        _replace(unittest, name, noting_pass(getattr(unittest, name)))
    _replace(pytest.Mark, "__init__", noting_make_mark)
    _replace(Node, "add_marker", noting_add_marker)
    _replace(unittest, "skip", noting_skip)
    _replace(unittest.case, "skip", noting_skip)  # the one that skipIf and skipUnless call


_replace: Callable[[object, str, object], None] = setattr


class _Note:
    """Holds a site without making what carries it impossible to copy or pickle."""

    def __init__(self) -> None:
        self.stack = list(itertools.islice(guard_location.callers(), _MOST_CALLERS))
        self.site = next(iter(self.stack), None)

    def __deepcopy__(self, memo: object) -> _Note:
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
