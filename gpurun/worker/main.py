"""A worker's life, from its job file to its exit."""

import atexit
import contextlib
import importlib
import json
import sys

from . import interventions  # noqa: F401  so that a job can name one
from .collect import entries
from .kernels import sanitizer
from .messages.job import ForAMap, Preload, Simulate
from .messages.protocol import Ready, Refused, Stop
from .process import process_group, reads, streams
from .process.link import Link, read_job

OLDEST_PYTEST = (7, 4)


def main(job_file: str) -> None:
    with open(job_file, encoding="utf-8") as file:
        job = read_job(json.load(file))
    process_group.enter(job)
    sanitizer.enter(job)
    link = Link(job)
    streams.open_log(link)
    if problem := _check_pytest():
        link.send(Refused(f"{sys.executable} {problem}", usage=False))
        return
    _serve(link)


def _serve(link: Link) -> None:
    """A fork ends as any process does, so that native code's exit handlers run, and a crash in them shows."""
    from .collect import catalogue
    from .fork import inheritance
    from .reporting import identity
    from .sessions.controller import ControllerSession
    from .sessions.worker import WorkerSession

    atexit.register(streams.close_those_left_open)  # the first, and so the last to run
    atexit.register(catalogue.free_the_items)
    if not link.job.settings.find(Simulate):
        reads.watch()
    if mapping := link.job.settings.find(ForAMap):
        _follow_the_project(link, mapping)
    identity.assume(link.job)
    if link.job.role in ("template", "preloader"):
        inheritance.watch()
    if not (preload := link.job.settings.find(Preload)) or _preload(link, preload):
        (ControllerSession if link.job.role == "controller" else WorkerSession)(link).run()


def _follow_the_project(link: Link, mapping: ForAMap) -> None:
    from .reach import inputs, packages, trail

    trail.own_packages |= packages.survey(mapping.checkout, *link.job.tests.entries).own
    if mapping.records:
        inputs.watch()


def _check_pytest() -> str | None:
    try:
        import pytest
    except ImportError as error:
        return f"cannot import pytest ({error}). Install pytest there, or choose another with --python."
    if getattr(pytest, "version_tuple", (0, 0))[:2] < OLDEST_PYTEST:
        return f"has pytest {pytest.__version__}, which is too old. Install 7.4 or later there."
    return None


def _preload(link: Link, preload: Preload) -> bool:
    """Imports the heavy modules once. Returns True in each forked child, which then collects."""
    from .fork import forking, safety

    for name in entries.imported_by(link.job.tests.entries, preload.if_imported):
        with contextlib.suppress(Exception):  # the tests will meet that themselves
            importlib.import_module(name)
    for name in preload.modules:
        try:
            importlib.import_module(name)
        except Exception as error:
            link.send(Refused(f"preload: {name!r} cannot be imported: {error!r}", usage=True))
            return False
    link.send(Ready(safety.obstacle(link)))
    return not isinstance(forking.serve(link), Stop)
