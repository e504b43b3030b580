"""Parametrizes a test with an axis's values where it takes that argument and nothing provides it."""

from collections.abc import Generator
from typing import Any

import pytest

from ..patches import pytest_compat

_SCOPES = ("function", "class", "module", "package", "session")


class Supply:
    def __init__(self, axes: dict[str, list[Any]]) -> None:
        self._axes = axes
        self.functions: set[object] = set()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        yield
        fixtures = pytest_compat.fixtures_while_parametrizing(metafunc)
        provided = fixtures.keys() | pytest_compat.parametrized_names(metafunc)
        for name, values in self._axes.items():
            if name in metafunc.fixturenames and name not in provided:
                # A wider fixture may be the one that takes the argument.
                takers = [fixture.scope for fixture in fixtures.values() if name in fixture.argnames]
                scope = max(takers, key=_SCOPES.index, default=None)
                metafunc.parametrize(name, values, ids=_label, scope=scope)
                self.functions.add(metafunc.function)


def _label(value: object) -> str | None:
    """pytest numbers lists by position, which would rename cases whenever the axis grows."""
    if isinstance(value, dict):
        value = list(value.values())
    return "_".join(_label(one) or str(one) for one in value) if isinstance(value, list) else None
