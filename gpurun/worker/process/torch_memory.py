"""torch's allocator of GPU memory. Nothing here imports torch or initialises CUDA."""

import contextlib
import sys
from typing import Any


def statistics() -> list[Any]:
    """Of each device, once the tests have initialised CUDA."""
    if cuda := sys.modules.get("torch.cuda"):
        with contextlib.suppress(Exception):  # a custom allocator has none
            if cuda.is_initialized():
                return list(filter(None, map(cuda.memory_stats_as_nested_dict, range(cuda.device_count()))))
    return []


def empty_cache() -> None:
    if cuda := sys.modules.get("torch.cuda"):
        with contextlib.suppress(Exception):  # the context may be unusable
            cuda.empty_cache()
