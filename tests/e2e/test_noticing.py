"""Whether the suite would notice a wrong kernel: real Triton in its interpreter, real operators and a real extension."""

import subprocess
import sysconfig

import pytest

from support.needs import need_programs

LIBRARY = """
    import torch, triton
    import triton.language as tl
    from torch import empty

    @triton.jit
    def square_kernel(x, y, slope, spare, N: tl.constexpr, CAPPED: tl.constexpr = False):  # square
        i = tl.arange(0, N)
        v = tl.load(x + i)
        if CAPPED:
            v = tl.minimum(v, 2.0)
        tl.store(y + i, v * v)
        tl.store(slope + i, 2 * v)
        tl.store(spare + i, v)

    def square(x, **flags):
        y, slope = torch.empty_like(x), torch.empty_like(x)
        spare = torch.empty_like(x)
        square_kernel[(1,)](x, y, slope, spare, len(x), **flags)
        return y, slope

    @triton.jit
    def add_kernel(x, out, N: tl.constexpr):
        tl.atomic_add(out, tl.sum(tl.load(x + tl.arange(0, N))))

    def total(x):
        copy = torch.empty_like(x).copy_(x)
        out = empty(2**24)  # here
        other = x.new_empty(4).zero_()
        add_kernel[(1,)](copy, out, len(x))
        return out[0] + other[0]

    @triton.jit
    def rank_kernel(x, ranks, N: tl.constexpr):
        tl.store(ranks + tl.arange(0, N), tl.arange(0, N))

    @torch.library.custom_op("library::ranks", mutates_args=())
    def ranks(x: torch.Tensor) -> torch.Tensor:
        rank_kernel[(1,)](x, out := torch.empty(len(x), dtype=torch.int32), len(x))
        return out

    @torch.library.custom_op("library::narrow", mutates_args=())  # narrow
    def narrow(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x.to(torch.float8_e4m3fn), x.abs().max()
"""
SUITE = """
    import pytest, torch
    import extension
    from library import narrow, ranks, square, total
    x = torch.linspace(1, 3, 8)

    def blind(got, want):
        assert not ((got - want).abs() > 1e-5).any()  # blind

    def test_square():
        y, slope = square(x)
        blind(y, x * x)
        torch.testing.assert_close(slope, 2 * x)

    def test_capped():
        blind(square(x, CAPPED=True)[0], x.clamp(max=2) ** 2)

    @pytest.mark.flaky(reruns=2, reruns_delay=600)
    def test_total():
        assert total(x) == pytest.approx(16)

    def test_ranks():
        assert ranks(x).tolist() == list(range(8))

    def test_narrow():
        torch.testing.assert_close(narrow(x)[0].float(), x, atol=0.2, rtol=0)

    def test_extension():
        assert torch.cosine_similarity(extension.negate(x), -x, dim=0) > 0.9  # cosine
"""
EXTENSION = """
    #include <Python.h>
    // pybind11 would say m.def("negate", ...)
    static PyObject *negate(PyObject *module, PyObject *tensor) { return PyNumber_Negative(tensor); }
    static PyMethodDef methods[] = {{"negate", negate, METH_O}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", 0, 0, methods};
    PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&module); }
"""


def test_each_way_to_pass_with_a_wrong_result_is_found_at_its_line(project):
    project.write("library.py", LIBRARY), project.write("test_it.py", SUITE), project.write("extension.cc", EXTENSION)
    command = [
        "-x",
        "c",
        "-shared",
        "-fPIC",
        f"-I{sysconfig.get_path('include')}",
        "extension.cc",
        "-o",
        "extension.so",
    ]
    subprocess.run([*need_programs("cc"), *command], cwd=project.root, check=True)
    project.plugins = ["pytest_rerunfailures"]
    result = project.run("audit test_it.py --html page.html", env={"TRITON_INTERPRET": "1"}).expect(0, ran=6)

    [unset] = result.findings("uninitialised_read")
    assert (unset["file"], [unset["line"]]) == ("library.py", project.marked("library.py"))

    def said_at(file, mark):
        place = file, project.line_of(file, f"# {mark}")
        return [one["message"] for one in result.findings("weak_check") if (one["file"], one["line"]) == place]

    assert len(result.findings("weak_check")) == 5
    assert "when `y` of square_kernel is set to NaN." in said_at("test_it.py", "blind")[0]
    assert "`result` of extension.negate is doubled or raised by a tenth." in said_at("test_it.py", "cosine")[0]
    assert "`result[1]` of library::narrow is set to zero, doubled, raised" in said_at("library.py", "narrow")[0]
    slope, spare = said_at("library.py", "square")
    assert "`slope` of square_kernel" in slope and "in a launch with CAPPED=True" in slope
    assert spare == result.findings("weak_check")[-1]["message"] and "scratch memory: `spare` of" in spare
    statuses = {kernel["name"]: kernel["status"] for kernel in result.report["kernels"]}
    assert statuses == {"square_kernel": "checked weakly", "add_kernel": "launched", "rank_kernel": "checked"}
    assert "1 checked, 1 checked weakly, 1 only launched" in result.output and ">checked weakly<" in project.read(
        "page.html"
    )


def test_a_spoiled_result_is_never_saved_and_a_session_ends_properly(project):
    project.write(
        "test_it.py",
        """
        import pathlib, pytest, torch

        torch.library.define("library::twice", "(Tensor x) -> Tensor")
        torch.library.impl("library::twice", "cpu", lambda x: 2 * x)
        twice = torch.ops.library.twice

        @pytest.fixture(scope="session")
        def server():
            print("up", file=open("server.log", "a"))
            yield
            print("down", file=open("server.log", "a"))

        def test_saves():
            pathlib.Path("golden.txt").write_text(str(twice(torch.ones(1)).item()))

        def test_shape(server):
            assert twice(torch.ones(1)).shape == (1,)
        """,
    )
    project.run("matrix.toml --challenge-kernels").expect(0, ran=2)
    assert project.read("golden.txt") == "2.0"
    assert project.lines("server.log")[2:][-2:] == ["up", "down"]


CACHED = """
    import functools, os, pytest

    @functools.cache
    def chosen():
        return os.environ["BACKEND"]

    @pytest.mark.parametrize("n", range(4))
    def test_other(n): pass

    @pytest.mark.parametrize("backend", ["good", "bad"])
    def test_it(backend, monkeypatch):  # here
        monkeypatch.setenv("BACKEND", backend)
        assert chosen() == "good"

    def test_once():
        open("ran", "x")
"""


@pytest.mark.parametrize("fork", ["true", "false"])
def test_a_case_that_needs_another_is_named_with_it(project, fork):
    project.write("test_it.py", CACHED), project.matrix(f"fork = {fork}")
    result = project.run("matrix.toml --challenge").expect(0, ran=7)
    [finding] = result.findings("fails_alone")
    assert "test_it[bad] passes only after test_it.py::test_it[good]." in finding["message"]
    assert finding["line"] in project.marked() and finding["rerun"] == "pytest 'test_it.py::test_it[bad]'"
    assert "Trials say nothing of 1 case" in result.output


def test_a_trial_that_runs_out_of_time_says_so_and_finds_nothing(project):
    project.write("test_it.py", CACHED)
    result = project.run("audit test_it.py --challenge-budget 0.001").expect(0, ran=7)
    assert not result.findings("fails_alone") and "Running passes alone stopped after" in result.output


def test_a_guard_whose_cases_keep_failing_alike_is_left_after_a_sample(project):
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.skip(reason="needs it")
        @pytest.mark.parametrize("n", range(20))
        def test_absent(n): import absent

        @pytest.mark.skip(reason="some fail")
        @pytest.mark.parametrize("n", range(14))
        def test_mixed(n): assert n % 2
        """,
    )
    result = project.run("audit test_it.py").expect(4, skipped_correctly=20, skipped_wrongly=7, undetermined=7)
    untried = result.cases(challenge=None)
    assert len(untried) == 8 and all("It was not tried" in case["note"] for case in untried)
