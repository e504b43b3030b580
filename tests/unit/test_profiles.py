"""Machines that are named or saved, for --as and --require."""

import pytest

from gpurun.base.errors import IncompleteError, InputError
from gpurun.hardware import profiles
from gpurun.hardware.machine import Gpu, Machine
from support.builders import machine


@pytest.mark.parametrize(
    "text, title",
    [
        ("8 × h100", "sm_90 (8 × NVIDIA H100, simulated)"),
        ("2xsm_100", "sm_100 (2 GPUs, simulated)"),
        ("cpu", "cpu (no GPU, simulated)"),
    ],
)
def test_the_machine_that_a_profile_names(text, title):
    assert profiles.parse(text).imagine().title == title


@pytest.mark.parametrize(
    "text, hint", [("0xH100", "say 'cpu'"), ("blackwell", "several architectures"), ("hoper", "'hopper'")]
)
def test_what_names_no_one_machine(text, hint):
    with pytest.raises(InputError, match=hint):
        profiles.parse(text).imagine()


@pytest.mark.parametrize(
    "text, fitting, other",
    [
        ("2xH100", "4xH100", "H100"),
        ("H100", "H100", "H200"),
        ("sm_90+", "B200", "A100"),
        ("cpu", "cpu", "T4"),
        ("sm_75", "T4", "cpu"),
    ],
)
def test_a_requirement(text, fitting, other):
    profiles.parse(text).require(machine(fitting))
    with pytest.raises(IncompleteError, match="this machine is"):
        profiles.parse(text).require(machine(other))


def test_a_saved_machine_comes_back_whole(tmp_path):
    gpus = Gpu(3, "GPU-a", "NVIDIA H100", 90, 85.5), Gpu(0, "MIG-b", "NVIDIA A100", 80, None, mig=True)
    (tmp_path / "saved.json").write_bytes(profiles.encode(Machine.of(*gpus, driver="580.1", cuda="13.0")))
    imagined = profiles.parse(str(tmp_path / "saved.json")).imagine()
    assert imagined == Machine.of(*gpus, driver="580.1", cuda="13.0", simulated=True)
