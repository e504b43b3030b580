"""Who else implements pytest's hooks, and what they need in order to report on a run."""

import functools
import linecache
import re
import sys
from types import FrameType
from typing import Any

import pytest

from ..files import paths
from ..patches import pytest_compat

AT_THE_START = ("pytest_configure", "pytest_sessionstart")
ON_REPORTS = ("pytest_runtest_logstart", "pytest_runtest_logreport", "pytest_runtest_logfinish")
AT_THE_END = ("pytest_sessionfinish", "pytest_terminal_summary", "pytest_unconfigure")
OF_XDIST = ("pytest_configure_node", "pytest_testnodedown")
_ON_ITEMS = tuple(f"pytest_runtest_{name}" for name in ("protocol", "setup", "call", "teardown", "makereport"))
_REPORTING = frozenset({*AT_THE_START, *ON_REPORTS, *AT_THE_END})
# They are in many environments, and have nothing to add to gpurun's own report unless they are asked.
_QUIET = re.compile(
    r"/(pytest_(cov|benchmark|metadata|asyncio|randomly)|xdist|anyio|pyfakefs)/"
    r"|/(_hypothesis_pytestplugin|pytest_(rerunfailures|timeout))\.py$"
)
_RERUNNING = re.compile(r"/(pytest_rerunfailures\.py|pytest_retry/|flaky/flaky_pytest_plugin\.py)")
_ASKING = ("durations", "hypothesis_show_statistics")  # options for a summary
_READS_REPORTS = re.compile(r"runtest_log|\.stats\b|getreports|testsfailed|testscollected|worker(in|out)put|(?i:xdist)")


def sources(config: pytest.Config, *names: str, wrappers: bool = True) -> list[str]:
    """The files that implement any of these hooks, apart from pytest's and our own."""
    callers = filter(None, (getattr(config.hook, name, None) for name in names))
    found = (source(one) for caller in callers for one in caller.get_hookimpls() if wrappers or not _wraps(one))
    return [path for path in dict.fromkeys(found) if path and not paths.is_machinery(path)]


def source(implementation: Any) -> str:
    return getattr(getattr(implementation.function, "__code__", None), "co_filename", "")


def report_on_the_run(config: pytest.Config) -> bool:
    """Whether some hook would do something else if it heard of all cases, and not only of one worker's."""
    is_asked = any(getattr(config.option, name, None) not in (None, False) for name in _ASKING)
    found = sources(config, *ON_REPORTS, *AT_THE_END, *OF_XDIST)
    return is_asked or any(not _QUIET.search(path) and not gathers_in_workers(config, path) for path in found)


def read_the_terminal(session: pytest.Session) -> bool:
    """Whether some hook prints a summary, or may judge the session by the terminal reporter's statistics."""
    benchmarks = getattr(getattr(session.config, "_benchmarksession", None), "disabled", True) is False and any(
        "benchmark" in getattr(item, "fixturenames", ()) for item in session.items
    )
    at_the_end = sources(session.config, *AT_THE_END, "pytest_runtestloop")
    return benchmarks or not all(map(_QUIET.search, at_the_end)) or report_on_the_run(session.config)


def gathers_in_workers(config: pytest.Config, path: str) -> bool:
    """It notes each item as that runs, and reads no report. Outside a worker it would have nothing to write."""
    return path in sources(config, *_ON_ITEMS) and not reads_reports(path)


def stop_reruns(config: pytest.Config) -> None:
    """For a process in which cases fail on purpose. A plugin would wait, and then try each again."""
    pytest_compat.silence(config, _ON_ITEMS, lambda one: bool(_RERUNNING.search(source(one))))


def reads_reports(path: str) -> bool:
    return bool(_READS_REPORTS.search(text_of(path)))


@functools.cache
def text_of(path: str) -> str:
    return "".join(linecache.getlines(path))


def running() -> FrameType | None:
    """The frame of the reporting hook that is running, if one is."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name not in _REPORTING:
        frame = frame.f_back
    return frame


def _wraps(implementation: Any) -> bool:
    return bool(implementation.hookwrapper or getattr(implementation, "wrapper", False))
