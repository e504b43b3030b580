"""pytest-cov across workers: each measures into its own file, and a last one reports on them all."""

import glob
import os
import shutil
import zlib
from collections.abc import Generator
from typing import Any

import pytest

from ..messages.results import Coverage
from ..process.link import Link


def is_measured(config: pytest.Config) -> bool:
    return getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None) is not None


def options(config: pytest.Config) -> str:
    given = vars(config.known_args_namespace).items()
    return repr(
        [str(config.invocation_params.dir), sorted((name, value) for name, value in given if name.startswith("cov_"))]
    )


def _suffix(config: pytest.Config) -> str:
    """Of the data files. Suites that measure the same sources add up."""
    measured = repr([str(config.invocation_params.dir), sorted(map(str, config.known_args_namespace.cov_source))])
    return f"{zlib.crc32(measured.encode()):x}.coverage"


class SharedCoverage:
    def __init__(self, link: Link) -> None:
        self._link = link

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        if getattr(early_config.known_args_namespace, "cov_source", None) and self._link.job.role != "coverage":
            # What runs only under an intervention is not the suite's coverage.
            suffix = (
                "throwaway" if self._link.job.change or self._link.job.role == "controller" else _suffix(early_config)
            )
            os.environ["COVERAGE_FILE"] = self._link.path(suffix)
        yield

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not is_measured(session.config):
            return
        plugin: Any = session.config.pluginmanager.get_plugin("_cov")
        if self._link.job.role == "coverage":
            data_file = plugin.cov_controller.cov.config.data_file
            for part in glob.glob(os.path.join(glob.escape(self._link.job.folder), f"*.{_suffix(session.config)}")):
                shutil.copyfile(part, f"{data_file}.{os.path.basename(part)}")
        else:
            plugin.options.cov_report = plugin.cov_controller.cov_report = {}
            plugin.options.cov_fail_under = None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._link.job.role == "coverage" and is_measured(session.config):
            plugin: Any = session.config.pluginmanager.get_plugin("_cov")
            total, least = plugin.cov_total or 0, plugin.options.cov_fail_under
            short = least and session.testsfailed and total < least
            shortfall = f"Coverage is {total:.2f}%, and --cov-fail-under is {least}." if short else None
            self._link.send(Coverage(plugin.cov_report.getvalue(), shortfall))
