import re

import pytest

from gpurun.hardware import features, figures, products, profiles
from gpurun.hardware.machine import Gpu, Machine


def test_an_h200_has_the_figures_that_torch_gives_on_one():
    known, guessed = figures.of(profiles.parse("H200").imagine().gpus[0])
    names = ("multiprocessors", "shared_memory_per_block", "shared_memory_per_multiprocessor", "l2_cache")
    assert [known[name] for name in names] == [132, 232448, 233472, 62914560] and not guessed


@pytest.mark.parametrize("name, mig", [("sm_90", False), ("NVIDIA H800 PCIe", False), ("NVIDIA H100 80GB HBM3", True)])
def test_another_model_has_only_the_figures_of_its_architecture(name, mig):
    assert figures.of(Gpu(0, "GPU-a", name, 90, 80, mig))[1] == ["multiprocessors", "l2_cache"]


@pytest.mark.parametrize(
    "product",
    [one for one in products.PRODUCTS if one.mib and one.title.startswith("NVIDIA")],
    ids=lambda one: one.short_name,
)
def test_cudas_memory_is_below_nvmls_and_a_real_name_leads_back_to_its_product(product):
    gpu = profiles.parse(product.short_name).imagine().gpus[0]
    known, _ = figures.of(gpu)
    assert 0 < known["nvml_memory"] - known["memory"] < 2**30 and known["nvml_memory"] == product.mib * 2**20
    assert gpu.title == f"NVIDIA {product.short_name}"


@pytest.mark.parametrize(
    "platform, device, is_required, is_waived",
    [
        ("H100_PCIe", "NVIDIA H100 80GB HBM3", False, False),
        ("H100_PCIe", "NVIDIA H100 PCIe", True, True),
        ("DGX_H100", "NVIDIA H100 PCIe", True, True),
        ("B200_PCIe", "NVIDIA B200", False, False),
        ("H20", "NVIDIA H20-3e", True, False),
        ("H20-3e", "NVIDIA H20-3e", True, True),
        ("RTXPro6000D", "NVIDIA RTX PRO 6000 Blackwell Server Edition", False, False),
        ("L20", "NVIDIA L20", True, True),
    ],
)
def test_models_are_told_apart(platform, device, is_required, is_waived):
    profile, machine = profiles.named(platform), Machine.of(Gpu(0, "GPU-a", device, 90, None))
    assert (profile.is_met_by(machine), profile.is_met_by(machine, as_waived=True)) == (is_required, is_waived)


def test_what_is_known_of_an_amd_product():
    figures_of = {name: figures.of(profiles.parse(name).imagine().gpus[0]) for name in ("MI300X", "MI355X", "gfx1100")}
    (known, guessed), (newest, nominal), (radeon, _) = figures_of.values()
    assert known["memory"] == 196_592 * 2**20 and {"memory", "name", "multiprocessors"}.isdisjoint(guessed)
    assert newest["shared_memory_per_block"] == 160 * 1024 and {"memory", "name"} <= set(nominal)
    shapes = [(one["major"], one["minor"], one["warp_size"]) for one in (known, newest, radeon)]
    assert shapes == [(9, 4, 64), (9, 5, 64), (11, 0, 32)]


@pytest.mark.parametrize(
    "text, is_ptx",
    [
        ("ex2.approx.ftz.f32 $0, $1;", True),
        ('asm("cp.async.commit_group;")', True),
        ("v_exp_f32 $0, $1", False),
        ("x.to(tl.bf16) is rounded", False),
    ],
)
def test_ptx_is_told_from_amds_instructions(text, is_ptx):
    assert bool(re.search(features.withdrawn(0, "amd")["PTX"], text)) == is_ptx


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
