"""Shards that are even in time, and samples of pairs."""

import itertools
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurun.plan import samples, shards
from gpurun.plan.model import PlannedCase
from gpurun.plan.timings import Time, Timings
from gpurun.worker.messages.results import Item


def case(number, nodeid=None, **shared):
    nodeid = nodeid or f"test_it.py::test_it[{number}]"
    return PlannedCase(f"{number:016x}", None, nodeid, {}, "run", item=Item(nodeid, {}, [], **shared))


def loads(cases, times, count):
    numbers, totals = shards.cut(cases, times, count), Counter()
    for one, time in zip(cases, times, strict=True):
        totals[numbers[one.id]] += time.seconds
    return totals


@given(st.lists(st.floats(0, 1000), min_size=1, max_size=60), st.integers(1, 9))
def test_no_shard_is_longer_than_an_even_share_and_one_case(seconds, count):
    totals = loads([case(n) for n in range(len(seconds))], [Time(one) for one in seconds], count)
    assert set(totals) <= set(range(1, count + 1)) and sum(totals.values()) == pytest.approx(sum(seconds))
    assert max(totals.values()) <= sum(seconds) / count + max(seconds) + 0.1


@pytest.mark.parametrize("shared", ["fixtures", "bound"])
def test_a_group_stays_together_unless_parting_it_pays(shared):
    def shards_of_the_group(size, others):
        cases = [case(n, **{shared: "model"}) for n in range(size)] + [case(size + n) for n in range(others)]
        numbers = shards.cut(cases, [Time(11, setup=10)] + [Time(1)] * (len(cases) - 1), 4)
        return len({numbers[one.id] for one in cases[:size]})

    assert (shards_of_the_group(20, 90), shards_of_the_group(400, 0)) == (1, 4)


def test_a_new_case_counts_as_the_median_of_its_function_or_else_of_all():
    known = {
        "tests/a.py::t[1]": 1,
        "tests/a.py::t[2]": 2,
        "tests/a.py::t[3]": 90,
        "tests/a.py::u": 7,
        "tests/b.py::v": 8,
    }
    timings = Timings("", {nodeid: Time(seconds) for nodeid, seconds in known.items()})
    cases = [case(0, nodeid) for nodeid in ("tests/a.py::t[3]", "a.py::t[3]", "tests/a.py::t[4]", "tests/c.py::w")]
    assert [time.seconds for time in timings.of(cases, "sm_90")] == [90, 90, 2, 7]


def pairs(rows):
    return {pair for row in rows for pair in itertools.combinations(row, 2)}


@given(
    st.lists(st.tuples(*(st.integers(10 * n, 10 * n + 3) for n in range(4))), min_size=1, max_size=40), st.integers()
)
def test_a_sample_holds_every_pair_that_any_case_has(rows, seed):
    assert pairs(rows[n] for n in samples.cover(rows, set(), random.Random(seed))) == pairs(rows)


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_is_near_the_smallest_possible(seed):
    rows = list(itertools.product(*(range(10 * n, 10 * n + 4) for n in range(4))))
    assert 16 <= len(samples.cover(rows, set(), random.Random(seed))) <= 21
