"""A conftest's own `pytest_runtestloop` would run every case in every worker. It runs the worker's share instead."""

from collections.abc import Callable

import pytest


class ForeignLoop:
    """When that loop comes to its first case, ours runs in its place. What it does before and after still happens."""

    def __init__(self, config: pytest.Config, run_our_loop: Callable[[], None]) -> None:
        self._run_our_loop = run_our_loop
        self._began = self._ended = False
        # Before any wrapper, or pytest-timeout would time all the cases as one.
        config.pluginmanager.add_hookcall_monitoring(self._before_hook, lambda *_: None)

    def _before_hook(self, name: str, implementations: object, arguments: object) -> None:
        if name == "pytest_runtest_protocol":
            self.run_once()

    def run_once(self) -> None:
        if not self._began:
            self._began = True
            self._run_our_loop()
            self._ended = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        return self._ended or None
