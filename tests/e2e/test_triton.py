"""Real Triton kernels, in its interpreter."""

import pytest

LIBRARY = """
    import torch, triton
    import triton.language as tl

    def configs(*blocks):
        return [triton.Config({"BLOCK": block}) for block in blocks]

    @triton.jit
    def twice(x):
        return 2 * x

    @triton.autotune(configs(64, 32, 16), key=["n"], cache_results=True)
    @triton.jit
    def double_kernel(x, y, n, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(y + i, twice(tl.load(x + i, mask=i < n)), mask=i < n)

    def prune(configs, arguments, **_):
        return [one for one in configs if one.kwargs["BLOCK"] >= arguments["n"]]

    @triton.autotune(configs(8, 32, 64, 128), key=["n"], prune_configs_by={"early_config_prune": prune})
    @triton.jit
    def negate_kernel(x, y, n, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(y + i, -tl.load(x + i, mask=i < n), mask=i < n)

    @triton.jit
    def spare_kernel(x):
        tl.store(x + tl.program_id(0), 0)

    def apply(kernel, x):
        y = torch.zeros_like(x)
        kernel[(1,)](x, y, len(x))
        return y
"""
SUITE = """
    import pytest, torch
    from library import apply, double_kernel, negate_kernel

    @pytest.mark.parametrize("n", [8, 32])
    def test_both(n):
        x = torch.arange(float(n))
        assert torch.equal(apply(negate_kernel, apply(double_kernel, x)), -2 * x)
"""


@pytest.fixture(autouse=True)
def library(project):
    project.write("library.py", LIBRARY)
    project.write("test_it.py", SUITE)
    project.matrix('env = { TRITON_INTERPRET = 1, TRITON_CACHE_DIR = "${root}/cache" }')


def test_first_takes_what_the_librarys_pruning_leaves_and_saves_no_result(project):
    project.write(
        "test_it.py",
        SUITE
        + '        assert negate_kernel.best_config.kwargs == {"BLOCK": n} and (n,) in [k[:1] for k in double_kernel.cache]',
    )
    result = project.run("matrix.toml --autotune first --kernels -j2").expect(0, ran=2)
    assert [case["kernels"] for case in result.cases()] == [["double_kernel", "negate_kernel"]] * 2
    assert [kernel["name"] for kernel in result.report["kernels"]] == ["double_kernel", "negate_kernel", "spare_kernel"]
    assert [finding["line"] for finding in result.report["findings"]] == [project.line_of("library.py", "def spare")]
    assert list(project.root.glob("cache/**/*.autotune.json")) == []


def test_all_tries_the_kernels_together_and_then_blames_one_config(project):
    result = project.run("matrix.toml --autotune all -j2").expect(4, ran=2)
    [finding] = result.findings("bad_config")
    assert "double_kernel fails with BLOCK=16" in finding["message"] and finding["count"] == 1
    assert finding["example"] == "test_it.py::test_both[32]"
    assert "7 of 7 autotune configs of 2 kernels faced a case's checks" in " ".join(result.output.split())
    assert set(result.outcomes().values()) == {"passed"}


@pytest.mark.second_tier
def test_a_test_of_the_autotuner_keeps_it(project):
    project.write(
        "test_it.py",
        """
        import time
        import pytest, torch, triton
        from library import apply, double_kernel

        @pytest.mark.parametrize("timed", [True, False])
        def test_it(timed):
            timings = []
            def bench(launch, quantiles):
                timings.append(time.sleep(0.5))
                return [1 / len(timings)] * 3
            kernel = triton.autotune(double_kernel.configs, key=[], do_bench=bench)(double_kernel.fn)
            apply(kernel, torch.ones(8))
            assert (len(timings), kernel.best_config.kwargs["BLOCK"]) == ((3, 16) if timed else (0, 64))
        """,
    )
    project.matrix('env.TRITON_INTERPRET = 1\nautotune = "not timed"')
    result = project.run().expect(0, ran=2)
    assert set(result.outcomes().values()) == {"passed"} and "--autotune first times no config" in " ".join(
        result.output.split()
    )


def test_one_honest_case_is_enough_for_a_kernel(project):
    project.write(
        "test_it.py",
        """
        import time, torch
        from library import apply, double_kernel, negate_kernel
        x = torch.arange(8.0)

        def test_compared_with_itself():
            for kernel in (double_kernel, negate_kernel):
                assert torch.equal(apply(kernel, x), apply(kernel, x))

        def test_honest_and_slow():
            time.sleep(1)
            assert torch.equal(apply(double_kernel, x), 2 * x)
        """,
    )
    result = project.run("matrix.toml --autotune first --challenge-kernels -j2").expect(0, ran=2)
    [finding] = result.findings("unchecked_kernel")
    assert finding["line"] == project.line_of("library.py", "def negate_kernel")
