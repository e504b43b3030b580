"""Times Triton's autotuner, or under `autotune` takes its place and chooses a config with no timing."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import pytest

from ..kernels.triton_launches import identify
from ..messages.evidence import TunedKernel, Tuning
from ..messages.job import Autotune, Job
from ..messages.protocol import RunCases
from ..messages.results import Result
from ..messages.serialize import ADDRESS
from ..patches import patching
from ..source.code import unwrapped
from .probe import Probe

_AUTOTUNER = "triton.runtime.autotuner:Autotuner"
# What the autotuner itself takes to mean that a config does not suit this device or these arguments.
_UNFIT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")
_WANTED, _FIRST, _PASSED_OVER = [0.0] * 3, [1.0] * 3, [math.inf] * 3  # in place of a timing's quantiles


class _Settled(dict[str, Any]):
    """The autotuner's table of one launch's arguments, once a config that fits has been found for it."""


class TuningProbe(Probe):
    """Only the timing is replaced, so a library's pruning, its subclasses and the autotuner's cache work as usual."""

    def __init__(self, mode: Autotune | None = None) -> None:
        self.imposed = mode  # in place of the supervisor's order
        self._mode: Autotune = "off"
        self.wanted: dict[str, str] = {}  # a config for each kernel
        self._seen = Tuning()
        self._cached: list[tuple[Any, set[object]]] = []  # autotuners, with the keys that a case has added
        patching.wrap(f"{_AUTOTUNER}._bench", self._bench)
        patching.wrap(f"{_AUTOTUNER}.check_disk_cache", self._check_disk_cache)

    def begin(self, job: Job, order: RunCases) -> None:
        self._mode = self.imposed or order.autotune
        if self._mode == "all":
            patching.wrap(f"{_AUTOTUNER}.run", self._run)

    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> Tuning | None:
        while self._cached:  # so that the next case is offered its configs too
            tuner, keys = self._cached.pop()
            for key in keys:
                tuner.cache.pop(key, None)
        if not (self._seen.seconds or self._seen.kernels):
            return None
        seen, self._seen = self._seen, Tuning()
        return seen

    def _check_disk_cache(self, real: Callable[..., bool], tuner: Any, /, *args: Any) -> bool:
        """An untimed choice must never be saved as if it had won, nor a saved winner take its place."""
        if self._mode == "off":
            return real(tuner, *args)
        args[-1]()
        return False

    def _bench(self, real: Callable[..., Any], tuner: Any, /, *args: Any, config: Any, **meta: Any) -> Any:
        __tracebackhide__ = True
        if self._mode == "off":
            began = time.perf_counter()
            timing = real(tuner, *args, config=config, **meta)
            self._seen.seconds += time.perf_counter() - began
            return timing
        if self._mode == "all":
            key, tuned = self._record_of(tuner)
            _add(tuned.offered, config)
            if self.wanted.get(key) == _spelled(config):
                return _WANTED if fits(tuner, config, args, meta) else _PASSED_OVER
        if not isinstance(tuner.nargs, _Settled) and fits(tuner, config, args, meta):
            tuner.nargs = _Settled(tuner.nargs)
            return _FIRST
        return _PASSED_OVER

    def _run(self, real: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        _, tuned = self._record_of(tuner)
        arrays = (one for one in (*args, *kwargs.values()) if hasattr(one, "numel"))
        tuned.size, before = max(tuned.size, sum(one.numel() for one in arrays)), set(tuner.cache)
        try:
            return real(tuner, *args, **kwargs)
        finally:
            if added := tuner.cache.keys() - before:
                self._cached.append((tuner, added))
            if hasattr(tuner, "best_config"):
                _add(tuned.used, tuner.best_config)

    def _record_of(self, tuner: Any) -> tuple[str, TunedKernel]:
        kernel = identify(tuner)
        key, line = f"{kernel.file}:{kernel.name}", unwrapped(tuner).__code__.co_firstlineno
        return key, self._seen.kernels.setdefault(key, TunedKernel(kernel.name, kernel.file, line))


def fits(tuner: Any, config: Any, args: tuple[Any, ...], meta: dict[str, Any]) -> bool:
    """Compiles and loads the kernel, and does not launch it."""
    __tracebackhide__ = True
    settings = {**meta, **config.all_kwargs()}
    try:
        if config.pre_hook:
            config.pre_hook({**tuner.nargs, **settings})
        compiled = tuner.fn.run(*args, **{**settings, "warmup": True})
        if hasattr(compiled, "_init_handles"):
            compiled._init_handles()
            _raise_if_refused(compiled)
    except Exception as error:
        if not any(kind.__name__ in _UNFIT for kind in type(error).__mro__):
            raise
        return False
    return True


def _raise_if_refused(compiled: Any) -> None:
    """Loading raises only the first time. After that, Triton keeps the error in place of the kernel's launcher."""
    if isinstance(compiled.run, functools.partial):
        compiled.run()


def _spelled(config: Any) -> str:
    settings = (f"{name}={value}" for name, value in config.all_kwargs().items() if (name, value) != ("num_ctas", 1))
    return ADDRESS.sub("0x", ", ".join(settings))


def _add(configs: list[str], config: Any) -> None:
    if (text := _spelled(config)) not in configs:
        configs.append(text)
