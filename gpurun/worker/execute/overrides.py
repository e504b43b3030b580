"""The project's pytest options that gpurun takes over, and those that workers cannot share."""

import argparse
import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from ..patches import pytest_compat
from ..process.link import Link

_TAKEN_OVER: dict[str, object] = {
    **dict.fromkeys(("numprocesses", "maxfail"), 0),
    **dict.fromkeys(("distload", "looponfail", "lf", "stepwise", "stepwise_skip", "stepwise_reset"), False),
    **dict.fromkeys(("usepdb", "trace", "collectonly"), False),
    "dist": "no",
    "tx": [],
    "xmlpath": None,
    "color": "no",
    "continue_on_collection_errors": True,
}


class Overrides:
    def __init__(self, link: Link) -> None:
        self._link = link

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self._take_over(early_config.known_args_namespace)  # pytest-cov reads them this early
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        option, tests = config.option, self._link.job.tests
        self._take_over(option)
        vars(config.invocation_params)["args"] = tuple(sys.argv[1:])  # without the flags of `command_line`
        option.keyword = _both(option.keyword, tests.keyword)
        option.markexpr = _both(option.markexpr, tests.markexpr)
        if getattr(option, "randomly_seed", None) == "default":
            option.randomly_seed = tests.seed
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        separate_basetemp(session.config, self._link)
        # They would save one session's node ids for `pytest --lf`, secrets and all.
        savers = list(map(session.config.pluginmanager.get_plugin, ("lfplugin", "nfplugin")))
        pytest_compat.silence(session.config, ["pytest_sessionfinish"], lambda one: one.plugin in savers)
        yield

    def _take_over(self, options: argparse.Namespace) -> None:
        for name, value in _TAKEN_OVER.items():
            if hasattr(options, name):
                setattr(options, name, value)


def command_line(paths: list[str], options: list[list[str]]) -> list[str]:
    """An option with an optional value, such as --debug, takes the next word, and may write to the file that it names.

    So a flag that changes nothing ends each group of words, and also the project's `addopts`, which come first.
    """
    return [word for group in (paths, *options) if group for word in ("--continue-on-collection-errors", *group)]


def _both(projects: str, ours: str) -> str:
    return f"({projects}) and ({ours})" if projects.strip() and ours else ours or projects


def separate_basetemp(config: pytest.Config, link: Link) -> None:
    """pytest wipes --basetemp on first use, so each worker gets a folder inside it."""
    if config.option.basetemp:
        base = Path(config.invocation_params.dir, config.option.basetemp)
        os.makedirs(base, exist_ok=True)
        pytest_compat.move_basetemp(config, base / f"worker-{link.job.name.rpartition('-')[2]}-{link.rank}")
