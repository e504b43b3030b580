import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurun.hardware import architectures, features, visibility
from gpurun.hardware.machine import Gpu


def cards(*sms):
    return [visibility.Card(Gpu(n, f"GPU-ab{n}f-00", "card", sm, 80)) for n, sm in enumerate(sms)]


def seen(setting, sms=(90, 90, 90), **environ):
    environ |= {} if setting is None else {"CUDA_VISIBLE_DEVICES": setting}
    return [gpu.index for gpu in visibility.visible(cards(*sms), environ)]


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


def test_ordinals_are_fastest_first_unless_ordered_by_bus():
    assert seen("0", sms=(75, 90)) == [1]
    assert seen("0", sms=(75, 90), CUDA_DEVICE_ORDER="PCI_BUS_ID") == [0]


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
    st.sampled_from(architectures.KNOWN),
    st.sampled_from(["sm_{0}{1}", "SM{0}{1}", " sm-{0}{1}a ", "compute_{0}{1}f", "{0}.{1}", "{0}{1}", "{0}.{1}+PTX"]),
)
def test_spellings_of_an_architecture(sm, spelling):
    assert architectures.parse(spelling.format(*divmod(sm, 10))).members == (sm,)


@given(st.sampled_from(architectures.KNOWN), st.integers(50, 200))
def test_open_ranges_go_by_number(oldest, sm):
    target = architectures.parse(f"sm_{oldest}+")
    assert target.admits(sm) == architectures.parse(target.label).admits(sm) == (sm >= oldest)


@pytest.mark.parametrize(
    "name, sm", [("A10", 86), ("NVIDIA A100-SXM4-80GB", 80), ("gh200", 90), ("rtx5090", 120), ("GB10", 121)]
)
def test_products_match_by_whole_word(name, sm):
    assert architectures.parse(name).members == (sm,)


@pytest.mark.parametrize("text, hint", [("sm_91", "sm_"), ("9", "sm_90"), ("H100, A100", "unknown"), ("cpu+", "cpu")])
def test_what_is_no_architecture(text, hint):
    with pytest.raises(ValueError, match=hint):
        architectures.parse(text)


def test_features_do_not_grow_with_the_version():
    assert [sm for sm in (*architectures.KNOWN, 150) if features.has(sm, "cvt_rs")] == [100, 103, 107]
    assert features.has(150, "tma") and not features.has(150, "setmaxnreg") and not features.has(0, "bf16_mma")
