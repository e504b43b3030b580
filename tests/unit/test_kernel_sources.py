"""Finding a project's kernels in its source, and reading what the tools say of them."""

import textwrap
from pathlib import Path

import pytest

from gpurun.kernels import cuda_source, names, sanitizer_log
from gpurun.kernels.inventory import Inventory
from gpurun.worker.kernels import symbols
from gpurun.worker.messages.evidence import Launches, TritonKernel
from support.project import SAMPLES


@pytest.mark.parametrize(
    "source, found",
    [
        ("__global__ void add(float* x) {}", [("add", 1)]),
        ("template <int N>\nstatic __global__ void __launch_bounds__(N, 2)\nscan(int (*f)(int)) {}", [("scan", 3)]),
        ('extern "C" __global__ LAUNCH_BOUNDS(128) void copy(int n)\n{\n}', [("copy", 1)]),
        ("template <> __global__ void cast<half>(half* x) {}", [("cast", 1)]),
        ("__global__ void declared(float* x);", []),
        ("// __global__ void a() {}\n/* __global__ void b() {} */\n__global__ void c() {}", [("c", 3)]),
        ("#define KERNEL(name) \\\n  __global__ void name() {}\n", []),
        ("#if 0\n__global__ void old() {}\n#endif\n", []),
    ],
)
def test_cuda_definitions(source, found):
    assert list(cuda_source.kernels(source)) == found


def inventory(folder, files, *launched):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return Inventory(folder, launched)


def test_a_triton_function_is_a_kernel_if_it_is_launched_rather_than_called(tmp_path):
    files = {
        "helpers.py": """
            from triton import jit
            @jit
            def store(x): x
            @jit
            def value(x): return tl.program_id(0)
            @jit
            def forgotten(x): x
        """,
        "ops.py": """
            import triton
            @triton.heuristics({})
            @triton.jit(do_not_specialize=["x"])
            def forward(x): helpers.store(x), both(x)
            @triton.jit
            def both(x): x
            @triton.jit
            def never_named(x): tl.program_id(0)
            @numba.jit
            def other(x): x
            def run(x): (forward if x else None)[(1,)](x), both[(1,)](x), other(x)
        """,
        "third_party/vendored.cu": "__global__ void theirs() {}",
        "env/pyvenv.cfg": "",
        "env/include/installed.cuh": "__global__ void theirs() {}",
        "broken.py": "import triton\n@triton.jit\ndef (",
    }
    assert list(inventory(tmp_path, files).kernels) == ["ops.py:forward", "ops.py:both", "ops.py:never_named"]


def test_an_installed_copy_stands_for_the_checkout_and_a_framework_for_nothing(tmp_path):
    files = {
        "src/lib/ops.py": "import triton\n@triton.jit\ndef add(x): x",
        "k.cu": "__global__ void reduce_kernel() {}",
    }
    copy, foreign = (
        TritonKernel("add", "lib/ops.py", "/env/lib/ops.py"),
        TritonKernel("add", "other/ops.py", "/env/o.py"),
    )
    known = inventory(tmp_path, files, copy, foreign)
    assert [kernel.id for kernel in known.among(Launches(["add"], [copy]))] == ["src/lib/ops.py:add"]
    assert known.among(Launches(["add", "at::native::reduce_kernel<512, 1>"], [foreign])) == []
    assert [kernel.id for kernel in known.named("(anonymous namespace)::reduce_kernel")] == ["k.cu:reduce_kernel"]


@pytest.mark.parametrize(
    "symbol, readable, bare",
    [
        (b"triton_kernel", "triton_kernel", "triton_kernel"),
        (b"_Z3addPfi", "add", "add"),
        (b"_ZN3ops7softmaxIfLi128EEEvPT_", "ops::softmax<float, 128>", "softmax"),
        (b"_ZN12_GLOBAL__N_14scanEPFviE", "(anonymous namespace)::scan", "scan"),
        (b"_Znonsense", "_Znonsense", "_Znonsense"),
    ],
)
def test_names(symbol, readable, bare):
    assert (symbols.readable(symbol), names.bare(readable)) == (readable, bare)


def test_a_sanitizers_error_counts_once_however_many_threads_made_it():
    log = f"========= COMPUTE-SANITIZER\n{(SAMPLES / 'memcheck.log').read_text()}========= ERROR SUMMARY: 2 errors\n"
    [error] = sanitizer_log.errors(log, Path("/src"))
    assert (error.what, error.kernel, error.file) == (
        "Invalid __global__ write of size 4 bytes",
        "fill",
        "ROOT/test_it.py",
    )


def test_a_race_counts_even_where_racecheck_calls_it_a_warning():
    log = """\
========= Warning: CUDA API calls are not tracked
========= Warning: Race reported between Write access at racy(int *)+0x70 in /src/race.cu:4
=========     and Read access at racy(int *)+0x90 in /src/race.cu:5 [128 hazards]
========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)
"""
    [error] = sanitizer_log.errors(log, Path("/src"))
    assert (error.what, error.kernel, error.file, error.line) == ("Race reported", "racy", "/src/race.cu", 4)


@pytest.mark.parametrize(
    "root, own",
    [
        ("/home/me/cuda/lib", "/home/me/cuda/lib/fill.cu"),
        ("/opt/cuda/include/lib", "/opt/cuda/include/lib/fill.cu"),
        ("/src", "/src/cuda/include/fill.cuh"),
        ("/src", "cuda/include/fill.cuh"),
        ("/src/tests", "/src/cuda_kernels/fill.cu"),
    ],
)
def test_an_error_is_on_the_projects_line_whatever_its_folders_are_called(root, own):
    log = f"""\
========= Invalid __global__ write of size 4 bytes
=========     at store+0x10 in /usr/local/cuda-12.8/include/cuda_fp16.hpp:90
=========         Device Frame: put+0x20 in {root}/env/targets/x86_64-linux/include/cub/block.cuh:7
=========         Device Frame: fill+0x80 in {own}:8
"""
    [error] = sanitizer_log.errors(log, Path(root))
    assert (error.file, error.line) == (own, 8)
