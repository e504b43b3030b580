"""Context parallelism deals a sequence out to the ranks in stripes, and must be able to undo that."""

import enum
import os

import numpy as np
import pytest

from suites import FAULT, ops

Format = enum.Enum("Format", "BSHD SBHD THD")
# Batch, sequence, heads and head size.
SHAPES = {"L1": [(3, 32, 8, 64)], "L2": [(4, 32, 12, 32), (1, 16, 1, 1)]}[os.environ.get("TEST_LEVEL", "L1")]


def striped_order(seq_len, cp_size, stripe_size):
    return np.arange(seq_len).reshape(-1, cp_size, stripe_size).swapaxes(0, 1).ravel()


@pytest.mark.parametrize("cp_size", [2, 4, 8])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("qkv_format", list(Format))
@pytest.mark.parametrize("stripe_size", [1, 4])
def test_round_trip(cp_size, shape, qkv_format, stripe_size):
    x, axis = np.random.default_rng(0).random(shape, np.float32), 1
    if qkv_format is Format.SBHD:
        x, axis = x.swapaxes(0, 1), 0
    seq_len = shape[axis] if FAULT else x.shape[axis]
    if seq_len < cp_size * stripe_size:
        pytest.skip("too short to stripe")

    order = striped_order(x.shape[axis], cp_size, stripe_size)
    if qkv_format is Format.THD:  # the sequences lie end to end
        order = np.concatenate([order + start * len(order) for start in range(len(x))])
        x, axis = x.reshape(-1, *shape[2:]), 0
    dealt = ops.take(x, order, axis)
    np.testing.assert_array_equal(dealt, np.take(x, order, axis))
    np.testing.assert_array_equal(ops.take(dealt, np.argsort(order), axis), x)
