"""Keeps CUDA uninitialised while a suite collects, so that workers can be forked afterwards.

Most suites ask torch for the GPU's capability at import, which forbids CUDA in any later fork. Here a
throwaway child asks the real torch instead, so the answers are the ones that the suite would have got.
Each process that goes on to run cases first asks the same questions itself, and so is where pytest would be.
"""

import contextlib
import functools
import os
import pickle
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..patches import imports, patching
from ..process import cuda
from . import forking

_QUERIES = ("is_available", "current_device", "get_device_capability", "get_device_name", "is_bf16_supported")
_READ_AT_START = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING"}
_READ_AT_START |= {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"}
_Question = Callable[[], Any]
_deferring = False
_answers: dict[str, Any] = {}
_originals: list[tuple[ModuleType, str, Callable[..., Any]]] = []
_put_off: dict[str, _Question] = {}  # what the suite has asked, and only a child has answered


def begin() -> None:
    global _deferring
    _deferring = True
    imports.when_imported("torch.cuda", _patch)
    patching.wrap("triton.backends.nvidia.driver:CudaUtils.__init__", _patch_triton)
    patching.wrap("triton.backends.amd.driver:HIPUtils.__init__", _patch_triton)


def catch_up() -> None:
    """Asks in this process what was put off, which initialises CUDA if the suite's own questions would have."""
    end()
    while _put_off:
        with contextlib.suppress(Exception):
            _put_off.pop(next(iter(_put_off)))()


def end() -> None:
    """Names that were imported from torch keep their wrappers, which now pass every call on."""
    global _deferring
    _deferring = False
    for module, name, original in _originals:
        if getattr(getattr(module, name), "__wrapped__", None) is original:
            setattr(module, name, original)


def _patch(module: ModuleType) -> None:
    real = {name: getattr(module, name) for name in (*_QUERIES, "get_device_properties")}
    # Asked together, because each child pays for initialising the driver.
    usual = {name: real[name] for name in ("is_available", "get_device_capability", "get_device_name")}

    def deferred(name: str) -> Callable[..., Any]:
        @functools.wraps(real[name])
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            question = functools.partial(real[name], *args, **kwargs)
            if not _deferring or not module._is_compiled():
                return question()
            key = f"{name}{args or ''}{kwargs or ''}"
            if name not in _QUERIES:
                return _Properties(key, question)
            return _ask(key, question, usual)

        return wrapper

    for name, original in real.items():
        _originals.append((module, name, original))
        setattr(module, name, deferred(name))
    for name in ("putenv", "unsetenv"):
        _originals.append((os, name, getattr(os, name)))
        setattr(os, name, _catching_up_first(getattr(os, name)))


def _patch_triton(initialise: Callable[[Any], None], utilities: Any) -> None:
    """Triton asks the driver itself, and counts on an earlier question to torch to have initialised it."""
    initialise(utilities)
    real = utilities.get_device_properties

    def properties(device: int) -> Any:
        def question() -> Any:
            catch_up()
            return real(device)

        return _ask(f"triton({device})", question, {}) if _put_off else real(device)

    utilities.get_device_properties = properties


def _catching_up_first(change: Callable[..., None]) -> Callable[..., None]:
    """CUDA reads its variables once, so a change after the first question must come too late for it."""

    @functools.wraps(change)
    def wrapper(name: bytes, *value: bytes) -> None:
        if _deferring and _put_off and os.fsdecode(name) in _READ_AT_START:
            catch_up()
        change(name, *value)

    return wrapper


class _Properties:
    """Stands for torch's device properties, which cannot cross from the child."""

    def __init__(self, key: str, real: _Question) -> None:
        self._key, self._real = key, real
        self.__getattr__("major")  # a device that does not exist is an error now, as it is with torch

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)

        def question(name: str) -> _Question:
            return lambda: getattr(self._real(), name)

        usual = ("name", "major", "minor", "total_memory", "multi_processor_count", "gcnArchName")
        return _ask(f"{self._key}.{name}", question(name), {f"{self._key}.{n}": question(n) for n in usual})

    def __repr__(self) -> str:
        return str(_ask(f"{self._key}!r", lambda: repr(self._real()), {}))


def _ask(key: str, question: _Question, also: dict[str, _Question]) -> Any:
    if not _deferring or cuda.is_initialised():
        return question()
    if key not in _answers:
        _answers.update(_in_a_child({**also, key: question}))
    if key not in _answers:  # what fails in the child is left to fail here, as it would have
        return question()
    _put_off[key] = question
    return _answers[key]


def _in_a_child(questions: dict[str, _Question]) -> dict[str, Any]:
    reading, writing = os.pipe()
    if not (pid := forking.fork()):
        try:
            end()
            answers = {}
            for key, question in questions.items():
                with contextlib.suppress(Exception):
                    answers[key] = pickle.loads(pickle.dumps(question()))
            os.write(writing, pickle.dumps(answers))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(pid, 0)
    return dict(pickle.loads(data)) if data else {}
