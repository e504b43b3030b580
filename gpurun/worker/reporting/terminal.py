"""pytest's terminal reporter. Nobody reads it in a worker, so only what plugins add to its summary is kept."""

import contextlib
import fcntl
import io
import os
import re
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from ..files import paths
from ..messages.results import bounded
from ..patches import pytest_compat
from ..process.link import Link
from . import hooks

_SAID_BY_GPURUN = re.compile(r"/_pytest/terminal\.py$|/pytest_cov/|/pytest_rerunfailures\.py$")


class _MutedTerminal:
    """The reporter without its hooks, which cost time and keep every case's output."""

    def __init__(self, reporter: object) -> None:
        self._reporter = reporter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reporter, name)


class Summaries(io.StringIO):
    """A pytest plugin, and the stream to which the summary is written."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._texts: dict[str, list[str]] = defaultdict(list)

    @property
    def by_source(self) -> dict[str, str]:
        texts = {path: "".join(parts).strip("\n") for path, parts in self._texts.items()}
        return {paths.shown(path): bounded(text) for path, text in texts.items() if text.strip()}

    def write(self, text: str) -> int:
        if (frame := hooks.running()) and not _SAID_BY_GPURUN.search(frame.f_code.co_filename):
            self._texts[frame.f_code.co_filename].append(text)
        return len(text)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        with open(os.path.join(self._link.job.folder, "summary.lock"), "a") as lock:
            if self._link.job.company == "shared":  # a hook may add its worker's share to one file
                fcntl.flock(lock, fcntl.LOCK_EX)
            with pytest_compat.writing_to(terminalreporter, self), contextlib.redirect_stdout(self):
                yield


def mute(session: pytest.Session) -> None:
    plugins = session.config.pluginmanager
    if (reporter := plugins.get_plugin("terminalreporter")) and not hooks.read_the_terminal(session):
        plugins.unregister(reporter)
        plugins.register(_MutedTerminal(reporter), "terminalreporter")


def take_over_warning_limit(config: pytest.Config) -> int | None:
    """--max-warnings is for all workers together, so the supervisor applies it."""
    if not hasattr(config.option, "max_warnings"):
        return None
    given = config.getini("max_warnings") if config.option.max_warnings is None else config.option.max_warnings
    config.option.max_warnings = 2**62
    return None if given in (None, "") else int(given)
