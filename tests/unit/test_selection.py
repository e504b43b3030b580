"""What the command line narrows a run to."""

from hypothesis import given
from hypothesis import strategies as st

from gpurun.plan.selection import Shard


@given(st.binary(min_size=8, max_size=8), st.integers(1, 40))
def test_a_case_is_in_exactly_one_shard(id, total):
    assert sum(Shard(number, total).holds(id.hex()) for number in range(1, total + 1)) == 1
