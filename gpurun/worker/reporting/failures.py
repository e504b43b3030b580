"""Gives a failure its one-line message, and the line to fix."""

import ast
import os
import re
import subprocess
import traceback
from typing import Any

import pytest

from ..files import paths
from ..messages.results import clipped
from ..source import check_names, functions, sites, syntax, tracebacks
from ..source.code import FRAMEWORKS
from ..source.tracebacks import Frame

Fields = dict[str, Any]  # of a result. They are plain data, because pytest-forked marshals the report that has them
_VERDICTS = ("AssertionError", "Failed")
_NOT_FOR_THE_VALUES = ("NameError", "ImportError", "ModuleNotFoundError", "UnboundLocalError", "OutOfMemoryError")
_SOFT_CHECK = re.compile(r"^FAILURE: (.*)\n(?:.*\n)*?(\S+):(\d+) in \w+\(\) -> ", re.MULTILINE)


def of_error(error: BaseException, item: pytest.Item | None) -> Fields:
    lines = traceback.format_exception_only(type(error), error)
    said = next((line for line in lines if not line.startswith(" ")), "")
    if isinstance(error, SyntaxError) and error.filename:
        return {"message": _heading(said), "file": paths.shown(error.filename), "line": error.lineno}
    steps = ((step.tb_frame.f_code, step.tb_lineno) for step in sites.steps_of(error) if sites.is_the_suites(step))
    stack = [Frame(code.co_filename, line or 0, code.co_name) for code, line in steps]
    if child := next(tracebacks.in_text(_from_a_child(error) or said), None):
        frames = [one for one in child.frames if not paths.is_machinery(one.path) and os.path.isfile(one.path)]
        said, stack = child.error, frames if any(_is_own(one, item) for one in frames) else stack + frames
    message = _heading(said)
    return {"message": message, **_place(stack, message.partition(":")[0].rpartition(".")[2], item)}


def of_text(text: str) -> Fields:
    """For a failure that a plugin has made with no exception, as pytest-check does."""
    if found := _SOFT_CHECK.search(text):
        return {"message": clipped(found[1], 300), "file": paths.shown(found[2]), "line": int(found[3])}
    return {"message": clipped(text.strip().rpartition("\n")[2], 300)}


def _heading(said: str) -> str:
    """The first line. NumPy's, for one, has only the type on it."""
    first, _, rest = said.strip().partition("\n")
    if re.fullmatch(r"[\w.]+: *", first):
        first = f"{first.strip()} " + rest.strip().partition("\n")[0]
    return clipped(first.strip(), 300)


def _from_a_child(error: BaseException) -> str | None:
    """Pools hand on its traceback as the cause. torch puts it into the message."""
    if isinstance(error, subprocess.CalledProcessError) and isinstance(error.stderr or error.output, (str, bytes)):
        return os.fsdecode(error.stderr or error.output)
    return str(error.__cause__) if type(error.__cause__).__name__.endswith("RemoteTraceback") else None


def _is_own(frame: Frame, item: pytest.Item | None) -> bool:
    return paths.is_the_projects(frame.path) or (item is not None and frame.path == str(item.path))


def _place(stack: list[Frame], kind: str, item: pytest.Item | None) -> Fields:
    """The innermost line of the project's own. A helper that compares has only passed judgement on its caller."""
    if not (own := [one for one in stack if _is_own(one, item)] or stack[-1:]):
        return {}
    caller, *helpers = own[_of_the_test(own, item) :] if own[1:] else own
    if helpers and item and _only_judged(caller, helpers, kind, str(item.path)):
        places = [(paths.shown(one.path), one.line) for one in helpers]
        return {"file": paths.shown(caller.path), "line": caller.line, "helpers": places}
    in_package = _in_package(stack[stack.index(last := own[-1]) + 1 :], item)
    return {"file": paths.shown(last.path), "line": last.line, "in_package": in_package}


def _of_the_test(own: list[Frame], item: pytest.Item | None) -> int:
    """The position of its innermost frame. A fixture or a child process has none, and its outermost stands in."""
    written = functions.written_function(item)
    if not written or not (node := functions.definition(code := written.function.__code__)):
        return 0
    return max(
        (n for n, one in enumerate(own) if one.path == code.co_filename and one.line in syntax.span(node)), default=0
    )


def _only_judged(caller: Frame, helpers: list[Frame], kind: str, test_file: str) -> bool:
    """As opposed to an error in the library, or in a helper that prepares, which is one cause for all its callers."""
    if kind in _NOT_FOR_THE_VALUES:
        return False
    is_a_check = check_names.checks if kind in _VERDICTS else check_names.asserts
    check = next((n for n, one in enumerate(helpers) if is_a_check(one.function)), len(helpers))
    leading, within = helpers[:check], helpers[check:]
    if not all(_serves_tests(one.path, test_file) for one in leading):
        return False
    if not all(one.path == within[0].path or _serves_tests(one.path, test_file) for one in within):
        return False
    statement = next((step.node for step in syntax.trail_at(caller.path, caller.line)), None)
    value = getattr(statement, "value", None)
    is_given_nothing = (
        isinstance(value, ast.Call) and isinstance(value.func, ast.Name) and not value.args + value.keywords
    )
    return not is_given_nothing and (bool(within) or (kind in _VERDICTS and not isinstance(statement, ast.Assign)))


def _serves_tests(path: str, test_file: str) -> bool:
    return paths.belongs_to_the_tests(path, test_file) or "testing" in paths.shown(path)


def _in_package(frames: list[Frame], item: pytest.Item | None) -> str | None:
    """Where an installed package raised it, unless that was a check. A framework only serves the others."""
    frames = [one for one in frames if not _is_own(one, item)]
    if not frames or any(check_names.asserts(one.function) for one in frames):
        return None
    last = ([one for one in frames if paths.top_folder(one.path) not in FRAMEWORKS] or frames)[-1]
    return f"{paths.shown(last.path)}:{last.line}"
