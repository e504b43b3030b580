import numpy as np

from suites import sharding


def test_sharded_bmm(world_size, batch):
    x, y = np.random.default_rng(0).random((2, batch, 16, 32), np.float32)
    np.testing.assert_allclose(sharding.bmm(x, y, world_size), np.einsum("brd,bcd->brc", x, y), rtol=1e-5)
