import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurun.hardware import architectures, features, profiles, visibility
from gpurun.hardware.machine import Gpu, Machine
from gpurun.process import cgroups


def cards(*sms):
    return [visibility.Card(Gpu(n, f"GPU-ab{n}f-00", "card", sm, 80)) for n, sm in enumerate(sms)]


def seen(setting, sms=(90, 90, 90), **environ):
    environ |= {} if setting is None else {"CUDA_VISIBLE_DEVICES": setting}
    return [card.gpu.index for card in visibility.named(cards(*sms), environ)]


@pytest.mark.parametrize(
    "setting, indices",
    [
        *((text, []) for text in ("", "-1", "all", "0,0", "3", "GPU-ab", "ab1f-00", "GPU-", "NoDevFiles")),
        *((text, [0]) for text in (" 0", "0,", "00", "0x", "0,-1,1", "0,7,1")),
        (None, [0, 1, 2]),
        ("2,0", [2, 0]),
        ("GPU-AB1,GPU-ab0f-00", [1, 0]),
    ],
)
def test_visibility_as_cuda_reads_it(setting, indices):
    assert seen(setting) == indices


def test_cudas_order_is_estimated_where_the_driver_does_not_tell():
    models = [("Tesla T4", 75), ("NVIDIA A10", 86), ("NVIDIA A40", 86), ("NVIDIA A10", 86)]
    unlike = [visibility.Card(Gpu(n, f"GPU-{n}", name, sm, None)) for n, (name, sm) in enumerate(models)]
    assert [card.gpu.index for card in visibility.fastest_first(unlike)] == [2, 1, 3, 0]


def test_an_allocation_is_kept_to_where_no_cgroup_does_it():
    assert seen(None, SLURM_JOB_GPUS="1,2") == [1, 2]
    assert seen(None, sms=(90,), SLURM_JOB_GPUS="5") == [0]


@given(st.permutations(range(3)), st.integers(0, 3), st.text("0123,-xGPU ", max_size=8))
def test_nothing_after_an_invalid_entry_is_visible(order, count, rest):
    assert seen(",".join([*map(str, order[:count]), "-1", rest])) == order[:count]


@given(st.text(max_size=12))
def test_any_setting_gives_distinct_devices(setting):
    assert len(set(seen(setting))) == len(seen(setting))


@given(
    st.sampled_from([one for one in architectures.KNOWN if one.sm]),
    st.sampled_from(["sm_{0}{1}", "SM{0}{1}", " sm-{0}{1}a ", "compute_{0}{1}f", "{0}.{1}", "{0}{1}", "{0}.{1}+PTX"]),
)
def test_spellings_of_an_architecture(one, spelling):
    assert architectures.parse(spelling.format(*divmod(one.sm, 10))).members == (one,)


@given(st.sampled_from([one for one in architectures.KNOWN if one.sm]), st.integers(50, 200))
def test_open_ranges_go_by_number(oldest, sm):
    target = architectures.parse(f"{oldest}+")
    other = architectures.Architecture.of(sm)
    assert target.admits(other) == architectures.parse(target.label).admits(other) == (sm >= oldest.sm)
    assert not target.admits(architectures.Architecture("another", f"sm_{sm}"))


@pytest.mark.parametrize(
    "name, sm", [("A10", 86), ("NVIDIA A100-SXM4-80GB", 80), ("gh200", 90), ("rtx5090", 120), ("GB10", 121)]
)
def test_products_match_by_whole_word(name, sm):
    assert architectures.parse(name).members == (("nvidia", f"sm_{sm}"),)


@pytest.mark.parametrize("text, hint", [("sm_91", "sm_"), ("9", "sm_90"), ("H100, A100", "unknown"), ("cpu+", "cpu")])
def test_what_is_no_architecture(text, hint):
    with pytest.raises(ValueError, match=hint):
        architectures.parse(text)


def test_features_do_not_grow_with_the_version():
    assert [sm for sm in (*(one.sm for one in architectures.KNOWN), 150) if features.has(sm, "cvt_rs")] == [
        100,
        103,
        107,
    ]
    assert features.has(150, "tma") and not features.has(150, "setmaxnreg") and not features.has(0, "bf16_mma")


def test_a_near_name_is_never_offered_as_the_same_gpu():
    for text in ("A45", "H300", "sm_91"):
        with pytest.raises(ValueError) as refusal:
            architectures.parse(text)
        assert "Did you mean" not in str(refusal.value)


@pytest.mark.parametrize(
    "text, name, memory, fits",
    [
        ("A100", "NVIDIA A100-SXM4-40GB", 42.9, True),
        ("A100-80GB", "NVIDIA A100-SXM4-40GB", 42.9, False),
        ("a100_40g", "NVIDIA A100 80GB PCIe", 85.9, False),
        ("A100 40GB", "NVIDIA A100-PCIE-40GB", 42.4, True),
        ("L40S-48GB", "NVIDIA L40S", 48.3, True),
        ("L40", "NVIDIA L40S", 48.3, False),
        ("H20", "NVIDIA H200", 150.8, False),
        ("GH200-96GB", "NVIDIA GH200 480GB", 102.6, True),
        ("H100-80GB", "NVIDIA H100 NVL", 100.5, False),
    ],
)
def test_a_product_is_held_to_its_name_and_size(text, name, memory, fits):
    assert profiles.parse(text).is_met_by(Machine.of(Gpu(0, None, name, 80, memory))) == fits


def test_a_product_has_the_memory_that_nvml_reports():
    sizes = [profiles.parse(text).imagine().gpus[0].memory_gb for text in ("H100", "H200", "A100", "A100-40GB", "Orin")]
    assert sizes == [85.5, 150.8, 85.9, 42.9, None]


@pytest.mark.parametrize(
    "membership, files",
    [
        (
            "0::/slurm/job_7/step_0",
            {"slurm/job_7/cpu.max": "350000 100000", "slurm/memory.max": "8000", "cpu.max": "max 100000"},
        ),
        (
            "4:cpu,cpuacct:/job_7\n3:memory:/job_7/step_0",
            {
                "cpu/job_7/cpu.cfs_quota_us": "400",
                "cpu/job_7/cpu.cfs_period_us": "100",
                "memory/job_7/memory.limit_in_bytes": "8000",
            },
        ),
        ("0::/", {"cpu.max": "400000 100000", "memory.max": "8000", "other/cpu.max": "1 1"}),
    ],
)
def test_the_limits_of_a_nested_cgroup(tmp_path, membership, files):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (list(cgroups.cores(tmp_path)), list(cgroups.memory(tmp_path))) == ([4], [8000])
