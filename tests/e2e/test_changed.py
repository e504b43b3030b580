"""--save-map and --changed-since."""

import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from support import changed_suite
from support.needs import need_programs
from support.project import base_environment
from support.random_projects import RandomProject

LIBRARY = """
    def norm(): return 1
    def gemm(): return 1
"""
SUITE = """
    import pytest, ops
    @pytest.mark.parametrize("size", range(4))
    def test_norm(size): assert ops.norm() > 0
    def test_gemm(): assert ops.gemm() > 0
"""
NORMS = {f"test_norm[{size}]" for size in range(4)}
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}  # which goes by a file's size and second, and would hide an edit
CHANGED = "matrix.toml --changed-since main.map"


@pytest.fixture
def mapped(project):
    project.write("ops.py", LIBRARY)
    project.write("test_it.py", SUITE)
    project.run("matrix.toml --save-map main.map").expect(0, ran=5)
    return project


def edit(project, old, new, name="ops.py"):
    assert old in project.read(name)
    project.write(name, project.read(name).replace(old, new))


def reasons(project, command=CHANGED, **options):
    result = project.run(f"plan {command}", **options)
    assert result.exit == 0, result.output
    return {case["nodeid"].partition("::")[2]: case["selected_by"] for case in result.cases()}


def test_each_kind_of_edit_selects_just_the_cases_that_it_breaks(project):
    need_programs("cc")
    project.write("matrix.toml", 'tests = "."\n[[allow]]\nwhen = "True"\nreason = "x"')
    result = changed_suite.check(project, changed_suite.CORNERS.values())
    assert result.case("test_hit_branch")["selected_by"] == "rare has changed at fn/ops.py:5"
    assert result.case("test_hit_header[b]")["selected_by"] == "kernel.h has changed"
    assert "when the map was saved" in result.output and "Why these cases were selected" in result.output


COMPILED = {
    "kernels.py": """
        import jax, numba, torch, triton, triton.language as tl
        SHIFT = tl.constexpr(«0|1»)
        @triton.jit
        def shifted(x): return x + SHIFT
        @triton.jit
        def shift_kernel(x, N: tl.constexpr): tl.store(x + tl.arange(0, N), shifted(tl.load(x + tl.arange(0, N))))
        @triton.jit
        def steady_kernel(x, N: tl.constexpr): tl.store(x + tl.arange(0, N), 1.0)
        @triton.autotune([triton.Config({"N": «4|2»})], key=[])
        @triton.jit
        def tuned_kernel(x, N: tl.constexpr): tl.store(x + tl.arange(0, N), 2.0)
        «|@triton.jit»
        «|def new_kernel(x): tl.store(x, 0)»
        def launch(kernel, *arguments):
            kernel[(1,)](x := torch.ones(4), *arguments)
            return x.sum()
        def inlined(x): return x + «1|2»
        def outer(x): return inlined(x)
        def scripted(x: int): return x + «1|2»
        def traced(x): return x + «1|2»
        def lowered(x): return x + «1|2»
    """,
    "test_it.py": """
        import jax, numba, pytest, torch, kernels
        twice = pytest.mark.parametrize("turn", "ab")
        def test_hit_constant_of_a_callee(): assert kernels.launch(kernels.shift_kernel, 4) == 4
        def test_steady(): assert kernels.launch(kernels.steady_kernel, 4) == 4
        def test_hit_config(): assert kernels.launch(kernels.tuned_kernel) == 8
        @twice
        def test_hit_dynamo(turn): assert torch.compile(kernels.outer, backend="eager")(torch.zeros(1)) == 1
        @twice
        def test_hit_script(turn): assert torch.jit.script(kernels.scripted)(0) == 1
        @twice
        def test_hit_jax(turn): assert jax.jit(kernels.traced)(0) == 1
        def test_hit_numba(): assert numba.njit(kernels.lowered)(0) == 1
    """,
}


@pytest.mark.second_tier
def test_functions_that_never_run_as_python(project):
    project.matrix('env.TRITON_INTERPRET = "1"')
    changed_suite.check(project, [COMPILED])


def test_no_change_selects_nothing_even_in_another_folder(mapped, tmp_path_factory):
    mapped.root = shutil.copytree(mapped.root, tmp_path_factory.mktemp("moved") / "checkout")
    edit(mapped, "def norm(): return 1", "import json\n# A comment.\ndef norm(\n):\n    return (1)\ndef new(): pass")
    result = mapped.run(CHANGED, env={"UNRELATED": "1"}).expect(0, unselected=5)
    assert "No change can affect 5 cases" in result.output


def test_what_every_case_may_depend_on(mapped):
    def reason(**options):
        found = reasons(mapped, **options)
        [said] = set(found.values())
        assert len(found) == 5
        return said

    assert "another machine" in reason(gpus="a100")
    assert "CUBLAS_WORKSPACE_CONFIG" in reason(env={"CUBLAS_WORKSPACE_CONFIG": ":16:8"})
    assert "arguments for pytest" in reason(command=f"{CHANGED} -- -W error")
    assert "first.map does not exist" in reason(command="matrix.toml --changed-since first.map")
    for name, text, said in [
        ("ops.py", mapped.read("ops.py") + "import os\nos.environ['X'] = '1'", "a statement is new at ops.py:4"),
        ("conftest.py", "def pytest_runtest_setup(): pass", "conftest.py is new"),
        ("pytest.ini", "[pytest]\nxfail_strict = true", "pytest.ini"),
        ("matrix.toml", 'tests = "test_it.py"\nrepeat = 2', "matrix.toml"),
    ]:
        before = "\n".join(mapped.lines(name))
        mapped.write(name, text)
        assert said in reason()
        mapped.write(name, before) if before else (mapped.root / name).unlink()


def test_what_did_not_pass_runs_again_and_a_waive_selects_only_its_case(project):
    project.write(
        "test_it.py",
        """
        import pathlib
        def test_passes(): assert pathlib
        def test_fails(): assert not pathlib
        def test_flaky(marker=pathlib.Path("tried")):
            first = not marker.exists()
            marker.touch()
            assert not first
        def test_waived(): assert not pathlib
    """,
    )
    project.matrix('retries = 1\nwaives = "waives.txt"')
    project.write("waives.txt", "test_it.py::test_waived XFAIL")
    project.run("matrix.toml --save-map main.map").expect(1, ran=4)
    project.write("waives.txt", "# None.")
    assert reasons(project).keys() == {"test_fails", "test_flaky", "test_waived"}


def test_shards_are_cut_after_selecting_and_keep_the_map_whole(mapped):
    edit(mapped, "norm(): return 1", "norm(): return 2")
    for n in (1, 2):
        options = f"--shard {n}/2 --save-map maps/{n}.map"
        assert mapped.run(f"{CHANGED} {options}", report=f"{n}.json").cases(verdict="ran")
    merged = mapped.run("report 1.json 2.json --fleet").expect(0, ran=4, unselected=1)
    assert merged.output.count("No change can affect 1 case,") == 1
    edit(mapped, "gemm(): return 1", "gemm(): return 2")
    assert reasons(mapped, "matrix.toml --changed-since maps").keys() == {"test_gemm"}


def test_a_selected_run_does_not_judge_what_it_left_out(project):
    project.write(
        "ops.py",
        LIBRARY,
    )
    project.write("test_it.py", SUITE)
    project.matrix('axes.size = [0, 1, 2, 3, 4]\n[[skip]]\nwhen = "test.name == \'gone\'"\nreason = "x"')
    full = project.run("matrix.toml --save-map main.map", report="main.json")
    assert {"missing", "unused_rule"} <= {finding["kind"] for finding in full.report["findings"]}
    edit(project, "gemm(): return 1", "gemm(): return 2")
    result = project.run(f"{CHANGED} --baseline main.json").expect(0, ran=1, unselected=5)
    assert not result.report["findings"] and result.report["runs"][0]["is_partial"]
    edit(project, "range(4)", "range(3)", "test_it.py")
    assert [case["cell"] for case in project.run(CHANGED).cases(verdict="missing")] == [{"size": 3}]


def test_audit_and_where_take_the_map_of_a_run(mapped):
    edit(mapped, "gemm(): return 1", "gemm(): return 2")
    for command in ("audit test_it.py", "where test_it.py --as B200"):
        assert mapped.run(f"{command} --changed-since main.map").outcomes().keys() == {"test_gemm"}


def test_a_project_that_is_tested_from_an_installed_copy(project):
    def install(name, version, text):
        project.write(f"env/site-packages/{name}/__init__.py", text)
        project.write(f"env/site-packages/{name}.dist-info/METADATA", f"Name: {name}\nVersion: {version}")
        project.write(f"env/site-packages/{name}.dist-info/RECORD", f"{name}/__init__.py,{version},1")

    project.write("src/ops/__init__.py", LIBRARY)
    project.write("test_it.py", SUITE)
    project.matrix('env.PYTHONPATH = "env/site-packages"')
    install("ops", "1", LIBRARY)
    install("other", "1", "")
    project.run("matrix.toml --save-map main.map").expect(0, ran=5)
    install("ops", "2", LIBRARY.replace("norm(): return 1", "norm(): return 0"))
    assert reasons(project).keys() == NORMS
    install("other", "2", "")
    assert reasons(project)["test_gemm"] == "what is installed has changed: other"


def test_a_library_that_was_built_beforehand(project):
    def build(value):
        project.write("k.c", f'char *getenv(); int k(void) {{ return getenv("K_MODE") ? 0 : {value}; }}')
        subprocess.run([*need_programs("cc"), "-shared", "-w", "-o", "k.so", "k.c"], cwd=project.root, check=True)

    project.write(
        "test_it.py", "import ctypes\ndef test_k(): assert ctypes.CDLL('./k.so').k()\ndef test_not(): assert ctypes"
    )
    build(1)
    project.run("matrix.toml --save-map main.map").expect(0, ran=2)
    assert reasons(project, env={"K_MODE": "1"}).keys() == {"test_k"}
    build(2)
    assert reasons(project).keys() == {"test_k"}


def test_a_case_may_run_a_profiler(project):
    project.write("ops.py", LIBRARY)
    project.write(
        "test_it.py",
        SUITE
        + "    import cProfile\n    def test_profiled(): assert cProfile.Profile().runcall(ops.gemm)\n    def test_after(): assert ops.gemm()",
    )
    project.run("matrix.toml --save-map main.map").expect(0, ran=7)
    edit(project, "gemm(): return 1", "gemm(): return 2")
    assert reasons(project).keys() == {"test_gemm", "test_profiled", "test_after"}


def test_a_map_holds_no_secret_and_a_damaged_one_is_refused(project):
    project.write(
        "test_it.py",
        "import os, pytest\n@pytest.mark.parametrize('token', [os.environ['HF_TOKEN']])\ndef test_it(token): assert token",
    )
    secret = {"HF_TOKEN": "hf_Zq8xK2mPw9Lr4Tn7"}
    project.run("matrix.toml --save-map main.map", env=secret).expect(0, ran=1)
    data = (project.root / "main.map").read_bytes()
    saved = json.loads(text := gzip.decompress(data).decode())
    assert secret["HF_TOKEN"] not in text and saved["recordings"][0]["variables"]["HF_TOKEN"] == "set"
    for damaged, said in [
        (data[:-20], "cut short"),
        (json.dumps({**saved, "outlines": {}}).encode(), "a part that it lacks"),
        (json.dumps({**saved, "format": 99}).encode(), "Upgrade gpurun"),
    ]:
        (project.root / "main.map").write_bytes(damaged)
        project.run(CHANGED, env=secret).refused("main.map", said)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIFFERENTIAL_SEEDS", 2))))
def test_no_case_is_left_out_whose_result_an_edit_changes(project, seed):
    def results(made):
        for name, text in made.files().items():
            project.write(name, text)
        command = [sys.executable, "-B", "-m", "pytest", "-qs", "-p", "no:cacheprovider"]
        ran = subprocess.run(
            command, cwd=project.root, env=base_environment(project.nvml), capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout
        return set(re.findall(r"(test_\S+) (\d+)", ran.stdout))

    made = RandomProject.of(chance := random.Random(seed))
    before, left_out = results(made), 0
    project.run(f"matrix.toml --save-map main.map -j {1 + seed % 2}", env=NO_BYTECODE).expect(0, ran=len(before))
    for _ in range(3):
        changed, selected = (
            {name for name, _ in results(made.edited(chance)) - before},
            reasons(project, env=NO_BYTECODE),
        )
        assert changed <= selected.keys()
        left_out += len(before) - len(selected)
    assert left_out
