"""What the supervisor needs to know of a collection, besides its cases."""

import pytest

from ..messages.job import Describe
from ..messages.results import Facts
from ..process import loaded_modules
from ..reporting import coverage, hooks
from . import environment
from .catalogue import Catalogue


def gather(facts: Facts, asked: Describe, catalogue: Catalogue, files: list[str], config: pytest.Config) -> None:
    facts.entries = list(catalogue.entries)
    facts.files = files
    facts.sources = [*files, *(loaded_modules.Sources().new() or ()), *loaded_modules.package_folders()]
    facts.sources += [str(config.inipath)] if config.inipath else []
    facts.constants = catalogue.constants(asked.constants)
    facts.packages = environment.packages(asked.packages)
    facts.variables = environment.variables(asked.variables)
    facts.has_reporting_hooks = hooks.report_on_the_run(config)
    facts.coverage = coverage.is_measured(config)
    facts.coverage_options = coverage.options(config)
