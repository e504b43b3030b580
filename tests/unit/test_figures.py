import re

import pytest

from gpurun.hardware import features, figures, profiles
from gpurun.hardware.machine import Gpu


def test_an_h200_has_the_figures_that_torch_gives_on_one():
    known, guessed = figures.of(profiles.parse("H200").imagine().gpus[0])
    names = ("multiprocessors", "shared_memory_per_block", "shared_memory_per_multiprocessor", "l2_cache")
    assert [known[name] for name in names] == [132, 232448, 233472, 62914560] and not guessed


@pytest.mark.parametrize("name, mig", [("sm_90", False), ("NVIDIA H100 PCIe", False), ("NVIDIA H100 80GB HBM3", True)])
def test_another_model_has_only_the_figures_of_its_architecture(name, mig):
    assert figures.of(Gpu(0, None, name, 90, 80, mig))[1] == ["multiprocessors", "l2_cache"]


def test_only_what_an_older_gpu_had_is_withdrawn():
    assert [list(features.withdrawn(sm)) for sm in (80, 90, 100)] == [[], [], ["wgmma"]]
    assert set(features.withdrawn(120)) == {"wgmma", "tcgen05", "tcgen05_int8", "cvt_rs"}


@pytest.mark.parametrize(
    "text, is_used",
    [
        ("cvt.rs.f16x2.f32 $0, $2, $1, $3;", True),
        ('asm("cvt.rs.satfinite.e2m1x4.f32 %0, {%1, %2}, %3;"', True),
        ('"cvt.rs.f16x2.f32 "', True),
        ("cvt.rs.f16x2.f32 requires sm_100a", False),
        ("Hardware rounding (cvt.rs) is unbiased", False),
    ],
)
def test_prose_about_an_instruction_is_no_use_of_it(text, is_used):
    assert bool(re.search(features.withdrawn(120)["cvt_rs"], text)) == is_used
