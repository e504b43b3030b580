import numpy as np

from suites import dispatch


def test_matmul(depth):
    x, y = np.random.default_rng(0).random((2, 1, 16, depth), np.float32)
    np.testing.assert_allclose(dispatch.matmul(x, y), np.einsum("brd,bcd->brc", x, y), rtol=1e-4)
