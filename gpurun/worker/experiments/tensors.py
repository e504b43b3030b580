"""What is done to a tensor's values. It goes through `data`, so that autograd sees no change."""

import sys
from collections.abc import Iterator
from typing import Any

from ..messages.evidence import Spoiling

_MOST_BYTES_ON_THE_HOST = 1 << 30  # a test may ask for far more than the host has, and never touch it
_ELEMENTS_AT_ONCE = 1 << 24


def among(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The ordinary tensors of an argument or a result, each with a name of its own."""
    torch = sys.modules["torch"]
    if isinstance(value, (list, tuple)):
        for position, one in enumerate(value):
            yield from among(f"{name}[{position}]", one)
    elif type(value).__name__ in ("TensorDescriptor", "TensorWrapper"):
        yield from among(name, value.base)
    elif type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided:
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(value) or torch._is_functional_tensor(value)
        if not (value.is_meta or value.is_quantized or value.is_nested or is_wrapped) and value.numel():
            yield name, torch.view_as_real(value.data.resolve_conj()) if value.is_complex() else value.data


def address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def can_be_read() -> bool:
    cuda = sys.modules["torch"].cuda
    return not (cuda.is_initialized() and cuda.is_current_stream_capturing())


def checksum(tensor: Any) -> Any:
    """It stays on the device, since each wait for that is long beside other workers. A copy would need the memory."""
    return sys.modules["torch"].stack([part.sum() for part in _parts(_bits(_distinct(tensor)))])


def has_changed(tensor: Any, checksum_before: Any) -> bool:
    return not checksum(tensor).equal(checksum_before)


def _parts(bits: Any) -> Iterator[Any]:
    """Small enough to be summed as 64 bits. The second of each tells values that have changed places or signs."""
    if bits.numel() > _ELEMENTS_AT_ONCE:
        for half in bits.chunk(2, max(range(bits.dim()), key=bits.size)):
            yield from _parts(half)
    else:
        yield from (bits, bits.flatten()[::3] >> 1)


def fill(tensor: Any) -> bool:
    """With NaN, or the largest integer. Returns whether it did."""
    torch = sys.modules["torch"]
    if tensor.is_cpu and tensor.numel() * tensor.element_size() > _MOST_BYTES_ON_THE_HOST:
        return False
    if tensor.dtype == torch.bool:
        tensor.fill_(True)
    elif _is_a_float(tensor):
        _distinct(tensor).fill_(torch.nan)
    else:
        _bits(_distinct(tensor)).fill_(torch.iinfo(_bits(tensor).dtype).max)
    return True


def suitable(tensor: Any) -> list[Spoiling]:
    """A tenth is within the rounding of a narrow type."""
    if not _is_a_float(tensor):
        return ["zero"] if "bool" in str(tensor.dtype) else ["zero", "double"]
    return ["zero", "double", "nan"] if tensor.element_size() == 1 else ["zero", "double", "tenth", "nan"]


def spoil(tensor: Any, how: Spoiling) -> None:
    torch, tensor = sys.modules["torch"], _distinct(tensor)
    if how == "zero":
        _bits(tensor).zero_()
    elif how == "nan":
        tensor.fill_(torch.nan)
    elif not _is_a_float(tensor):
        _bits(tensor).mul_(2)
    elif tensor.element_size() > 1:
        tensor.mul_(2 if how == "double" else 1.1)
    else:
        limits = torch.finfo(tensor.dtype)
        tensor.copy_(tensor.float().mul_(2).clamp_(limits.min, limits.max))


def _is_a_float(tensor: Any) -> bool:
    """Two packed into a byte have no NaN, and torch cannot calculate with them."""
    return bool(tensor.is_floating_point() and "float4" not in str(tensor.dtype))


def _bits(tensor: Any) -> Any:
    return tensor.view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))


def _distinct(tensor: Any) -> Any:
    """Without the repeats that `expand` has added."""
    return tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]
