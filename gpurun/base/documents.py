"""Versioned JSON files: reports and profiles."""

from pathlib import Path
from typing import TypeVar

import msgspec

from gpurun.base import files
from gpurun.base.errors import InputError

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: int


def load(path: Path, shape: type[T], *, kind: str, newest: int, limit: int) -> T:
    """Decodes a saved file, or says by name why it is cut, newer or something else."""
    text = files.read_text(path, limit)
    try:
        found = msgspec.json.decode(text, type=_Header).format
        if not 1 <= found <= newest:
            raise InputError(
                f"{path}: a {kind} of format {found}, and this gpurun reads format {newest}. Upgrade gpurun."
            )
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a gpurun {kind}: {error}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: the {kind} is cut short or is not JSON ({error}). Save it again.") from None
