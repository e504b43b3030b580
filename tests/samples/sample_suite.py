"""The suite behind report-1.json."""

import pytest


@pytest.mark.parametrize("kind", ["passes", "fails", "must", "may", "wrongly", "path", "excluded"])
@pytest.mark.parametrize("n", [1, 2])
def test_kinds(kind, n):
    if kind in ("may", "wrongly"):
        pytest.skip("not today")
    assert kind != "fails"


@pytest.mark.parametrize("n", [2])
def test_lacks_one(n):
    assert n
