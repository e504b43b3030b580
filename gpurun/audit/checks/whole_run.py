"""Checks of the matrix and of the run as a whole, which no one case shows."""

from collections.abc import Callable, Iterator

from gpurun.attempts.observations import Observations
from gpurun.audit.causes import Cause
from gpurun.hardware import architectures
from gpurun.plan import cover
from gpurun.worker.messages.results import bounded


def noticed(wanted: str) -> Callable[[Observations], Iterator[Cause]]:
    """The check for a kind that planning comes upon."""

    def check(seen: Observations) -> Iterator[Cause]:
        for (kind, place), notice in seen.plan.notices.items():
            if kind == wanted:
                file, suite = notice.suite.path_of(place.file), notice.suite.name
                yield Cause(notice.message, notice.count, file, place.line, suite, example=notice.nodeid)

    return check


def unknown_architecture(seen: Observations) -> Iterator[Cause]:
    machine = seen.plan.machine
    if machine.architecture not in (architectures.CPU, *architectures.KNOWN):
        yield Cause(f"{machine.architecture} is unknown, so it has only features that carry forward.")


def unclean_exits(seen: Observations) -> Iterator[Cause]:
    for suite, fault in seen.unclean[:1]:
        count, shown = len(seen.unclean), fault.detail or fault.output
        yield Cause(
            fault.message or "", count, fault.file, fault.line, suite.name, source=shown and bounded(shown, 3000)
        )


def low_coverage(seen: Observations) -> Iterator[Cause]:
    if seen.coverage and seen.coverage.shortfall:
        yield Cause(seen.coverage.shortfall)


def unlisted_files(seen: Observations) -> Iterator[Cause]:
    message = "No suite lists this file, so its tests never run. Add it to `tests`, or narrow `cover`."
    unlisted = {
        path: matrix.suites[0]
        for matrix in (seen.asked.matrices if seen.asked.mode.judge != "nobody" else ())
        for path in cover.unlisted_files(matrix, seen.collections)
        if not cover.is_ignored(path, matrix.suites[0], seen.plan.machine)
    }
    for path, suite in unlisted.items():
        yield Cause(message, file=suite.path_of(path), line=1, suite=suite.name)
