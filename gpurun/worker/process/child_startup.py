"""Has the Pythons that a test starts run startup/sitecustomize.py, and gives it its orders in the environment."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from ..patches import patching
from . import children

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")

_orders: list[Callable[[], Mapping[str, str]]] = []


def add(orders: Callable[[], Mapping[str, str]]) -> None:
    """It is asked once for each child, and may give no variables."""
    if not _orders:
        children.before_each_program(_add_to_environment)
        patching.wrap("multiprocessing.popen_spawn_posix:Popen._launch", _spawn)
    _orders.append(orders)


def _additions(environment: Mapping[str, str]) -> dict[str, str]:
    added = {name: value for orders in _orders for name, value in orders().items()}
    return added and {**added, "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, environment.get("PYTHONPATH")]))}


def _add_to_environment(command: Any, options: dict[str, Any]) -> None:
    environment = os.environ if options.get("env") is None else options["env"]
    if children.may_run_the_project(command) and (added := _additions(environment)):
        options["env"] = {**environment, **added}


def _spawn(real: Callable[..., None], /, *args: Any) -> None:
    added = _additions(os.environ)
    before = {name: os.environ.get(name) for name in added}
    os.environ.update(added)
    try:
        real(*args)
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})
