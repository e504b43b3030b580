"""A session that runs no test. Like xdist's controller, it begins before the workers and hears of all their cases."""

import os
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator
from types import SimpleNamespace
from typing import Any

import pytest

from ..collect.collection import Collection
from ..execute import overrides
from ..execute.ending import Ending
from ..files import paths
from ..messages.job import Control, OneOfMany
from ..messages.protocol import Concluded, Ready, Replay, SessionEnded, WorkerInputs
from ..messages.results import FAILURES
from ..patches import pytest_compat
from ..probes import recording
from ..process.link import Link
from ..reporting import coverage, hooks, identity, log_file, own_files, terminal

# The workers have called these, with the cases.
_OF_COLLECTION = ("pytest_collection_modifyitems", "pytest_collection_finish", "pytest_runtestloop")


class ControllerSession:
    def __init__(self, link: Link) -> None:
        self._link, self._ending, self._summaries = link, Ending(), terminal.Summaries(link)
        self._cases: list[Concluded] = []
        self._nodes: list[SimpleNamespace] = []

    def run(self) -> None:
        link, collection = self._link, Collection(self._link)
        log_file.share(link)
        plugins = [overrides.Overrides(link), coverage.SharedCoverage(link), collection, self._summaries, self]
        status, log = self._ending.run(link, collection.arguments, plugins)
        failed = any(case.outcome in FAILURES for case in self._cases)
        failure = self._ending.failure(status, log, cases_failed=failed, blamed=None)
        # A hook that reads no report judges what only a worker has, and finds nothing here.
        counts = failure and failure.file and hooks.reads_reports(os.path.join(paths.ROOT, failure.file))
        link.send(SessionEnded(failure if counts else None, [], not self._cases, True, self._summaries.by_source))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None]:
        """It goes through the folders, and so finds their conftests, but imports no test file."""
        self._silence(session.config)
        yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._silence(self._config)

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def _silence(self, config: pytest.Config) -> None:
        pytest_compat.silence(config, _OF_COLLECTION, lambda one: paths.is_the_suites(hooks.source(one)))
        pytest_compat.silence(config, hooks.OF_XDIST, lambda one: identity.needs_xdist_itself(hooks.source(one)))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config, link = session.config, self._link
        terminal.take_over_warning_limit(config)
        config.option.tbstyle = "no"
        link.send(WorkerInputs(list(self._configure_nodes(config))), Ready())
        if not isinstance(order := link.receive(), Replay):
            own_files.protect(lambda path: True)
            return True
        self._cases, recorded = order.cases, recording.read(link.job)
        session.testscollected = len(self._cases)
        is_apart: Callable[[str], bool] = lambda path: hooks.gathers_in_workers(config, path)  # noqa: E731
        pytest_compat.silence(config, ["pytest_terminal_summary"], lambda one: is_apart(hooks.source(one)))
        own_files.protect(is_apart, recorded.appended)
        for case in self._cases:
            self._replay(session, case, recorded)
        for number, output in recorded.outputs if self._nodes else ():
            node = SimpleNamespace(**vars(self._nodes[number % len(self._nodes)]), workeroutput=output)
            self._call(getattr(config.hook, "pytest_testnodedown", None), node=node, error=None)
        return True

    def _configure_nodes(self, config: pytest.Config) -> Iterator[dict[str, Any]]:
        """Gives what the hooks have added for each worker."""
        control = self._link.job.settings[Control.__name__]
        for number in range(control.workers):
            given = identity.base_input(OneOfMany(number, control.workers, control.run_id))
            node = SimpleNamespace(config=config, workerinput=dict(given), gateway=SimpleNamespace(id=f"gw{number}"))
            self._nodes.append(node)
            self._call(getattr(config.hook, "pytest_configure_node", None), node=node)
            yield recording.plain({name: value for name, value in node.workerinput.items() if name not in given})

    def _replay(self, session: pytest.Session, case: Concluded, recorded: recording.Recorded) -> None:
        config, path = session.config, session.config.invocation_params.dir / case.nodeid.partition("::")[0]
        saved = recorded.reports.get(case.key) if case.outcome not in ("crashed", "timeout") else None
        reports = [config.hook.pytest_report_from_serializable(config=config, data=one) for one in saved or ()]
        reports = reports or [_made_up(case, os.path.relpath(path, config.rootpath))]
        hook, place = session.gethookproxy(path), {"nodeid": reports[0].nodeid, "location": reports[0].location}
        self._call(hook.pytest_runtest_logstart, **place)
        for report in reports:
            self._call(hook.pytest_runtest_logreport, report=report)
        self._call(hook.pytest_runtest_logfinish, **place)
        for text, category, file, line in recorded.warnings.get(case.key, ()):
            kind = type(category, (Warning,), {})
            said = {"warning_message": warnings.WarningMessage(kind(text), kind, file, line), "location": None}
            hook.pytest_warning_recorded.call_historic(kwargs={**said, "when": "runtest", "nodeid": place["nodeid"]})

    def _call(self, hook: Any, **arguments: object) -> None:
        """A plugin that fails here needs what only a worker has. So it is left to the workers, which have called it."""
        try:
            hook and hook(**arguments)
        except Exception as error:
            files = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
            at_fault = [one for one in hook.get_hookimpls() if hooks.source(one) in files]
            if not (at_fault := [one for one in at_fault if not paths.is_machinery(hooks.source(one))]):
                raise
            names = (*hooks.ON_REPORTS, *hooks.OF_XDIST, "pytest_terminal_summary")
            pytest_compat.silence(self._config, names, lambda one: one.plugin is at_fault[-1].plugin)
            own_files.protect(hooks.source(at_fault[-1]).__eq__)
            self._call(hook, **arguments)


def _made_up(case: Concluded, file: str) -> pytest.TestReport:
    """For a case that left no report: it crashed, or its result is from the run that this one resumes."""
    name = case.nodeid.partition("::")[2]
    outcome: Any = "failed" if case.outcome in FAILURES else "passed" if "passed" in case.outcome else "skipped"
    why = {"failed": case.message, "skipped": (file, 0, case.message or "")}.get(outcome)
    marked: dict[str, Any] = {"wasxfail": ""} if case.outcome.startswith("x") else {}
    return pytest.TestReport(
        f"{file}::{name}", (file, None, name), {}, outcome, why, "call", duration=case.duration, **marked
    )
