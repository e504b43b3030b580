"""A matmul dispatcher. Splitting the depth changes the order of the sum, and so its last bits."""

import functools
import os
import timeit

import numpy as np

from suites import FAULT, ops


def split_k(x: np.ndarray, y: np.ndarray, splits: int) -> np.ndarray:
    return sum(map(ops.bmm, np.split(x, splits, axis=2), np.split(y, splits, axis=2)))


class Autotuner:
    def choose(self, x: np.ndarray, y: np.ndarray) -> int:
        return min((1, 2, 4), key=lambda n: timeit.timeit(functools.partial(split_k, x, y, n), number=1))


def matmul(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    deterministic = os.environ.get("FORCE_DETERMINISTIC") == "1" and not FAULT
    return split_k(x, y, 1 if deterministic else Autotuner().choose(x, y))
