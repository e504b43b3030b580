"""`where` on a host that has no GPU, has built nothing, and lacks some packages."""


def where(project, options="--as A100 --as H100"):
    result = project.run(f"where test_it.py --allow-empty {options}", gpus=None)
    verdicts = {}
    for case in result.cases():
        verdicts.setdefault(case["nodeid"].rpartition("::")[2], []).append(case["verdict"])
    return result, verdicts


LIBRARY = """
    import ctypes, enum, importlib.metadata, os
    import fast_cuda as native
    from fast_cuda import Plan
    from fast_cuda import *

    def load():
        return ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libfast.so"))

    if os.name:
        HANDLE = load()
        LOADED = True
    __version__ = importlib.metadata.version("fast")
    MAJOR, MINOR = native.cudnn_version()

    class Format(enum.IntEnum):
        ROWS = int(Layout.kRows)
        COLUMNS = int(Layout.kColumns)

    class CachedPlan(Plan): ...

    def has_fp8() -> Plan | bool:
        return native.cublas_version() >= 120100
"""
TESTS = """
    import pytest, fast
    from device import capability

    @pytest.mark.parametrize("layout", fast.Layout.__members__.values())
    def test_enum(layout):
        plan = fast.native.plan(layout)
        if layout == fast.Layout.kColumns and capability() < (9, 0):
            pytest.skip("needs Hopper")
        assert plan

    @pytest.mark.skipif(len(fast.Format) != 2 or not fast.LOADED, reason="never")
    def test_the_rest_of_the_module(): assert fast.CachedPlan()

    @pytest.mark.skipif(not fast.has_fp8(), reason="no fp8")
    def test_helper(): assert fast

    def test_result():
        if fast.native.plan().workspace > 10:
            pytest.skip("too large")

    @pytest.mark.skipif(fast.MAJOR < 9, reason="old")
    def test_constant(): assert fast

    @pytest.mark.skipif(capability() < (9, 0) or not fast.has_fp8(), reason="no fp8")
    def test_either(): assert fast
"""


def unbuilt(project):
    project.write("setup.py", "setup(ext_modules=[CUDAExtension(\n name='fast_cuda', sources=['csrc/bind.cpp'])])")
    project.write("csrc/bind.cpp", 'py::enum_<Layout>(m, "Layout")\n.value("kRows", R).value("kColumns", C);')
    project.write("fast/__init__.py", LIBRARY)
    project.write("test_it.py", TESTS)


def test_only_a_guard_that_asks_the_unbuilt_extension_is_undecided(project):
    unbuilt(project)
    result, verdicts = where(project)
    assert verdicts == {
        "test_enum[kRows]": ["ran", "ran"],
        "test_enum[kColumns]": ["skipped", "ran"],
        "test_the_rest_of_the_module": ["ran", "ran"],
        **{f"test_{name}": ["undetermined"] * 2 for name in ("helper", "result", "constant")},
        "test_either": ["skipped", "undetermined"],
    }
    assert "asks compiled code, fast_cuda.cublas_version" in result.output and "Install" not in result.output


def test_any_other_fault_of_such_a_project_still_shows(project):
    unbuilt(project)
    for fault, said in (
        ("import fast_cdua", "fast_cdua"),
        ("LIMIT = mistyped", "NameError"),
        ("1 / 0", "ZeroDivision"),
    ):
        project.write("fast/__init__.py", f"import fast_cuda\nfast_cuda.start()\n{fault}")
        result, verdicts = where(project, "--as H100")
        assert verdicts == {"test_it.py": ["undetermined"]} and said in result.output
        assert "Decided: nothing in 1 of 1 file on H100." in result.output


def test_ordinary_guards_do_not_depend_on_this_host(project):
    project.write(
        "envs.py",
        """
        import os
        TABLE = {"FAST_SLOW": lambda: os.environ.get("FAST_SLOW") == "1"}
        def __getattr__(name):
            if name in TABLE: return TABLE[name]()
            raise AttributeError(name)
        """,
    )
    project.write(
        "test_it.py",
        """
        import importlib.metadata, importlib.util, os, shutil, subprocess, pytest, envs

        def has(package):
            try:
                return bool(importlib.metadata.metadata(package))
            except importlib.metadata.PackageNotFoundError:
                return False
        def str_to_bool(text):
            if text.lower() not in ("0", "1"): raise ValueError(f"invalid: {text}")
            return text == "1"
        def flag(name):
            try:
                return str_to_bool(os.environ.get(name, "0"))
            except ValueError:
                return False
        def smi(field):
            return subprocess.run(["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"], capture_output=True, text=True).stdout

        IS_NEW = float(smi("compute_cap")) >= 9

        @pytest.mark.skipif(not has("not-installed"), reason="package")
        def test_package(): assert os
        @pytest.mark.skipif(not flag("RUN_SLOW"), reason="slow")
        def test_variable(): assert os
        IS_ON: bool = envs.FAST_SLOW and IS_NEW
        @pytest.mark.skipif(not IS_ON, reason="off")
        def test_computed(): assert os
        @pytest.mark.skipif(not (importlib.util.find_spec("torch_npu") or shutil.which("npu-smi")), reason="npu")
        def test_other_vendor(): assert os
        @pytest.mark.skipif("H100" not in smi("name"), reason="name")
        def test_name(): assert os
        @pytest.mark.skipif("Enabled" not in smi("ecc.mode.current"), reason="ecc")
        def test_unknown_field(): assert os
        @pytest.mark.skipif(not shutil.which("no-such-program"), reason="program")
        def test_program(): assert os
        """,
    )
    result, verdicts = where(project, "--as H100 --as sm_90")
    assert verdicts == {
        **{f"test_{name}": ["undetermined"] * 2 for name in ("package", "unknown_field", "program")},
        **{f"test_{name}": ["skipped"] * 2 for name in ("variable", "computed", "other_vendor")},
        "test_name": ["ran", "undetermined"],
    }
    assert "Install `not-installed`" in result.output
    said = " ".join(finding["message"] for finding in result.findings("always_skipped"))
    assert "RUN_SLOW" in said and "FAST_SLOW" in said


def test_a_first_guard_under_absl_is_decided_and_a_stop_shows_its_exception(project):
    project.write(
        "test_it.py",
        """
        from absl.testing import parameterized
        from device import capability

        class TestIt(parameterized.TestCase):
            @parameterized.parameters(1, 2)
            def test_first(self, n):
                if capability() < (9, 0):
                    self.skipTest("needs Hopper")
                assert n

            def test_stops(self):
                size = {}["missing"]
                if size > capability()[0]:
                    self.skipTest("large")
        """,
    )
    result, verdicts = where(project)
    assert verdicts["test_first0"] == verdicts["test_first1"] == ["skipped", "ran"]
    assert "it stopped at test_it.py:12: KeyError: 'missing'" in result.output and "Move the guard" not in result.output


def test_a_helper_is_stopped_once_it_is_past_its_guards(project):
    project.write(
        "test_it.py",
        """
        import itertools, pytest
        from device import capability
        def step(): pass
        def check(length):
            for _ in range(20_000): step()
            if capability() < (9, 0): pytest.skip("needs Hopper")
            for _ in itertools.count(): step()
        def test_it(): check(1)
        """,
    )
    assert where(project, "--as A100 --as H100 --timeout 20")[1] == {"test_it": ["skipped", "ran"]}
