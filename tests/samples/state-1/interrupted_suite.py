"""The suite behind state/. The journal holds this file's digest, so it must never change."""

import os
import time

import pytest


@pytest.fixture(autouse=True)
def log(request):
    with open("runs.log", "a") as file:
        print(os.getpid(), request.node.name, file=file)


@pytest.mark.parametrize("n", range(8))
def test_passes(n):
    assert n < 8


def test_fails():
    assert "one" == "other"


def test_skips():
    size = 3
    if size < 4:
        pytest.skip("too small")
    assert size >= 4


def test_challenged():
    size = 5
    if size < 8:
        pytest.skip("needlessly")
    assert size >= 4


def test_long():
    time.sleep(1)


def test_interrupted():
    time.sleep(int(os.environ.get("HOLD", 0)))


def test_never_began():
    assert os.sep
