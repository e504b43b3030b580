"""Decides whether forks can share the session that pytest has begun."""

from collections.abc import Container

import pytest

from ..files import paths
from ..patches import pytest_compat
from ..reporting import coverage, hooks, identity
from . import inheritance


def obstacle(config: pytest.Config, test_files: Container[str]) -> str | None:
    if coverage.is_measured(config):
        return "coverage is being measured"
    # What they end was begun once, and the first fork to finish would end it for all.
    for hook in ("pytest_sessionfinish", "pytest_unconfigure", "pytest_runtestloop"):
        if source := next(filter(paths.is_the_suites, hooks.sources(config, hook)), None):
            return f"{paths.shown(source)} implements {hook}"
    # It would show when the hook runs. By then, the other workers could have collected too.
    for one in config.hook.pytest_collection_modifyitems.get_hookimpls():
        if identity.is_asked_for_by(one.function):
            return f"{paths.shown(hooks.source(one))} asks for its worker's id during collection"
    for source in inheritance.exit_handlers:
        if source in test_files or source.endswith("conftest.py"):
            return f"{paths.shown(source)} registered an exit handler"
    if pytest_compat.has_made_basetemp(config):
        return "pytest's base temporary folder was made during collection"
    return None
