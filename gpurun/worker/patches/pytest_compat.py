"""Every private name of pytest's that the worker uses. A new release of pytest should break only this file."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest
from _pytest._code.code import TracebackEntry
from _pytest._code.source import Source
from _pytest.compat import NOTSET
from _pytest.logging import _FileHandler
from _pytest.nodes import Node
from _pytest.outcomes import OutcomeException
from _pytest.skipping import evaluate_condition

_PYTESTS_OWN_GROUPS = ("general", "collect", "debugconfig", "terminal reporting", "logging", "pytest-warnings", "xdist")

__all__ = ["NOTSET", "Node", "OutcomeException", "evaluate_condition"]


def wrap_conftest_import(config: pytest.Config, wrapper: Callable[[Path, Callable[[], Any]], Any]) -> None:
    """`wrapper` gets each conftest's path, and a function that imports it. No hook surrounds that."""
    plugins: Any = config.pluginmanager
    real = plugins._importconftest
    plugins._importconftest = lambda path, *args, **kwargs: wrapper(path, lambda: real(path, *args, **kwargs))


def fixtures_of(item: pytest.Item) -> dict[str, Any]:
    """The definition in force of each fixture that the item uses."""
    return _in_force(getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}))


def fixtures_in_use(asker: Any) -> list[Any]:
    """Of an item or a request, so far. Those that were asked for by name are among them."""
    return list(getattr(getattr(asker, "_request", asker), "_fixture_defs", {}).values())


def autouse_fixtures(item: pytest.Item) -> list[Any]:
    node: Any = item if pytest.version_tuple[:2] >= (8, 1) else item.nodeid
    names = set(item.session._fixturemanager._getautousenames(node))
    return [fixture for name, fixture in fixtures_of(item).items() if name in names]


def fixtures_while_parametrizing(metafunc: pytest.Metafunc) -> dict[str, Any]:
    return _in_force(metafunc._arg2fixturedefs)


def _in_force(definitions: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    return {name: overrides[-1] for name, overrides in definitions.items() if overrides}


def parametrized_names(metafunc: pytest.Metafunc) -> set[str]:
    """pytest 7 keeps direct parameters in `funcargs`."""
    return {name for call in metafunc._calls[:1] for name in (*call.params, *getattr(call, "funcargs", ()))}


def parameters(item: pytest.Item) -> dict[str, Any]:
    return getattr(getattr(item, "callspec", None), "params", {})


def direct_parameters(item: pytest.Item) -> dict[str, Any]:
    """Those that reach the test as they are, and not through a fixture."""
    fixtures, params = fixtures_of(item), parameters(item)
    return {
        name: value
        for name, value in params.items()
        if name not in fixtures or fixtures[name].func.__name__ == "get_direct_param_fixture_func"
    }


def give_fixture_value(fixturedef: Any, request: Any, value: object) -> None:
    fixturedef.cached_result = (value, fixturedef.cache_key(request), None)


def raised_by(item: pytest.Item, call: pytest.CallInfo[None]) -> BaseException | None:
    """pytest's unittest support swaps the exception, and the one that it swaps out has the traceback."""
    excinfo = (getattr(item, "_excinfo", None) or [call.excinfo])[0]
    return excinfo.value if excinfo else None


def tear_down_for(session: pytest.Session, next_item: pytest.Item | None) -> None:
    """Tears down the fixtures that the next item does not share."""
    session._setupstate.teardown_exact(next_item)


def forget_instance(item: pytest.Item) -> None:
    """The item's next run gets a new instance of its class."""
    if vars(item).pop("_instance", None) is not None:
        vars(item)["_obj"] = None


def forget_output(item: pytest.Item) -> None:
    item._report_sections.clear()


def shorten_failures(item: pytest.Item) -> None:
    """Reports on the item get the error's own line, and no traceback."""
    vars(item)["repr_failure"] = vars(item)["_repr_failure_py"] = lambda excinfo, style=None: excinfo.exconly()


def move_basetemp(config: pytest.Config, folder: Path) -> None:
    if factory := getattr(config, "_tmp_path_factory", None):
        factory._given_basetemp, factory._basetemp = folder, None


def has_made_basetemp(config: pytest.Config) -> bool:
    return getattr(getattr(config, "_tmp_path_factory", None), "_basetemp", None) is not None


def is_imported(module: pytest.Module) -> bool:
    """Asking for `obj` would import it."""
    return vars(module).get("_obj") is not None


def silence(config: pytest.Config, hooks: Iterable[str], is_unwanted: Callable[[Any], bool]) -> None:
    """Takes away some implementations of these hooks, and leaves the rest of their plugins."""
    for caller in filter(None, (getattr(config.hook, name, None) for name in hooks)):
        for implementation in filter(is_unwanted, caller.get_hookimpls()):
            caller._remove_plugin(implementation.plugin)


@contextlib.contextmanager
def writing_to(reporter: Any, stream: object) -> Iterator[None]:
    writer = reporter._tw
    before, writer._file = writer._file, stream
    try:
        yield
    finally:
        writer._file = before


def choose_log_file(choose: Callable[[str, str], tuple[str, str]]) -> None:
    """`choose` gets the path and the mode of pytest's `log_file`, and gives those to use."""

    def initialise(handler: logging.FileHandler, path: str, mode: str, encoding: str) -> None:
        logging.FileHandler.__init__(handler, *choose(os.fspath(path), mode), encoding)

    _FileHandler.__init__ = initialise  # type: ignore[method-assign, assignment]


def quote_tracebacks_with(quote: Callable[[str, int, int], str | None]) -> None:
    """It is given a frame's file, first line and current line. Where it gives no source, pytest looks for that."""
    real: Any = TracebackEntry.getsource

    def get_source(entry: TracebackEntry, *args: Any, **kwargs: Any) -> Any:
        text = quote(str(entry.path), entry.getfirstlinesource() + 1, entry.lineno + 1)
        return Source(text) if text else real(entry, *args, **kwargs)

    TracebackEntry.getsource = get_source  # type: ignore[method-assign, assignment]


def stop_logging_to_file(config: pytest.Config) -> None:
    if plugin := config.pluginmanager.get_plugin("logging-plugin"):
        plugin.log_file_handler.setStream(open(os.devnull, "w"))  # noqa: SIM115


@functools.cache
def added_options(config: pytest.Config) -> dict[str, str]:
    """Those of conftests and plugins, each under its flags and under the name that holds its value."""
    parser: Any = config._parser
    groups = [group for group in (parser._anonymous, *parser._groups) if group.name not in _PYTESTS_OWN_GROUPS]
    options = (option for group in groups for option in group.options if option.names())
    return {name: option.names()[-1] for option in options for name in (*option.names(), option.dest)}


def before_each_hook(config: pytest.Config, before: Callable[[str, Any], None]) -> None:
    """It gets the hook's name and its arguments, which it may change. pluggy's own monitoring takes twice as long."""
    real = config.pluginmanager._inner_hookexec

    def call(name: str, implementations: Any, arguments: Any, *more: Any) -> Any:
        __tracebackhide__ = True
        before(name, arguments)
        return real(name, implementations, arguments, *more)

    config.pluginmanager._inner_hookexec = call  # type: ignore[assignment]
