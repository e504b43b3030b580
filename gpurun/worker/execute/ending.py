"""Tells a session that pytest would fail for a reason of its own from one in which only cases failed."""

import os
import sys
from collections.abc import Generator

import pytest

from ..files import paths
from ..messages.results import Result, bounded
from ..process import streams
from ..process.link import Link
from ..reporting import outcomes
from ..source import sites
from . import overrides

_MOST_OUTPUT = 3000


class _Assignments:
    """Stands for an attribute of pytest's session, and remembers which line of the suite last made it non-zero."""

    def __init__(self, name: str, ending: "Ending") -> None:
        self._name, self._ending = name, ending

    def __set__(self, session: pytest.Session, value: object) -> None:
        vars(session)[self._name] = value  # with no __get__ here, Python reads it from there
        if value and (site := next(sites.callers(), None)):
            self._ending.set_at = paths.shown(site.path), site.line


class Ending:
    def __init__(self) -> None:
        self.set_at: tuple[str | None, int | None] = None, None
        self.error: BaseException | None = None  # that ended the session
        self._collected_nothing = True
        for name in ("exitstatus", "testsfailed"):
            setattr(pytest.Session, name, _Assignments(name, self))

    def run(self, link: Link, test_paths: list[str], plugins: list[object]) -> tuple[int, str]:
        """Runs pytest, and gives its exit status and what it has printed."""
        options = link.job.tests.args
        sys.argv = [
            os.path.join(os.path.dirname(pytest.__file__), "__main__.py"),
            *test_paths,
            *options[0],
            *options[1],
        ]
        try:
            status: int = pytest.main(overrides.command_line(test_paths, options), [*plugins, self])
        except BaseException as error:  # pytest lets through what a hook raises at the session's end
            status, self.error = pytest.ExitCode.INTERNAL_ERROR, error
        streams.flush()
        with open(link.path("log"), errors="replace") as log:
            return status, log.read()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.error = excinfo.value

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.error = excinfo.value

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._collected_nothing = not session.testscollected
        if asked := session.shouldfail or session.shouldstop:
            self.error = pytest.Session.Failed(asked)
        yield

    def failure(self, status: int, log: str, *, cases_failed: bool, blamed: BaseException | None) -> Result | None:
        """`blamed` is an error that one case has already answered for."""
        error = self.error
        if type(error) is KeyboardInterrupt or (error is blamed and isinstance(error, pytest.exit.Exception)):
            return None
        explained = [pytest.ExitCode.OK]
        explained += [pytest.ExitCode.TESTS_FAILED] if cases_failed and not error else []
        explained += [pytest.ExitCode.NO_TESTS_COLLECTED] if self._collected_nothing else []
        return None if status in explained else self.describe(status, log)

    def describe(self, status: int, log: str) -> Result:
        output = bounded(log.strip(), _MOST_OUTPUT) or None
        if isinstance(self.error, pytest.Session.Failed):
            return Result("error", message=f"pytest was told to stop: {self.error}", output=output)
        if self.error:
            return outcomes.of_error(self.error)
        how = "A hook made pytest exit" if self.set_at[0] else "pytest exited"
        return Result("error", False, 0, 0, f"{how} with status {int(status)}.", *self.set_at, output=output)
