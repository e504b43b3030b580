"""Tensors on torch's `meta` device, with real values beside them where those are cheap and known.

Lengths, offsets and indices decide shapes, so they must be real. The values hang on the storage, which views share.
"""

import contextlib
import re
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from . import passing_over

_MOST_INTEGERS, _MOST_FLOATS = 1 << 20, 1 << 12  # elements of a tensor whose values are kept
_META, _CPU = torch.device("meta"), torch.device("cpu")
_NEED_DATA = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_RANDOM_FILLS = (torch.ops.aten.uniform_.default, torch.ops.aten.normal_.default)
_UNINITIALISED = re.compile(r"(new_)?empty")
_READS_ONLY_A_SHAPE = re.compile(r"_like$|^new_")
_OVERWRITING = re.compile(r"(fill|zero|copy|random|uniform|normal|bernoulli)_$")
_IN_PYTHON = re.compile(r"^(CUDA|CompositeExplicitAutograd)\b.*registered at (\S+\.py|/dev/null)", re.MULTILINE)


def is_real(tensor: Any) -> bool:
    if not tensor.is_meta:
        return True
    return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "values", None) is not None


def of(tensor: Any) -> Any:
    """The same on the CPU, for one whose values are real."""
    if not tensor.is_meta:
        return tensor
    values = tensor.untyped_storage().values
    return torch.empty(0, dtype=tensor.dtype).set_(values, tensor.storage_offset(), tensor.shape, tensor.stride())


def forget(tensor: Any) -> None:
    if tensor.is_meta and tensor.layout == torch.strided:
        tensor.untyped_storage().values = None


def _keep(tensor: Any, values: Any) -> None:
    storage = tensor.untyped_storage()
    storage.values = torch.UntypedStorage(storage.nbytes())
    of(tensor).copy_(values)


def _is_small(tensor: Any) -> bool:
    most = _MOST_FLOATS if tensor.is_floating_point() or tensor.is_complex() else _MOST_INTEGERS
    return bool(tensor.layout == torch.strided and tensor.untyped_storage().nbytes() <= most * tensor.element_size())


def _tensors(tree: Any) -> list[Any]:
    found: list[Any] = []
    for one in tree if isinstance(tree, (list, tuple)) else [tree]:
        found += [one] if isinstance(one, torch.Tensor) else _tensors(one) if isinstance(one, (list, tuple)) else []
    return found


def _outline(value: Any) -> Any:
    """All that the shapes of an operation's results can depend on."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_outline, value)) if isinstance(value, (list, tuple)) else (type(value), value)


class Operations(TorchDispatchMode):  # type: ignore[misc]
    """Gives each operation's result its shape, and its values if those of all its inputs are known."""

    def __init__(
        self, before: Callable[[Any], None], as_python: Callable[[], Any], guess: Callable[[Any], Any]
    ) -> None:
        """`as_python` is the context in which the project's own operators are to run."""
        super().__init__()
        self._before, self._as_python, self._guess = before, as_python, guess
        self._shapes: dict[object, Any] = {}  # many of torch's rules for shapes are slow Python
        self._in_python: dict[object, bool] = {}
        self.allocated = self.peak = 0
        self.left_one_unfilled = False  # on the CPU, where floats are then no longer real

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self._before(operation)
        with torch._C.DisableTorchFunction():
            inputs = _tensors([*args, *kwargs.values()])
            if kwargs.get("device") != _META and not any(one.is_meta for one in inputs):
                if operation in _RANDOM_FILLS and inputs[0].numel() > _MOST_INTEGERS:  # as of a layer's weights
                    self.left_one_unfilled = True
                    return args[0]
                return operation(*args, **kwargs)
            if not self._is_in_python(operation):
                return self._on_the_device(operation, args, kwargs, inputs)
        if not hasattr(torch.library, "get_kernel"):
            raise NotImplementedError(f"following {operation} needs torch 2.9 or later")
        with self._as_python():  # its rule for shapes would launch nothing
            keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
            return torch.library.get_kernel(operation, "CUDA").call_boxed(keys, *args, **kwargs)

    def _is_in_python(self, operation: Any) -> bool:
        if operation not in self._in_python:
            is_own = operation.namespace not in ("aten", "prim", "prims", "profiler")
            self._in_python[operation] = is_own and bool(_IN_PYTHON.search(torch._C._dispatch_dump(operation.name())))
        return self._in_python[operation]

    def _on_the_device(self, operation: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
        name, schema = operation._schema.name.partition("::")[2], operation._schema
        if operation.is_view or name in ("set_", "detach_") or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        if _OVERWRITING.match(name) and not is_real(inputs[0]) and _is_whole(inputs[0]) and _is_small(inputs[0]):
            _keep(inputs[0], torch.zeros((), dtype=inputs[0].dtype))
        is_known = bool(_READS_ONLY_A_SHAPE.search(name)) or all(map(is_real, inputs))
        stays = kwargs.get("device") in (None, _META)
        needs_data = not _NEED_DATA.isdisjoint(operation.tags)
        if name == "index":  # which has that tag for the sake of masks
            needs_data = any(one.dtype == torch.bool for one in inputs[1:])
        written = _written(schema, args, kwargs) if schema.is_mutable else []
        if not all(one.is_meta for one in written):  # as in a copy to a buffer of the host's
            return _on_the_cpu(operation, args, kwargs) if is_known else self._guess(written[0])
        if is_known and (needs_data or not stays):
            result = _on_the_cpu(operation, args, kwargs)
            return tree_map(self._moved, result) if stays else result
        if needs_data and passing_over.is_in_a_check(sys._getframe()):
            raise passing_over.NoData
        if name == "_local_scalar_dense":  # as when a tensor is the bound of a slice
            return self._guess(torch.ones((), dtype=inputs[0].dtype, device=_CPU).item())
        result = self._shaped(operation, args, kwargs, inputs, schema.is_mutable)
        outputs = written or _tensors(result)
        if is_known and not _UNINITIALISED.match(name) and all(one.is_meta and _is_small(one) for one in outputs):
            with contextlib.suppress(RuntimeError, IndexError):  # the CPU lacks some operations
                real = _on_the_cpu(operation, args, kwargs)
                for output, values in zip(() if schema.is_mutable else outputs, _tensors(real), strict=False):
                    _keep(output, values)
                return result
        for output in written:
            forget(output)
        return result

    def _shaped(self, operation: Any, args: Any, kwargs: Any, inputs: list[Any], is_mutable: bool) -> Any:
        key = operation, _outline(args), _outline(list(kwargs.values())), *kwargs
        if not is_mutable and (shapes := self._shapes.get(key)):
            result = torch.empty_strided(*shapes[:2], dtype=shapes[2], device=_META)
        else:
            # A tensor without data that was moved to the CPU is still here, so the two kinds may meet.
            if "device" in kwargs:
                kwargs = {**kwargs, "device": _META, "pin_memory": None}
            if any(not one.is_meta and one.dim() for one in inputs):
                args, kwargs = tree_map(_without_data, (args, kwargs))
            result = operation(*args, **{k: v for k, v in kwargs.items() if k != "pin_memory" or v is not None})
            is_plain = type(result) is torch.Tensor and result.layout == torch.strided and not result.storage_offset()
            if is_plain and not is_mutable and not any(torch._C._is_alias_of(result, one) for one in inputs):
                self._shapes[key] = result.shape, result.stride(), result.dtype
        for output in () if is_mutable else _tensors(result):
            self._count(output)
        return result

    def _moved(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        _keep(moved := torch.empty_like(value, device=_META), value)
        return moved

    def _count(self, tensor: Any) -> None:
        if tensor.layout == torch.strided and (size := (storage := tensor.untyped_storage()).nbytes()) >= 1 << 20:
            self.allocated += size
            self.peak = max(self.peak, self.allocated)
            weakref.finalize(storage, self._free, size)

    def _free(self, size: int) -> None:
        self.allocated -= size


def _is_whole(tensor: Any) -> bool:
    return bool(tensor.is_meta and tensor.numel() * tensor.element_size() == tensor.untyped_storage().nbytes())


def _without_data(value: Any) -> Any:
    return torch.empty_like(value, device=_META) if isinstance(value, torch.Tensor) and not value.is_meta else value


def _written(schema: Any, args: Any, kwargs: Any) -> list[Any]:
    given = {**dict(zip((one.name for one in schema.arguments), args, strict=False)), **kwargs}
    return _tensors([given.get(one.name) for one in schema.arguments if one.alias_info and one.alias_info.is_write])


def _on_the_cpu(operation: Any, args: Any, kwargs: Any) -> Any:
    def real(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return _CPU if isinstance(value, torch.device) else value
        return of(value) if is_real(value) else torch.empty_like(value, device=_CPU)  # only its shape is read

    return operation(*tree_map(real, args), **tree_map(real, kwargs))
