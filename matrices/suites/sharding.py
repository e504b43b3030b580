"""A transform that splits a model's operations over ranks."""

import numpy as np

from suites import FAULT, ops

DEFAULT_DIMS = ("tp", "ep") if FAULT else ("tp", "ep", "bmm")


def shard_bmm(x: np.ndarray, y: np.ndarray, world_size: int) -> np.ndarray:
    shards = zip(np.split(x, world_size), np.split(y, world_size), strict=True)
    return np.concatenate([ops.bmm(*shard) for shard in shards])


def bmm(x: np.ndarray, y: np.ndarray, world_size: int, dims: tuple[str, ...] = DEFAULT_DIMS) -> np.ndarray:
    return shard_bmm(x, y, world_size) if world_size > 1 and "bmm" in dims else ops.bmm(x, y)
