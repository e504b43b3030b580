"""`where --compile`, with the real compiler. The kernels are tiny, and each command tries many cases."""

import pytest

LIBRARY = """
    import torch, triton
    import triton.language as tl

    @triton.jit
    def activate(x, RELU: tl.constexpr):
        if RELU:
            x = tl.maximum(x, 0)
        return x

    @triton.jit
    def copy_kernel(x, y, lengths, N: tl.constexpr, FP8: tl.constexpr):
        i = tl.arange(0, N) + tl.load(lengths)
        value = activate(tl.load(x + i), False)
        if FP8:
            value = value.to(tl.float8e4nv).to(tl.float32)
        tl.store(y + i, value)

    @triton.jit
    def gradient_kernel(dy, dx):
        tl.store(dx, tl.load(dy))

    @triton.jit
    def operator_kernel(x):
        tl.store(x, 1)

    @triton.jit
    def idle_kernel(x):
        tl.store(x + tl.program_id(0), 2)

    def copy(x, fp8=False, lengths=None):
        lengths = torch.zeros(1, dtype=torch.int32, device=x.device) if lengths is None else lengths
        copy_kernel[(1,)](x, y := torch.empty_like(x), lengths, len(x), fp8)
        return y

    class Copy(torch.autograd.Function):
        @staticmethod
        def forward(context, x): return copy(x)
        @staticmethod
        def backward(context, dy):
            assert dy.is_cuda
            gradient_kernel[(1,)](dy, dx := torch.empty(dy.shape, device=dy.device))
            return dx

    @torch.library.custom_op("library::fill", mutates_args=["x"])
    def fill(x: torch.Tensor) -> None:
        operator_kernel[(1,)](x)
"""
SUITE = """
    import pytest, torch, library
    from library import Copy, copy

    def assert_near(a, b):
        wrong = ((a - b).abs() > 1e-3).sum().item()
        if wrong: raise AssertionError(wrong)

    def test_checks_are_passed_over():
        x = torch.randn(16, device="cuda", requires_grad=True)
        y = Copy.apply(x)
        error = (y - x).abs().max().item()
        assert error == 0.25 and not y.isnan().any()
        assert_near(y, x)
        torch.testing.assert_close(y.cpu(), x.cpu())
        y.sum().backward()
        library.fill(x.detach())

    def test_lengths_stay_real():
        lengths = torch.tensor([4, 12], dtype=torch.int32, device="cuda").cumsum(0).int()
        copy(torch.ones(16, device="cuda"), lengths=lengths)
        assert copy(torch.ones(lengths[-1].item(), device="cuda")).shape == (16,)
        copy(torch.ones(torch.tensor(list(lengths), device="cuda")[-1].item(), device="cuda"))

    def test_fp8(): copy(torch.ones(16, device="cuda"), fp8=True)

    @pytest.mark.xfail
    def test_expected(): copy(torch.ones(3, device="cuda"))

    def test_caught():
        with pytest.raises(Exception, match="power of 2"):
            copy(torch.ones(3, device="cuda"))

    def test_wrong_shape():
        assert copy(torch.ones(16, device="cuda")).shape == (16, 1)  # here
"""


@pytest.fixture
def compiled(project):
    def run(options):
        cache = {"TRITON_CACHE_DIR": str(project.root / "cache")}
        return project.run(f"where test_it.py --compile {options}", gpus=None, env=cache)

    project.write("library.py", LIBRARY)
    return run


@pytest.mark.second_tier
def test_each_gpu_gets_its_own_findings_and_bodies_go_on_past_their_checks(project, compiled):
    project.write("test_it.py", SUITE)
    result = compiled("--as A100 --as H100 --kernel-lcov lines.info").expect(4, ran=12)
    assert not [case["cut_short"] for case in result.cases() if "cut_short" in case]
    assert result.cases()[0]["kernels"] == ["copy_kernel", "gradient_kernel", "operator_kernel"]
    [refused], [failing] = result.findings("does_not_compile"), result.findings("would_fail")
    assert refused["line"] == project.line_of("library.py", "float8e4nv") and refused["count"] == 1
    assert "On A100: " in refused["message"] and "H100" not in refused["message"]
    assert [failing["line"]] == project.marked() and "On A100, H100: " in failing["message"]
    missed = {kernel["name"]: kernel["missed_lines"] for kernel in result.report["kernels"]}
    relu, idle = project.line_of("library.py", "tl.maximum"), project.line_of("library.py", "program_id")
    assert missed == {"copy_kernel": [relu], "gradient_kernel": [], "operator_kernel": [], "idle_kernel": [idle]}
    assert {f"DA:{relu},0", f"DA:{refused['line']},1"} <= set(project.lines("lines.info"))


@pytest.mark.second_tier
def test_a_warp_of_64_threads(project, compiled):
    project.write(
        "test_it.py",
        """
        import torch, triton, triton.language as tl
        @triton.jit
        def fill_kernel(x): tl.store(x + tl.arange(0, 16), 1.0)
        def test_it(): fill_kernel[(1,)](torch.empty(16, device="cuda"), num_warps=32)
    """,
    )
    [finding] = compiled("--as H100 --as MI300X --as 'RX 7900 XTX'").expect(4, ran=3).findings("does_not_fit")
    assert "On MI300X: fill_kernel needs 2048 threads" in finding["message"]


def test_nothing_is_concluded_after_a_made_up_value(project, compiled):
    project.write(
        "test_it.py",
        """
        import torch
        from library import copy
        def test_size():
            size = int(copy(torch.ones(16, device="cuda"))[0])
            copy(torch.ones(3 * size, device="cuda"))
        def test_size_in_a_check():
            size = int(copy(torch.ones(16, device="cuda"))[0])
            assert copy(torch.ones(size, device="cuda")).sum() == size
        def test_two_parts(): assert copy(x := torch.ones(16, device="cuda")).all() and copy(x, fp8=True).all()
        def finish(x):
            size = int(x[0])
            return copy(torch.ones(size, device="cuda"))
        def test_helper_goes_on(): assert finish(copy(torch.ones(16, device="cuda"))).all()
        def test_host_buffer(): copy(torch.ones(int(torch.zeros(16).copy_(copy(torch.ones(16, device="cuda")))[0]), device="cuda"))
        def test_needs_data(): copy(copy(torch.ones(16, device="cuda")).unique())
        """,
    )
    result = compiled("--as H100").expect(0, ran=6)
    assert not result.report["findings"] and all(case["cut_short"] for case in result.cases())
    assert "followed in part: test_it.py:4 reads values" in result.output


def test_the_first_config_that_fits_is_taken_and_a_crash_costs_one_kernel(project, compiled):
    project.write(
        "test_it.py",
        """
        import os, torch, triton
        import triton.language as tl
        posix = {"abort": os.abort}

        @triton.autotune([triton.Config({}, num_warps=64), triton.Config({}, num_warps=2)], key=[])
        @triton.jit
        def tuned_kernel(x):
            tl.store(x, 1)

        @triton.jit
        def wide_kernel(x):  # here
            tl.store(x, 2)

        @triton.constexpr_function
        def crash(): posix["abort"]()

        @triton.jit
        def crashing_kernel(x):  # here
            tl.store(x, crash())

        @triton.jit
        def idle_kernel(x):
            tl.store(x + tl.program_id(0), 3)

        def test_crashing(): crashing_kernel[(1,)](torch.ones(1, device="cuda"))
        def test_wide(): wide_kernel[(1,)](torch.ones(1, device="cuda"), num_warps=64)
        def test_tuned(): tuned_kernel[(1,)](torch.ones(1, device="cuda"))
        """,
    )
    result = compiled("--as H100").expect(4, ran=3)
    assert result.lines("does_not_fit") + result.lines("does_not_compile") == project.marked()
    assert "needs 2048 threads, and the GPU has 1024" in result.output and "the compiler crashed" in result.output
    assert result.case("test_tuned")["kernels"] == ["tuned_kernel"] and "unseen" not in result.case("test_tuned")


def test_it_is_offered_to_a_project_with_kernels_and_refused_without_a_compiler(project):
    project.write("library.py", "import triton\n@triton.jit\ndef kernel(): pass")
    project.write("test_it.py", "import library\ndef test_it(): assert library")
    assert "--compile shows" in project.run("where test_it.py --as H100").expect(0, ran=1).output
    project.write("triton/__init__.py", "__version__ = '3.1.0'")
    project.run("where test_it.py --as H100 --compile").refused("needs Triton 3.3 or later")
    project.run("where test_it.py --autotune all").refused("no effect without --compile")
