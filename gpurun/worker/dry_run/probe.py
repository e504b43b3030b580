"""How far a case got without data, and the fault that would end it on the real GPU."""

import contextlib
import re
import resource
import traceback
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from ..device.machine import DeviceUse, SimulatedMachine
from ..files import paths
from ..messages.results import Flaw, Followed, Result, bounded, clipped
from ..patches import patching, pytest_compat
from ..probes import tuning
from ..probes.probe import Probe
from ..simulation.skips import SKIPS
from ..source import influences, sites, syntax, tracing
from . import passing_over
from .compiler import Compiler
from .device import Device, TooSlow

_MOST_BYTES = 4 << 30  # that a worker may add to its memory
_WHATEVER_THE_VALUES = (
    AssertionError,
    AttributeError,
    IndexError,
    KeyError,
    NameError,
    RuntimeError,
    TypeError,
    ValueError,
)
_OF_THE_DRY_RUN = re.compile(
    r"meta|cuda|(?<!argument ')device|\bcpu\b|allocate|fake|data.dependent|mock|not implemented", re.IGNORECASE
)


class DryRunProbe(Probe):
    def __init__(self, machine: SimulatedMachine, folder: str, *, all_configs: bool) -> None:
        self._machine, self._device = machine, Device()
        self._compiler = Compiler(machine, self._device, folder)
        self._followed = Followed()
        if all_configs:
            patching.wrap("triton.runtime.autotuner:Autotuner._bench", self._compile_each_config)
        passing_over.rewrite_the_project()
        _cap_the_memory()

    def start(self, item: pytest.Item) -> None:
        self._machine.in_case, self._followed, self._compiler.shared_memory = True, Followed(), {}
        passing_over.check.any_was_cut_short = False
        self._device.begin_a_case()
        pytest_compat.shorten_failures(item)

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_protocol")
    def pytest_run_without_data(self) -> Generator[None]:
        with self._device.operations:
            yield

    def reported(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        is_first = not (self._followed.flaw or self._followed.cut_short)
        if error and is_first and report.when != "teardown" and not isinstance(error, SKIPS):
            flaw, cut_short = self._judge(item, error)
            if not self._device.made_up and not hasattr(report, "wasxfail"):
                self._followed.flaw = flaw
            self._followed.cut_short = cut_short
            frames = [one for one in traceback.extract_tb(error.__traceback__) if not paths.is_machinery(one.filename)]
            said = traceback.format_list(frames) + traceback.format_exception_only(error)
            self._followed.traceback = bounded("".join(said), 3000)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Followed:
        followed, self._machine.in_case = self._followed, False
        followed.cut_short = self._device.made_up or followed.cut_short
        followed.shared_memory, followed.peak_gb = self._compiler.shared_memory, self._device.operations.peak / 1e9
        return followed

    def _judge(self, item: pytest.Item, error: BaseException) -> tuple[Flaw | None, str | None]:
        """Either the case would fail so on the real GPU, or this is as far as it can be followed."""
        causes = _chain(error)
        if flaw := next((vars(one)["gpurun_flaw"] for one in causes if "gpurun_flaw" in vars(one)), None):
            return flaw, None
        if isinstance(error, TooSlow):
            return None, str(error)
        stack = sites.raised_at(error)
        own = [site for site in stack if paths.is_the_projects(site.path)]
        said = clipped(traceback.format_exception_only(type(error), error)[-1].strip().partition("\n")[0], 300)
        said = "a use of the real device" if isinstance(error, DeviceUse) else said
        tests = [site for site in own if site.path == str(item.path)]
        if not tests or not all(map(self._is_certain, causes)) or _asks_this_host(own[-1]):
            return None, f"{own[-1]} stops with {said}" if own else said
        at, raised = tests[-1], "" if own[-1] is tests[-1] else f" It is raised at {own[-1]}."
        source = syntax.excerpt(at.path, at.line, at.line)
        return Flaw("would_fail", f"{said.removesuffix('.')}.{raised}", paths.shown(at.path), at.line, source), None

    def _is_certain(self, error: BaseException) -> bool:
        """Not if the rules for `meta`, our own stand-ins or a comparison of values had a part in it."""
        innermost = sites.steps_of(error)[-1].tb_frame.f_code.co_filename if error.__traceback__ else ""
        is_of_the_kind = isinstance(error, _WHATEVER_THE_VALUES) and not isinstance(error, NotImplementedError)
        return is_of_the_kind and not (
            self._device.left_the_device
            or _OF_THE_DRY_RUN.search(str(error))
            or "/numpy/" in innermost
            or (isinstance(error, NameError) and passing_over.check.any_was_cut_short)
        )

    def _compile_each_config(
        self, bench: Callable[..., Any], tuner: Any, /, *args: Any, config: Any, **meta: Any
    ) -> Any:
        tuning.fits(tuner, config, args, meta)
        return bench(tuner, *args, config=config, **meta)


def _chain(error: BaseException | None) -> list[BaseException]:
    found: list[BaseException] = []
    while error and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def _asks_this_host(site: sites.Site) -> bool:
    """Or reads a name that it failed to import here."""
    asked = (tracing.of(site, part) for step in site.steps[:1] for part in syntax.own_expressions(step.node))
    return any(influences.of_kind(one, "package", "unsimulated", "compiled") for one in asked)


def _cap_the_memory() -> None:
    with contextlib.suppress(OSError, ValueError):
        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + _MOST_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
