"""Over the real libraries, with no GPU."""

import pytest

from support.suites import ROUNDING, ROUNDING_MATRIX

# What each library says of an sm_90, in the form that it was seen to have on a real one.
QUERIES = {
    "torch": """
        import torch
        cuda = torch.cuda
        assert cuda.is_available() and cuda.device_count() == 2 and cuda.is_bf16_supported()
        assert cuda.get_device_capability("cuda:1") == cuda.get_device_capability(torch.device(device="cuda")) == (9, 0)
        with cuda.device(1):
            assert cuda.current_device() == 1 and cuda.get_device_properties(0).total_memory == 143156 * 2**20
        assert cuda.get_device_name() == "NVIDIA H200" and torch.version.cuda
        assert torch.get_device_module() is cuda and not cuda.get_device_properties(0).is_integrated
        assert torch.profiler.ProfilerActivity.CUDA in torch.profiler.supported_activities()
    """,
    "pynvml": """
        import pynvml
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByIndex(pynvml.nvmlDeviceGetCount() - 1)
        assert pynvml.nvmlDeviceGetCudaComputeCapability(handle) == (9, 0) and pynvml.nvmlDeviceGetIndex(handle) == 1
        assert pynvml.nvmlDeviceGetMemoryInfo(handle).total == 143771 * 2**20
        assert pynvml.nvmlDeviceGetArchitecture(handle) == pynvml.NVML_DEVICE_ARCH_HOPPER
        assert pynvml.nvmlDeviceGetHandleByUUID(pynvml.nvmlDeviceGetUUID(handle)) is handle
    """,
    "jax": """
        import jax
        device = jax.devices("gpu")[0]
        assert (str(device), device.platform, device.compute_capability) == ("cuda:0", "gpu", "9.0")
        assert jax.default_backend() == "gpu" and jax.device_count() == 2 and jax.numpy.ones(3).sum() == 3
        assert jax.numpy.ones(3).device is device and jax.numpy.ones(3).devices() == {device}
        assert jax.device_put(1, jax.devices("cpu")[0]).device.platform == "cpu"
        from jax._src import lib, test_util
        assert lib.gpu_triton.get_compute_capability(0) == 90 and test_util.test_device_matches(["cuda"])
        assert [test_util.is_cuda_compute_capability_at_least(one) for one in ("9.0", "10.0")] == [True, False]
    """,
    "cupy": """
        import cupy
        assert cupy.cuda.is_available() and cupy.cuda.Device().compute_capability == "90"
        assert cupy.cuda.runtime.getDeviceProperties(1)["name"] == b"NVIDIA H200"
        assert cupy.cuda.Device(cupy.cuda.Device(1)).attributes["MultiProcessorCount"] == 132
        assert cupy.cuda.Device().mem_info == cupy.cuda.runtime.memGetInfo() and cupy.cuda.get_device_id() == 0
    """,
    "numba": """
        from numba import cuda
        assert cuda.is_available() and len(cuda.gpus) == 2 and cuda.get_current_device().compute_capability.major == 9
        assert cuda.select_device(1) is cuda.gpus.current and cuda.gpus[0].name == b"NVIDIA H200"
    """,
    "nvidia-smi": """
        import shutil, subprocess
        said = subprocess.getoutput("nvidia-smi --query-gpu=name,compute_cap,memory.total --format=csv,noheader | uniq")
        assert said == "NVIDIA H200, 9.0, 143771 MiB" and subprocess.run([shutil.which("nvidia-smi")]).returncode == 0
    """,
    "triton": """
        import triton
        target = triton.runtime.driver.active.get_current_target()
        assert (target.backend, target.arch, target.warp_size) == ("cuda", 90, 32)
    """,
}


def verdicts(result):
    return {case["nodeid"].rpartition("::")[2]: case["verdict"] for case in result.cases()}


@pytest.mark.parametrize("library", QUERIES)
def test_each_library_answers_as_the_profile_and_not_as_this_host(project, library):
    project.write("test_it.py", QUERIES[library] + "    def test_it(): pass")
    project.run("simulate matrix.toml --as 2xH200", gpus="t4").expect(0, ran=1)


def test_guards_are_found_under_a_decorator_object_and_in_a_class_method(project):
    project.write(
        "test_it.py",
        """
        import functools
        import pytest, torch

        def need_hopper():
            if torch.cuda.get_device_capability() < (9, 0): pytest.skip("hopper")
        class Counted:
            def __init__(self, test): functools.update_wrapper(self, test)
            def __call__(self): self.__wrapped__()

        @Counted
        def test_object(): need_hopper()
        class TestIt:
            @classmethod
            def need(cls): need_hopper()
            @classmethod
            def test_class(cls): cls.need()
    """,
    )
    result = project.run("where test_it.py --as A100")
    assert verdicts(result) == {"test_object": "skipped", "test_class": "skipped"}


def test_cases_get_as_far_as_their_guards(project):
    project.write(
        "test_it.py",
        """
        import subprocess
        import pytest, torch

        def old():
            return torch.cuda.get_device_capability() < (10, 0)

        @pytest.fixture(scope="module")
        def kernel(): return subprocess.run(["nvcc", "kernel.cu"])
        @pytest.fixture
        def launch(kernel): return kernel.launch
        @pytest.fixture
        def x(): return torch.ones(4).cuda()
        @pytest.fixture
        def guarded_late():
            torch.ones(1, device="cuda").item()
            if old(): pytest.skip("late")

        class TestIt:
            SEED = torch.tensor([1], device="cuda")
            def test_skips(self, launch, x):
                if not x.is_cuda: pytest.skip("wrong")
                if old(): pytest.skip("old")
            def test_runs(self, launch, x):
                if x.device.type != "cuda": pytest.skip("wrong")
                try: torch.zeros(1, device="cuda")
                except Exception: open("swallowed", "w")
            def need(self):
                if old(): pytest.skip("old")
            def test_method_ahead(self):
                torch.zeros(1).to("cuda:0")
                self.need()
            def test_passed_already(self):
                if not old(): pytest.skip("new")
                torch.zeros(1, device=0)

        def test_loop():
            for n in range(2):
                if n: pytest.skip("second time")
                torch.zeros(1, device="cuda")
        def test_fixture_ahead(guarded_late): pass
        def test_unknown_property():
            if torch.cuda.get_device_properties(0).multi_processor_count < 100: pytest.skip("small")
    """,
    )
    project.matrix("allow = [{ message = 'old' }]")
    assert verdicts(project.run("simulate matrix.toml --as sm_90", gpus=None)) == {
        **dict.fromkeys(("test_skips", "test_method_ahead"), "skipped_correctly"),
        "test_loop": "skipped_wrongly",
        **dict.fromkeys(("test_runs", "test_passed_already"), "ran"),
        **dict.fromkeys(("test_fixture_ahead", "test_unknown_property"), "undetermined"),
    }
    assert not (project.root / "swallowed").exists()


def test_what_this_host_decided_is_undetermined(project):
    project.write(
        "flags.py",
        """
        import importlib.util
        try:
            import moved_away
            HAS_IT = True
        except ImportError:
            HAS_IT = False
        def has_other(): return importlib.util.find_spec("moved_away") is not None
    """,
    )
    project.write("test_whole.py", "import pytest\npytest.importorskip('moved_away')")
    project.write(
        "test_it.py",
        """
        import ctypes, shutil
        import pytest
        import flags
        from device import capability
        from flags import HAS_IT
        extension = ctypes.CDLL(None)

        def need(condition):
            if not condition: pytest.skip("need")

        @pytest.mark.skipif(not HAS_IT, reason="flag")
        def test_flag(): pass
        def test_function():
            if not flags.has_other(): pytest.skip("function")
        def test_argument(): need(flags.HAS_IT)
        def test_compiler():
            compiler = shutil.which("no-such-nvcc")
            if compiler is None: pytest.skip("compiler")
        def test_handler():
            try: open("absent")
            except OSError: pytest.skip("handler")
        def test_extension_skips():
            if extension.abs(0) < 90: pytest.skip("compiled")
        def test_extension_lets_through():
            if extension.abs(0) == 120: pytest.skip("compiled")
        class TestMember:
            def setup_method(self): self.compiler = shutil.which("no-such-nvcc")
            def test_member(self):
                if not self.compiler: pytest.skip("member")
        def test_host_is_the_reason():
            if capability() < (8, 0) or not HAS_IT: pytest.skip("either")
        def test_gpu_is_reason_enough():
            if not HAS_IT or capability() < (10, 0): pytest.skip("either")
    """,
    )
    project.write("matrix.toml", 'tests = "test_*.py"')
    result = project.run("simulate matrix.toml --as sm_90", gpus=None).expect(4, undetermined=10, skipped_wrongly=1)
    assert result.case("test_gpu_is_reason_enough")["verdict"] == "skipped_wrongly"
    assert "moved_away" in result.case("test_flag")["why"]


def test_a_project_answers_its_own_query(project):
    project.write("native.py", "import ctypes\nsm = ctypes.CDLL(None).rand")
    project.write("adapter.py", "import native\ndef simulate(machine): native.sm = lambda: machine['gpus'][0]['sm']")
    project.write("test_it.py", "import native, pytest\ndef test_it():\n    if native.sm() != 100: pytest.skip()")
    project.matrix("adapters = 'adapter'\nskip = [{ when = 'gpu.sm != 100' }]")
    options = "--as sm_90 --as B200 --html r.html --junit-xml r.xml --markdown r.md"
    result = project.run(f"simulate matrix.toml {options}").expect(0, ran=1, skipped_correctly=1)
    assert all("simulat" in text for text in (result.output, *map(project.read, ("r.html", "r.xml", "r.md"))))
    assert project.read("r.xml").count("<skipped") == 2
    project.matrix("adapters = 'absent'")
    project.run("simulate matrix.toml --as sm_90").refused("absent")


def test_the_missing_guard_shows_without_the_gpu(project):
    project.write(
        "test_it.py",
        ROUNDING.replace(
            'assert capability() in [(10, 0), (10, 3)], "illegal instruction"', "raise OSError('no device')"
        ),
    )
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run("simulate matrix.toml --as sm_90", gpus=None).expect(0, ran=1, skipped_correctly=2)
    project.run("simulate matrix.toml --as B200", gpus=None).expect(0, ran=3)
    result = project.run("simulate matrix.toml --as sm_120", gpus=None).expect(4, ran=1, ran_wrongly=2)
    assert result.report["machines"][0]["simulated"] is True


def test_a_guard_beyond_the_first_device_call_is_undetermined(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from device import capability

        def allocate():
            raise OSError("no device")

        def test_stochastic():
            allocate()
            if capability() < (10, 0):
                pytest.skip("needs cvt.rs")

        def test_nearest():
            assert round(2.5) == 2
    """,
    )
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run("simulate matrix.toml --as sm_90", gpus=None).expect(0, ran=1, undetermined=1)


def test_a_simulation_is_no_evidence_that_a_case_ran(project):
    project.write("test_it.py", ROUNDING)
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run(gpus="a100", report="a.json")
    project.run(gpus="h100", report="b.json")
    project.run("simulate matrix.toml --as sm_100", gpus=None, report="c.json")
    assert project.run("report --fleet a.json b.json c.json").findings("never_ran")
