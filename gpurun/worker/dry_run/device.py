"""What torch does in a dry run when it is asked for values, streams or timings, which only a GPU could give."""

import contextlib
import functools
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from ..device.compiled import Compiled
from ..files import paths
from ..patches import imports, patching
from . import passing_over, values

_Tensor = torch.Tensor
_SCALARS = {_Tensor.item, _Tensor.__bool__, _Tensor.__int__, _Tensor.__float__, _Tensor.__index__, _Tensor.is_nonzero}
_COMPARISONS = {torch.equal, torch.allclose, _Tensor.equal, _Tensor.allclose, _Tensor.__contains__}
_ARRAYS = {_Tensor.tolist, _Tensor.numpy, _Tensor.__array__}
_READS = _SCALARS | _COMPARISONS | _ARRAYS | {_Tensor.__format__, _Tensor.__repr__}
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)
_MEASURES = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
_READS_VALUES = "reads values that only a GPU would have"
_LONGEST_SECONDS = 30  # of a body, without its compiling


class TooSlow(BaseException):
    """As a reference is that loops over thousands of steps."""


class Device:
    def __init__(self) -> None:
        self.guessed: str | None = None
        self.left_the_device = False  # a tensor without data only seemed to
        self.deadline = math.inf
        self.operations = values.Operations(self._before, self._all_modes, functools.partial(self.guess, _READS_VALUES))
        self._modes = [*torch.overrides._get_current_function_mode_stack(), _ValueReads(self)]
        self._modes[-1].__enter__()
        self._stand_in_for_the_rest()

    @property
    def made_up(self) -> str | None:
        """What the current case was first given that is not real."""
        return self.guessed or (Compiled.last_called and f"it calls {Compiled.last_called}, which is not built here")

    def begin_a_case(self) -> None:
        self.guessed, self.left_the_device, self.deadline = None, False, time.monotonic() + _LONGEST_SECONDS
        Compiled.last_called = None
        self.operations.peak, self.operations.left_one_unfilled = self.operations.allocated, False

    def guess(self, what: str, value: Any) -> Any:
        if passing_over.is_in_a_check(frame := sys._getframe(1)):
            raise passing_over.NoData
        while frame.f_back and not paths.is_the_projects(frame.f_code.co_filename):
            frame = frame.f_back
        self.guessed = self.guessed or f"{paths.shown(frame.f_code.co_filename)}:{frame.f_lineno} {what}"
        return value

    def _before(self, operation: Any) -> None:
        if time.monotonic() > self.deadline:
            self.deadline = math.inf
            raise TooSlow(f"it takes over {_LONGEST_SECONDS} s without data")
        if torch.is_autocast_enabled() and not self.guessed:
            self.guessed = "autocast changes types only on a real GPU"

    @contextlib.contextmanager
    def _all_modes(self) -> Iterator[None]:
        """torch takes a mode away while that handles a call, as it does all through a backward pass."""
        active = torch.overrides._get_current_function_mode_stack()
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch._C._EnableTorchFunction())
            for mode in (mode for mode in self._modes if mode not in active):
                stack.enter_context(mode)
            if not torch._C._len_torch_dispatch_stack():
                stack.enter_context(self.operations)
            yield

    def _with_all_modes(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with self._all_modes():
            return function(*args, **kwargs)

    def _stand_in_for_the_rest(self) -> None:
        for name in ("apply", "apply_boxed"):
            patching.wrap(f"torch.autograd.function:BackwardCFunction.{name}", self._with_all_modes)
        patching.wrap("torch.utils._device:DeviceContext.__init__", lambda real, own, to: real(own, _meta_for(to)))
        imports.when_imported("torch._dynamo", lambda dynamo: dynamo.set_stance("force_eager"))
        for name in _MEASURES:
            setattr(torch.cuda, name, lambda *_, **__: self.guess("measures the GPU's memory", 1))
        stream = mock.MagicMock(cuda_stream=0, elapsed_time=lambda end: self.guess("times the GPU", 1.0))
        for name in ("current_stream", "default_stream", "stream", "reset_peak_memory_stats", "ipc_collect"):
            setattr(torch.cuda, name, lambda *_, **__: stream)
        for name in ("Stream", "Event"):
            getattr(torch.cuda, name).__new__ = lambda *_, **__: stream
        torch.Generator = _GeneratorOnTheCpu("Generator", (), {})


def _meta_for(device: Any) -> Any:
    return "meta" if str(device).startswith("cuda") else device


class _GeneratorOnTheCpu(type):
    real = torch.Generator

    def __call__(cls, device: object = None) -> Any:
        return cls.real()

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real)


class _ValueReads(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if function in _READS:
            with torch._C.DisableTorchFunction():
                return self._read(function, args, kwargs)
        if function is _Tensor.data_ptr:
            with torch._C.DisableTorchFunction():
                return _address(args[0]) if args[0].is_meta else function(*args)
        if function in _FROM_DATA and args and not torch.is_tensor(args[0]):
            device = _meta_for(kwargs.get("device") or torch.get_default_device())
            if str(device) == "meta":  # where torch would drop the data
                made = function(self._with_values(args[0]), *args[1:], **{**kwargs, "device": "cpu"}).detach()
                return made.to("cuda").requires_grad_(bool(kwargs.get("requires_grad")))
        result = function(*args, **kwargs)
        if function is _Tensor.cpu or (function is _Tensor.to and "cpu" in map(str, _devices(args, kwargs))):
            self._device.left_the_device |= result.is_meta
        return result

    def _with_values(self, data: Any) -> Any:
        """A list may hold tensors."""
        if type(data) in (list, tuple):
            return [one if type(one) in (int, float) else self._with_values(one) for one in data]
        with torch._C.DisableTorchFunction():
            return self._read(lambda real: real, [data], {}) if torch.is_tensor(data) and data.is_meta else data

    def _read(self, function: Any, args: Any, kwargs: Any) -> Any:
        """In a check, even real values are passed over, since a GPU would draw and round them differently."""
        if passing_over.is_in_a_check(sys._getframe()):
            raise passing_over.NoData
        tensors = [one for one in args if torch.is_tensor(one)]
        with torch.utils._python_dispatch._disable_current_modes():
            is_doubtful = self._device.operations.left_one_unfilled and any(
                one.is_floating_point() and not one.is_meta for one in tensors
            )
            if all(map(values.is_real, tensors)) and not is_doubtful:
                return function(*(values.of(one) if torch.is_tensor(one) else one for one in args), **kwargs)
            if function in (_Tensor.__format__, _Tensor.__repr__):
                return "tensor(...)"
            ones = [torch.ones((), dtype=one.dtype).expand(one.shape) if torch.is_tensor(one) else one for one in args]
            return self._device.guess(_READS_VALUES, function(*ones, **kwargs))


def _devices(args: Any, kwargs: Any) -> list[Any]:
    return [one for one in (*args[1:], kwargs.get("device")) if isinstance(one, (str, torch.device))]


def _address(tensor: Any) -> int:
    """Each storage has its own, as aligned as CUDA's are, since Triton compiles for the alignment."""
    return int((tensor.untyped_storage()._cdata % 2**32 << 24) + tensor.storage_offset() * tensor.element_size())
