"""Small suites with faults of the kind that GPU projects have really shipped."""

# The guard reads the batch size where it means the sequence length, once the layout is transposed.
REORDER = """
    import enum
    import os

    import pytest

    Format = enum.Enum("Format", "BSHD SBHD THD")
    SHAPES = {"L1": [(3, 32, 8, 64)], "L2": [(4, 32, 12, 32), (1, 16, 1, 1)]}[os.environ["TEST_LEVEL"]]

    def deal(tokens, ranks, width):
        stripes = [tokens[i : i + width] for i in range(0, len(tokens), width)]
        return [sum(stripes[rank::ranks], []) for rank in range(ranks)]

    @pytest.mark.parametrize("cp_size", [2, 4, 8])
    @pytest.mark.parametrize("shape", SHAPES)
    @pytest.mark.parametrize("qkv_format", list(Format))
    @pytest.mark.parametrize("stripe_size", [None, 1, 4])
    def test_round_trip(cp_size, shape, qkv_format, stripe_size):
        stored, axis = shape, 1
        if qkv_format is Format.SBHD:
            stored, axis = (shape[1], shape[0], *shape[2:]), 0
        if stripe_size is not None:
            seq_len = shape[axis]
            if seq_len < cp_size * stripe_size:
                pytest.skip("too short to stripe")
        shares = deal(list(range(stored[axis])), cp_size, stripe_size or 1)
        assert len({len(share) for share in shares}) == 1
"""
REORDER_FIXED = REORDER.replace("seq_len = shape[axis]", "seq_len = stored[axis]")
REORDER_MATRIX = """
    tests = ["test_it.py"]

    [axes]
    architecture = ["sm_90", "sm_100"]
    cp_size = [2, 4, 8]
    stripe_size = [1, 4]
    layout = { param = "qkv_format", values = ["bshd", "sbhd", "thd"] }
    level = { env = "TEST_LEVEL", values = ["L1", "L2"] }

    [[skip]]
    when = "shape[1] < cp_size * stripe_size"
    reason = "shorter than one stripe per rank"
"""

# "sm_100 or newer" admits later GPUs that lack the instruction.
ROUNDING = """
    import pytest
    from device import capability

    @pytest.mark.parametrize("size", [64, 256])
    def test_stochastic(size):
        if capability() < (10, 0):
            pytest.skip("needs cvt.rs")
        assert capability() in [(10, 0), (10, 3)], "illegal instruction"

    def test_nearest():
        assert round(2.5) == 2
"""
ROUNDING_MATRIX = """
    tests = ["test_it.py"]

    [[skip]]
    when = "test.name == 'test_stochastic' and not gpu.has('cvt_rs')"
    reason = "no cvt.rs"
"""

GRID = """
    import pytest

    @pytest.mark.parametrize("n", range(12))
    def test_case(n):
        with open("runs.log", "a") as log:
            print(n, file=log)
        assert n >= 0
"""

EVERY_OUTCOME = """
    import sys, unittest
    import pytest

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError

    def test_passes(): pass
    def test_fails(): assert 0
    def test_exits(): sys.exit(0)
    def test_no_fixture(absent): pass
    def test_teardown(bad_teardown): pass
    def test_skips():
        if sys.platform:
            pytest.skip("no")
        assert True
    def test_imports(): pytest.importorskip("moved_away")
    @pytest.mark.xfail
    def test_xfails(): assert 0
    @pytest.mark.xfail
    def test_xpasses(): pass
    @pytest.mark.xfail(strict=True)
    def test_strict(): pass
    @pytest.mark.skipif("sys.platform", reason="marked")
    def test_marked(): assert True

    class TestOld(unittest.TestCase):
        @unittest.expectedFailure
        def test_expected(self): assert 0
        @unittest.skip("old")
        def test_old(self): assert True
        def test_skiptest(self):
            self.skipTest("no")
            assert True
"""

HOSTILE = r"""
    import pytest
    TEXT = "</script></pre><img src=x onerror='window.hacked=1'> [a](http://x) `b` @everyone é"
    TEXT += "\x1b[2J\r::error::forged\n::warning::forged ##[error]forged"

    @pytest.mark.parametrize("v", [TEXT, "plain"])
    def test_skips(v):
        if v:
            pytest.skip(TEXT)

    def test_fails():
        print(TEXT)
        raise ValueError(TEXT)
"""

LOGS = """
    import os, time
    import pytest

    def log(name, *words):
        with open(name, "a") as file:
            print(*words, file=file)

    log("imports", os.getpid())
"""
# Passes only if two cases run at the same time.
MEET = (
    LOGS
    + """
    @pytest.mark.parametrize("n", range(2))
    def test_it(n):
        print("I am", n)
        log(f"here{n}", os.getpid())
        while not os.path.exists(f"here{1 - n}"):
            time.sleep(0.01)
"""
)
