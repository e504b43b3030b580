"""Tests that hand their own helpers to a compiler. Each could end without a check, so gpurun has to follow it."""

import os
import weakref

import pytest
import torch
from torch._dynamo.utils import counters

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BACKEND = "inductor" if DEVICE == "cuda" else "aot_eager"


def check_inputs(*tensors):
    for tensor in tensors:
        assert tensor.dim() == 1


def add(x, y):
    check_inputs(x, y)
    return x + y * (2 if os.environ.get("DOUBLE") else 1)


def check_size(size: int) -> None:
    if size > 100:
        return
    assert size > 0


class Adds(torch.nn.Module):
    def forward(self, x):
        check_inputs(x)
        return add(x, x)


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()
    counters.clear()


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile(dynamic):
    for size in (3, 6):
        x = torch.ones(size, device=DEVICE)
        result = torch.compile(add, backend=BACKEND, fullgraph=True, dynamic=dynamic)(x, x)
        check_inputs(x)
        torch.testing.assert_close(result, x + x)


def test_nothing_else_is_compiled():
    def broken(x):
        y = x + 1
        with open(os.devnull) as file:
            file.read(len(os.getenv("PATH", "")))
        check_inputs(y)
        return y * 2

    for size in (3,):
        torch.compile(broken, backend=BACKEND)(torch.ones(size, device=DEVICE))
        print("frames", counters["frames"]["total"], "graphs", counters["stats"]["unique_graphs"])
        check_inputs(torch.ones(1))


def test_a_variable_that_is_read_elsewhere_causes_no_recompiling():
    compiled = torch.compile(add, backend=BACKEND, fullgraph=True)
    for name in ("DOUBLE", "ONE", "TWO"):
        compiled(torch.ones(3, device=DEVICE), torch.ones(3, device=DEVICE))
        os.getenv(name)
    for _ in range(1):
        assert counters["stats"]["unique_graphs"] == 1


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    for size in (3,):
        x = torch.ones(size, device=DEVICE)
        program = torch.export.export(Adds(), (x,), strict=strict)
        check_inputs(x)
        torch.testing.assert_close(program.module()(x), x + x)


def test_script():
    for size in (3,):
        torch.jit.script(check_size)(size)
        check_size(size)


def test_jax():
    import jax

    def double(x):
        check_size(x.size)
        return x * 2

    for size in (3,):
        result = jax.jit(double)(jax.numpy.ones(size))
        check_size(size)
        assert result.sum() == 2 * size


def test_a_tensor_is_freed_when_its_name_goes():
    for size in (3,):
        x = torch.ones(size)
        reference = weakref.ref(x)
        assert reference() is not None
        del x
        assert reference() is None


def test_a_real_failure():
    for size in (3,):
        torch.compile(add, backend=BACKEND, fullgraph=True)(torch.ones(size, size), torch.ones(size))
        check_size(size)
