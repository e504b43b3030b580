"""Where a report goes."""

import importlib
import os
import sys
from collections.abc import Callable, Collection, Iterable

from gpurun.audit.report import Report, of_problem
from gpurun.base import files
from gpurun.base.errors import Exit, InputError
from gpurun.changes import maps
from gpurun.changes.maps import Map
from gpurun.cli import debug_log
from gpurun.cli.options import Request
from gpurun.reports import json
from gpurun.reports.console import Screen
from gpurun.reports.terminal import summary
from gpurun.run.state import State

# Each option, and the module of gpurun.reports whose `render(report)` gives its bytes.
FORMATS = {"json": "json", "junit_xml": "junit", "markdown": "markdown", "html": "html", "kernel_lcov": "lcov"}
_NEVER_A_REPORT = (".toml", ".py")


class Outputs:
    def __init__(self, request: Request) -> None:
        """Refuses before the run what could not be written after it."""
        self.targets, self.request = _targets(request), request
        log = files.portable(request.debug_log) if request.debug_log else None
        if log == files.STDOUT:
            log = "/dev/stderr"
        self._map = files.portable(request.save_map) if request.save_map else None
        targets = [*self.targets.values(), *filter(None, [log, self._map])]
        self._places = places = [target if target == files.STDOUT else os.path.realpath(target) for target in targets]
        for target, place in zip(targets, places, strict=True):
            if places.count(place) > 1 and place != os.devnull:
                raise InputError(f"{target}: two reports cannot go to one place. Give each its own path.")
            if target.endswith(_NEVER_A_REPORT):
                raise InputError(f"{target}: a report would overwrite this. Put the report's path after its option.")
            files.check_writable(target)
        if log:
            debug_log.start(log)
        self.screen = Screen(sys.stderr if files.STDOUT in places else sys.stdout)

    def withdraw_earlier(self) -> None:
        """If this run is killed, the last one's files must not speak for it."""
        earlier = {module: one for module, one in _replaceable(self.request).items() if files.is_replaced(one)}
        _write(of_problem("The run has begun, and has not ended.", Exit.INCOMPLETE), earlier)

    def write(self, report: Report) -> None:
        """One file that cannot be written does not cost the others, which then say so."""
        if errors := _write(report, self.targets):
            report.exit_code, report.problems = int(Exit.BAD_INPUT), [*report.problems, *errors.values()]
            written = {m: one for m, one in self.targets.items() if m not in errors and files.is_replaced(one)}
            _write(report, written)

    def write_map(self, report: Report, make: Callable[[Collection[str]], Map]) -> None:
        """`make` is told which files are gpurun's own. An interrupt leaves an earlier map as it is."""
        if self._map and report.exit_code != Exit.INTERRUPTED:
            try:
                maps.save(self._map, make(self._places))
            except InputError as error:
                report.exit_code, report.problems = int(Exit.BAD_INPUT), [*report.problems, str(error)]

    def publish(self, report: Report, state: State | None = None) -> int:
        self.write(report)
        _tell_github(report, self.screen)
        summary.show(self.screen, report, verbose=self.request.verbose, saved=lambda: self._saved(report, state))
        return report.exit_code

    def _saved(self, report: Report, state: State | None) -> str | None:
        """So that nobody has to run a long suite again only to read the rest of its report."""
        if os.path.isfile(target := self.targets.get("json", files.STDOUT)):
            return target
        return state.save_report(json.render(report)) if state else None


def publish_refusal(request: Request, problem: str, exit_code: int) -> None:
    """For a command that has ended with no report."""
    report = of_problem(problem, exit_code)
    _write(report, _replaceable(request))
    _tell_github(report, Screen(sys.stderr))


def _targets(request: Request) -> dict[str, str]:
    chosen = {module: getattr(request, option) for option, module in FORMATS.items()}
    return {module: files.portable(target) for module, target in chosen.items() if target is not None}


def _replaceable(request: Request) -> dict[str, str]:
    """Without those that the command reads too, as in `--baseline last.json --json last.json`."""
    read = _places([*request.paths, *request.matrix, *request.profiles, request.baseline, request.timings])
    read |= _places(request.changed_since)
    by_place = {os.path.realpath(target): (module, target) for module, target in reversed(_targets(request).items())}
    return dict(pair for place, pair in by_place.items() if place not in read and not place.endswith(_NEVER_A_REPORT))


def _places(paths: Iterable[str | None]) -> set[str]:
    return {os.path.realpath(files.portable(path)) for path in paths if path}


def _write(report: Report, targets: dict[str, str]) -> dict[str, str]:
    """Returns what went wrong, by format."""
    errors = {}
    for module, target in targets.items():
        try:
            files.write(target, importlib.import_module(f"gpurun.reports.{module}").render(report))
        except InputError as error:
            errors[module] = str(error)
    return errors


def _tell_github(report: Report, screen: Screen) -> None:
    if os.environ.get("GITHUB_ACTIONS", "").lower() in ("", "false", "0"):
        return
    from gpurun.reports import github, markdown

    for annotation in github.annotations(report):
        print(annotation, file=screen.console.file)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            files.write(summary, markdown.render(report), append=True)
        except InputError as error:
            screen.prose(f"No job summary: {error}", style="yellow")
