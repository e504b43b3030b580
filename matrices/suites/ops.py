"""Three operations on float32: on the GPU where there is one, and in NumPy otherwise."""

import numpy as np

from suites import device


def take(x: np.ndarray, order: np.ndarray, axis: int) -> np.ndarray:
    if not device.available():
        return np.take(x, order, axis)
    index = np.take(np.arange(x.size, dtype=np.uint32).reshape(x.shape), order, axis)
    return device.launch("gather", np.empty(index.shape, np.float32), x, index)


def bmm(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x times y transposed, for each matrix of two batches of one shape."""
    if not device.available():
        return x @ y.swapaxes(1, 2)
    batch, side, depth = x.shape
    return device.launch("bmm", np.empty((batch, side, side), np.float32), x, y, side, depth)


def round_stochastic(x: np.ndarray, noise: np.ndarray, *, hardware: bool) -> np.ndarray:
    """To bfloat16, held in float32."""
    if not device.available():
        return ((x.view(np.uint32) + (noise >> 16)) & 0xFFFF0000).view(np.float32)
    file = "cvt_rs.ptx" if hardware else "kernels.ptx"
    return device.launch("round_stochastic", np.empty_like(x), x, noise, file=file)
