"""What the command line narrows a run to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurun.base.errors import InputError
from gpurun.plan.selection import Selection, Shard, Wanted
from support import builders


@given(st.binary(min_size=8, max_size=8), st.integers(1, 40))
def test_a_case_is_in_exactly_one_shard(id, total):
    assert sum(Shard(number, total).holds(id.hex()) for number in range(1, total + 1)) == 1


@pytest.mark.parametrize(
    "text, value, admitted",
    [
        ("2.0", 2, True),
        ("FP16", "fp16", True),
        ("[1, 2]", [1, 2], True),
        ("none", None, True),
        ("1", True, False),
        ("x", 2, False),
    ],
)
def test_an_axis_value_as_it_is_typed(text, value, admitted):
    assert Selection(axes={"v": [text]}).admits({"v": value}) == admitted


def test_a_case_without_the_axis_is_admitted():
    assert Selection(axes={"v": ["1"]}).admits({"other": 2})


def test_a_wanted_path_stands_for_what_lies_in_it():
    wanted = Wanted(paths=frozenset({("suite", "ops"), ("suite", "a.py")}))
    nodeids = ["ops/b.py::test", "a.py::test", "a.py", "ops2/b.py::test", "a.pyx"]
    assert [wanted.holds("0", "suite", nodeid) for nodeid in nodeids] == [True, True, True, False, False]
    assert not wanted.holds("0", "other", "a.py")


@pytest.mark.parametrize(
    "selection, hint",
    [
        (Selection(suites=("matrx",)), "Did you mean 'matrix'"),
        (Selection(tags=("nighty",)), "Did you mean 'nightly'"),
        (Selection(axes={"n": ["3"]}), "no value '3'"),
        (Selection(axes={"architecture": ["sm_90"]}), "use --require"),
    ],
)
def test_a_misspelt_filter_is_refused(tmp_path, selection, hint):
    with pytest.raises(InputError, match=hint):
        selection.check([builders.suite(tmp_path, "tags = 'nightly'\naxes.n = [1, 2]")])
