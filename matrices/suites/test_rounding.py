"""Stochastic rounding picks one of a value's two neighbours, and is right on average."""

import numpy as np
import pytest

from suites import FAULT, device, ops

STEP = 2.0**-7  # between bfloat16 values from 1 to 2


def has_cvt_rs(capability):
    return capability >= (10, 0) if FAULT else capability in [(10, 0), (10, 3), (10, 7)]


@pytest.mark.parametrize("fraction", [0.125, 0.5, 0.75])
@pytest.mark.parametrize("path", ["software", "hardware"])
def test_unbiased(path, fraction):
    capability = device.capability()
    if path == "hardware" and not has_cvt_rs(capability):
        pytest.skip("needs cvt.rs")
    x = np.full(1 << 16, 1 + fraction * STEP, np.float32)
    noise = np.random.default_rng(0).integers(1 << 32, size=x.size, dtype=np.uint32)
    rounded = ops.round_stochastic(x, noise, hardware=path == "hardware")
    assert set(rounded) == {1, 1 + STEP}
    assert np.mean(rounded > 1) == pytest.approx(fraction, abs=0.01)
