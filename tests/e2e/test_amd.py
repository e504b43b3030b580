"""AMD GPUs in a simulation, where their capability numbers collide with NVIDIA's."""

import tomli

GUARDS = """
    import shutil, subprocess, jax, pynvml, pytest, torch, triton
    PROPERTIES = torch.cuda.get_device_properties(0)
    def only_if(condition): return pytest.mark.skipif(not condition, reason="not here")
    def prints(*command):
        try: return subprocess.run(command, capture_output=True, text=True).stdout
        except FileNotFoundError: return ""
    def has_nvml():
        try: return pynvml.nvmlInit() is None
        except pynvml.NVMLError: return False

    @only_if(torch.version.cuda)
    def test_cuda(): assert id
    @only_if(torch.version.hip and PROPERTIES.gcnArchName == "gfx942:sramecc+:xnack-")
    def test_gfx(): assert id
    @only_if(torch.cuda.get_device_capability() == (9, 0))
    def test_hopper(): assert id
    @only_if(PROPERTIES.warp_size == triton.runtime.driver.active.get_current_target().warp_size == 64)
    def test_wide(): assert id
    @only_if(triton.runtime.driver.active.get_current_target().backend == "hip")
    def test_triton(): assert id
    @only_if("rocm" in jax.devices()[0].client.platform_version)
    def test_jax(): assert id
    @only_if(shutil.which("nvidia-smi") or prints("nvidia-smi") or has_nvml())
    def test_nvidia_tools(): assert id
    @only_if("gfx942" in prints("rocminfo") and "gfx942" in prints("amd-smi", "static", "--asic"))
    def test_rocm_tools(): assert id
    @only_if("MI300X" in prints("rocm-smi", "--showproductname"))
    def test_named(): assert id
    @only_if(PROPERTIES.total_memory > 2**37)
    def test_memory(): assert id
"""


def test_libraries_and_tools_answer_as_on_rocm(project):
    project.write("test_it.py", GUARDS)
    project.write("bin/nvidia-smi", "#!/bin/sh\necho this host's")
    (project.root / "bin/nvidia-smi").chmod(0o755)
    project.matrix('env.PATH = "bin:${PATH}"')
    result = project.run("where --matrix matrix.toml --as H100,MI300X,MI210")

    def names(machine, verdict):
        return " ".join(
            case["nodeid"].partition("::test_")[2] for case in result.cases(machine=machine, verdict=verdict)
        )

    assert names(0, "ran") == "cuda hopper nvidia_tools" and not names(0, "undetermined")
    assert names(1, "ran") == "gfx wide triton jax rocm_tools named memory" and not names(1, "undetermined")
    assert names(2, "ran") == "hopper wide triton jax" and names(2, "undetermined") == "named memory"


ADMITTING = """
    import pytest, torch
    def convert(): return "cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;"
    def portable(): return "v_cvt_pk_fp8_f32 $0, $1, $2" if torch.version.hip else convert()

    @pytest.mark.skipif(torch.cuda.get_device_capability() < (8, 9), reason="needs Ada")  # here
    def test_fp8(): assert convert()
    @pytest.mark.skipif(torch.cuda.get_device_capability() < (8, 9), reason="needs Ada, or AMD")
    def test_portable(): assert portable()
    @pytest.mark.skipif(torch.version.hip is not None, reason="not on ROCm")
    def test_nvidia(): assert convert()
    @pytest.mark.skipif("gfx94" not in torch.cuda.get_device_properties(0).gcnArchName, reason="fnuz")
    def test_fnuz(): assert id
"""


def test_a_guard_that_admits_amd_to_ptx_and_the_rules_that_init_writes(project):
    project.write("test_it.py", ADMITTING)
    fleet = "--as A100,H100,MI300X,MI250X"
    [finding] = project.run(f"where test_it.py {fleet}").findings("open_ended_guard")
    assert [finding["line"]] == project.marked() and "gfx942, gfx90a, without PTX" in finding["message"]
    assert "gpu.vendor == 'amd'" in finding["fix"]
    assert project.run(f"init test_it.py {fleet} -o first.toml").exit == 0
    rules = {rule["reason"]: rule["when"] for rule in tomli.loads(project.read("first.toml"))["skip"]}
    assert rules["not on ROCm"].endswith("gpu.vendor == 'amd'") and rules["fnuz"].endswith("architecture != 'gfx942'")
    assert rules["needs Ada"].endswith("gpu.vendor != 'amd' and gpu.sm < 89")
