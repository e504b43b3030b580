"""A ROCm machine, over a stand-in for ROCm's runtime."""

import json

import pytest

RUNTIME = "ctypes.CDLL(os.environ['ROCM_PATH'] + '/lib/libhsa-runtime64.so.1')"


@pytest.fixture
def on_rocm(project, rocm):
    return lambda command="matrix.toml", **env: project.run(command, gpus=None, env=rocm | env)


@pytest.mark.parametrize(
    "env, indices",
    [
        ({}, [0, 1, 2, 3]),
        ({"HIP_VISIBLE_DEVICES": "2,2,0,7,1", "CUDA_VISIBLE_DEVICES": "1"}, [2, 0]),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": ""}, [0, 1, 2, 3]),
        ({"ROCR_VISIBLE_DEVICES": "3,1", "HIP_VISIBLE_DEVICES": "1"}, [1]),
        ({"HIP_VISIBLE_DEVICES": "GPU-300"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": ""}, []),
        ({"SLURM_JOB_GPUS": "1,2"}, [1, 2]),
    ],
)
def test_the_three_variables(on_rocm, env, indices):
    assert [gpu["index"] for gpu in on_rocm("gpus", **env).report["gpus"]] == indices


def test_what_gpus_and_require_say(on_rocm):
    shown = on_rocm("gpus --require 4xMI300X", FAKE_AMD=";".join(["AMD Instinct MI300X,gfx942,196592,96592"] * 4))
    assert shown.exit == 0 and "AMD Instinct MI300X, gfx942, 206.1 GB (104.9 in use)" in shown.output
    assert shown.report["architecture"] == "gfx942" and shown.report["gpus"][0]["sm"] == 0
    assert [on_rocm(f"gpus --require {one}").exit for one in ("cdna3", "gfx90a+", "MI250X", "sm_90+")] == [0, 0, 3, 3]
    on_rocm("gpus", FAKE_HSA_RC="0x1000").refused("hsa_init", "rocminfo", exit=3)
    assert "counts from 0" in on_rocm("gpus", ROCR_VISIBLE_DEVICES="1", CUDA_VISIBLE_DEVICES="1").output


def test_cases_are_placed_among_what_the_runtime_leaves(project, on_rocm):
    project.write(
        "test_it.py",
        """
        import os, pytest
        @pytest.mark.parametrize("count", [0, 1, 2])
        def test_it(count):
            seen = [os.environ[f"{one}_VISIBLE_DEVICES"] for one in ("ROCR", "HIP", "CUDA")]
            assert seen[0] == "1,2,3" and seen[1] == seen[2] and seen[1] in [["-1"], ["1", "2"], ["1,2"]][count]
    """,
    )
    project.matrix('gpus = "count"\njobs = 2')
    on_rocm(ROCR_VISIBLE_DEVICES="1,2,3", HIP_VISIBLE_DEVICES="1,2").expect(0, ran=3)


def test_a_fault_costs_one_case_and_what_cannot_be_seen_is_said(project, on_rocm):
    project.write(
        "test_it.py",
        f"""
        import ctypes, os
        {RUNTIME}.hsa_init()
        def test_fault():
            os.write(2, b"Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x7f. Reason: Unknown.")
            os.abort()
        def test_after(): assert os
        def test_later(): assert os
    """,
    )
    result = on_rocm("matrix.toml --kernels -j 2 --require gfx942").expect(1, ran=3)
    assert result.outcomes() == {"test_fault": "crashed", "test_after": "passed", "test_later": "passed"}
    assert "GPU had a fault" in result.case("test_fault")["failure"]["message"]
    assert "ROCm has no CUPTI" in result.output and "initialised during collection" in " ".join(result.output.split())
    on_rocm("matrix.toml --sanitize memcheck").refused("compute-sanitizer", "gfx942", exit=3)


def test_a_mixed_fleet_with_waives_and_a_saved_profile(project, on_rocm):
    project.write("test_it.py", "def test_a(): assert id\ndef test_b(): assert id")
    project.write("waives.txt", "full:MI300X/test_it.py::test_a SKIP\nfull:gfx90a/test_it.py::test_b SKIP")
    project.matrix('waives = "waives.txt"\naxes.architecture = ["sm_90", "gfx942"]')
    project.write("amd.json", json.dumps(on_rocm().expect(0, ran=1, skipped_correctly=1).report))
    project.run(report="nvidia.json").expect(0, ran=2)
    merged = project.run("report --fleet amd.json nvidia.json --html page.html").expect(0, ran=3, skipped_correctly=1)
    assert [machine["architecture"] for machine in merged.report["machines"]] == ["gfx942", "sm_90"]
    assert "MI300X" in project.read("page.html")
    assert "gfx942" in project.run("report --fleet nvidia.json").findings("missing_architecture")[0]["message"]
    project.write("profile.json", json.dumps(on_rocm("gpus").report))
    project.run("simulate matrix.toml --as profile.json").expect(0, ran=1, skipped_correctly=1)
