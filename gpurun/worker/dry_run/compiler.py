"""Turns each of Triton's launches into a compilation for the profile's GPU, and holds the result to that GPU's limits.

What is not in Triton's cache is compiled in a fork, so that a crash or a hang of the compiler costs only that kernel.
"""

import contextlib
import fcntl
import os
import pickle
import posix
import signal
import tempfile
import time
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import torch
from triton.runtime.errors import OutOfResources

from ..device.machine import SimulatedMachine
from ..files import paths
from ..kernels import triton_lines
from ..kernels.triton_launches import identify
from ..messages.results import Flaw, clipped
from ..patches import patching
from ..source import syntax
from . import outputs, values
from .device import Device, TooSlow

_LONGEST_SECONDS = 300
_TENSOR_MEMORY_COLUMNS, _THREADS = 512, 1024


class _NotInTheCache(BaseException):
    pass


class _CompileFailure(NamedTuple):
    error: BaseException
    reason: str = ""
    place: tuple[str, int] | None = None  # at which the compiler pointed


class Compiler:
    def __init__(self, machine: SimulatedMachine, device: Device, folder: str) -> None:
        self._gpu, self._device, self._folder = machine.gpus[0], device, folder
        machine.compiles, self._may_compile = True, False
        self._failures: dict[str, _CompileFailure] = {}  # Triton keeps only what has compiled
        self.shared_memory: dict[str, int] = {}  # the most that each kernel has needed, by its file and name
        patching.wrap("triton.runtime.jit:JITFunction.run", self._run)
        patching.wrap("triton.compiler.compiler:ASTSource.make_ir", self._make_ir)
        patching.wrap("triton.experimental.gluon._runtime:GluonASTSource.make_ir", self._make_ir)
        patching.wrap("triton.compiler.compiler:CompiledKernel._init_handles", self._load)

    def _run(self, run: Callable[..., Any], function: Any, /, *args: Any, warmup: bool, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        compiled = self._compiled(function, lambda: run(function, *args, warmup=True, **kwargs))
        if compiled is not None and not warmup:
            kernel = identify(function)
            key = f"{kernel.file}:{kernel.name}"
            self.shared_memory[key] = max(self.shared_memory.get(key, 0), compiled.metadata.shared)
            compiled._init_handles()
            given = {**dict(zip(function.arg_names, args, strict=False)), **kwargs}
            for written in (getattr(given[name], "base", given[name]) for name in outputs.of(function) & given.keys()):
                for one in written if isinstance(written, tuple) else [written]:
                    values.forget(one) if torch.is_tensor(one) else None
        return compiled

    def _make_ir(self, make: Callable[..., Any], source: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._may_compile:
            options = next(one for one in args if hasattr(one, "num_warps"))
            raise _NotInTheCache(f"{source.hash()}{options.hash()}")
        return make(source, *args, **kwargs)

    def _compiled(self, function: Any, compile: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        try:
            return compile()
        except _NotInTheCache as miss:
            key = str(miss)
        began = time.monotonic()
        if key not in self._failures and (failure := self._in_a_fork(key, compile)):
            self._failures[key] = failure
        self._device.deadline += time.monotonic() - began
        if failure := self._failures.get(key):
            said = f"{function.__name__} does not compile: {failure.reason}"
            raise _blamed(failure.error.with_traceback(None), "does_not_compile", said, function, failure.place)
        self._may_compile = True  # it is in the cache now, unless Triton was told to keep none
        try:
            return compile()
        finally:
            self._may_compile = False

    def _in_a_fork(self, key: str, compile: Callable[[], Any]) -> _CompileFailure | None:
        """Another worker that wants the same kernel waits at the lock, and then finds it in the cache."""
        with open(f"{self._folder}/{key}.lock", "w") as lock, tempfile.TemporaryFile() as answer:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (pid := posix.fork()):
                try:
                    self._compile_for_the_parent(compile, answer)
                finally:
                    os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if status == -signal.SIGALRM:
                return _CompileFailure(TooSlow(f"the compiler takes over {_LONGEST_SECONDS} s for a kernel"))
            if status == -signal.SIGKILL:
                return _CompileFailure(MemoryError("the compiler was killed"))
            if status:
                reason = f"the compiler crashed ({signal.strsignal(-status) if status < 0 else status})"
                return _CompileFailure(RuntimeError(reason), reason)
            answer.seek(0)
            return pickle.load(answer) if answer.peek() else None

    def _compile_for_the_parent(self, compile: Callable[[], Any], answer: IO[bytes]) -> None:
        self._may_compile = True
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_LONGEST_SECONDS)
        try:
            compile()
        except BaseException as error:
            sent: BaseException = RuntimeError(_reason(error))
            with contextlib.suppress(Exception):
                sent = pickle.loads(pickle.dumps(error))
            answer.write(pickle.dumps(_CompileFailure(sent, _reason(error), triton_lines.failed_at)))
            answer.flush()

    def _load(self, load: Callable[..., None], compiled: Any) -> None:
        """As Triton does when it loads a kernel. The limit on threads also falls with registers, which is not seen."""
        needs = compiled.metadata
        limits = (
            ("shared memory", needs.shared, self._gpu.figure("shared_memory_per_block"), 1024, "KiB of"),
            ("tensor memory", getattr(needs, "tmem_size", 0) or 0, _TENSOR_MEMORY_COLUMNS, 1, "columns of"),
            ("threads", needs.num_warps * needs.target.warp_size, _THREADS, 1, ""),
        )
        for name, needed, most, unit, words in limits:
            if needed > most:
                error = OutOfResources(needed, most, name)
                if "shared_memory_per_block" in self._gpu.guessed:
                    self._device.guessed = "the profile does not give the GPU's shared memory"
                amounts = [f"{amount / unit:.4g} {words}".strip() for amount in (needed, most)]
                said = f"{needs.name} needs {amounts[0]} {name}, and the GPU has {amounts[1].removesuffix(' of')}."
                raise _blamed(error, "does_not_fit", said, compiled.src.fn, None)


def _blamed(error: BaseException, kind: str, said: str, function: Any, place: tuple[str, int] | None) -> BaseException:
    """The code may catch the error, so it carries the finding that it would be."""
    code = function.fn.__code__
    path, line = place or (code.co_filename, syntax.trail_at(code.co_filename, code.co_firstlineno)[0].node.lineno)  # type: ignore[attr-defined]
    if not isinstance(error, (MemoryError, OSError)) and isinstance(error, Exception):
        vars(error)["gpurun_flaw"] = Flaw(kind, said, paths.shown(path), line, syntax.quote(path, line, line))
    return error


def _reason(error: BaseException) -> str:
    """The innermost error tells. Those around it only quote the lines that led there."""
    while error.__cause__:
        error = error.__cause__
    text = getattr(error, "error_message", None) or str(error)
    lines = [line.strip() for line in str(text).splitlines() if line.strip()] or [type(error).__name__]
    return clipped(next((line for line in lines if "error   :" in line or "fatal   :" in line), lines[0]), 300)
