"""What a map needs to know of a collection, to tell what has changed since another."""

import hashlib
import os
import sys

import pytest

from ..files import paths
from ..messages.job import ForAMap, Job
from ..messages.results import Facts
from ..patches import pytest_compat
from ..process.loaded_modules import namespace
from ..reach import packages, trail
from ..source.code import unwrapped


def add(facts: Facts, asked: ForAMap, job: Job, config: pytest.Config) -> None:
    # One conftest takes another's place in sys.modules.
    modules = [*sys.modules.values(), *config.pluginmanager.get_plugins()]
    named = {(one.get("__name__"), one.get("__file__")) for one in map(namespace, modules)}
    own = [(str(name), file) for name, file in named if isinstance(file, str) and trail.is_followed(file)]
    facts.modules = sorted({*own, *(("", file) for file in facts.files if file.endswith(".py"))})
    facts.installed = packages.survey(asked.checkout, *job.tests.entries).checksums
    facts.folders = [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]
    facts.configuration = str(config.inipath) if config.inipath else None


def fixtures(item: pytest.Item) -> str:
    """A new fixture may be used by all, or take another's place, with no change to a test."""
    functions = ((name, one.func) for name, one in pytest_compat.fixtures_of(item).items())
    places = [(name, getattr(one, "__qualname__", ""), _file_of(one)) for name, one in functions]
    return hashlib.blake2b(repr(places).encode(), digest_size=4).hexdigest()


def _file_of(function: object) -> str:
    return paths.shown(written.__code__.co_filename) if (written := unwrapped(function)) else ""
