"""What the supervisor needs to know of a collection, besides its cases."""

from __future__ import annotations

import pytest

from .. import sources
from ..execute import coverage
from ..job import Describe
from ..reporting import hooks
from ..results import Facts
from . import environment
from .catalogue import Catalogue


def gather(facts: Facts, asked: Describe, catalogue: Catalogue, files: list[str], config: pytest.Config) -> None:
    facts.entries = list(catalogue.entries)
    facts.files = files
    facts.sources = [*files, *(sources.Sources().new() or ()), *sources.package_folders()]
    facts.sources += [str(config.inipath)] if config.inipath else []
    facts.constants = catalogue.constants(asked.constants)
    facts.packages = environment.packages(asked.packages)
    facts.variables = environment.variables(asked.variables)
    facts.has_reporting_hooks = hooks.report_on_the_run(config)
    facts.coverage = coverage.is_measured(config)
    facts.coverage_options = coverage.options(config)
