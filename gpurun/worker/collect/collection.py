"""Steers pytest's collection, so that one bad file costs that file and no other."""

import types
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from ..files import paths
from ..messages.evidence import Evidence
from ..messages.protocol import Collecting
from ..messages.results import Result, Uncollected
from ..patches import pytest_compat
from ..process.link import Link
from ..reporting import outcomes
from . import entries


class Collection:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._avoid = list(link.job.tests.avoid)
        self._stack: list[str] = []
        self.entries = [entries.read(text) for text in link.job.tests.entries]
        self.files: dict[str, None] = {}
        self.records: list[Uncollected] = []
        self.is_also_wanted: Callable[[str], bool] = lambda file: False
        self.examine_error: Callable[[BaseException], Evidence | None] = lambda error: None
        self.deselected: list[pytest.Item] = []

    @property
    def uncollected(self) -> list[str]:
        return [*self._link.job.tests.avoid, *(record.path for record in self.records)]

    @property
    def arguments(self) -> list[str]:
        return list(dict.fromkeys(argument for entry in self.entries for argument in entry.arguments))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        pytest_compat.wrap_conftest_import(early_config, self._import_conftest)
        yield

    def _import_conftest(self, path: Path, load: Callable[[], Any]) -> Any:
        """pytest would give up altogether if an early one failed."""
        folder = str(path.parent)
        if not self._is_avoided(folder):
            self._enter(folder)
            try:
                return load()
            except (Exception, pytest.skip.Exception, pytest.fail.Exception, SystemExit) as error:
                cause = error.__cause__ or error
                self._record(paths.shown(folder), folder, outcomes.of_import(cause), cause)
                self._avoid.append(folder)
            finally:
                self._leave()
        return types.ModuleType("conftest")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None]:
        config = session.config
        for entry in self.entries:
            if config.option.pyargs and not entry.locations:
                entry.locate_module()
        absent = {entry.arguments[0] for entry in self.entries if not entry.locations}
        config.args[:] = [argument for argument in config.args if argument not in absent]
        yield

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_pass_over(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        path, job = str(collector.path), self._link.job
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        wanted = job.tests.only is None or paths.contains(job.tests.only, path)
        wanted = wanted or self.is_also_wanted(paths.shown(path))
        if is_file and wanted:
            self.files[path] = None
        # Folders are always listed: pytest gives up if it cannot reach a path that it was given.
        if is_file and (job.role in ("survey", "coverage", "controller") or not wanted or self._is_avoided(path)):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any]:
        if isinstance(collector, pytest.Session):
            yield
            return
        path = str(collector.path)
        self._enter(path)
        outcome = yield
        self._leave()
        error: BaseException | None
        if outcome.excinfo and isinstance(outcome.excinfo[1], (SystemExit, pytest.exit.Exception)):  # at import
            result = outcomes.of_import(error := outcome.excinfo[1])
        elif outcome.excinfo or outcome.get_result().passed:
            return
        else:
            excinfo = getattr(getattr(outcome.get_result(), "call", None), "excinfo", None)
            result = outcomes.of_collection(outcome.get_result(), error := excinfo and excinfo.value)
        outcome.force_result(pytest.CollectReport(collector.nodeid, "passed", None, []))
        inside = collector.nodeid.partition("::")[2]
        self._record(paths.shown(path) + (f"::{inside}" if inside else ""), path, result, error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
        if len(config.args) > 1 and not config.option.keepduplicates:
            items[:] = _without_overlap(items)
        yield

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected.extend(items)

    def _is_avoided(self, path: str) -> bool:
        return any(paths.contains(avoided, path) for avoided in self._avoid)

    def _record(self, nodeid: str, path: str, result: Result, error: BaseException | None) -> None:
        if error:
            result.evidence.add(self.examine_error(error))
        self.records.append(Uncollected(nodeid, path, result))
        self._link.send(self.records[-1])

    def _enter(self, path: str) -> None:
        self._stack.append(path)
        self._link.send(Collecting(path, paths.shown(path)))

    def _leave(self) -> None:
        self._stack.pop()
        path = self._stack[-1] if self._stack else None
        self._link.send(Collecting(path, path and paths.shown(path)))


def _without_overlap(items: list[pytest.Item]) -> list[pytest.Item]:
    """What two entries both reach counts once. pytest may have collected it twice, each time under a new parent."""
    parents: dict[object, object] = {}
    unique = {id(item): item for item in items}.values()
    return [one for one in unique if parents.setdefault((one.path, one.nodeid, type(one)), one.parent) is one.parent]
