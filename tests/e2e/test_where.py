"""`where`: the picture, the findings that need no rule, and the check of a pull request."""

import pytest

FLEET = "--as A100 --as H100 --as B200"
BY_GPU = """
    import pytest
    from device import capability

    def test_anywhere(): pass

    @pytest.mark.parametrize("n", [1, 2])
    def test_new(n):
        if capability() < (9, 0):
            pytest.skip("too old")
        assert n
"""


def where(project, args=FLEET, **options):
    return project.run(f"where {args}", gpus=None, **options)


def places(result, kind):
    return sorted((finding["line"], finding["count"]) for finding in result.findings(kind))


def test_every_output_has_the_picture_for_the_usual_fleet(project):
    project.write("test_it.py", BY_GPU)
    result = where(project, "--html r.html --markdown r.md --junit-xml r.xml").expect(0, ran=11, skipped=4)
    assert [len(machine["gpus"]) for machine in result.report["machines"]] == [8] * 5
    rows = [line.split() for line in result.output.splitlines()]
    assert ["file", "A100,", "L4", "H100,", "B200,", "RTX", "5090"] in rows
    assert ["test_it.py", "1✓", "2s", "3✓"] in rows
    assert "| test_it.py | 1 would run, 2 skipped | 1 would run, 2 skipped | 3 would run |" in project.read("r.md")
    assert "Files on each machine" in project.read("r.html") and project.read("r.xml").count("<skipped") == 15


def test_nowhere_is_said_only_where_every_profile_is_decided(project):
    project.write(
        "test_it.py",
        """
        import os, pytest
        from device import capability

        def test_between_two_guards():
            if capability() < (9, 0): pytest.skip("old")
            if capability() >= (9, 0): pytest.skip("new")
        def test_waits_for_a_package():
            if capability() < (9, 0): pytest.skip("old")
            pytest.importorskip("moved_away")
        def test_has_a_switch():
            if not os.environ.get("FORCE") and capability() < (99, 0): pytest.skip("switch")
        """,
    )
    project.write(
        "test_whole.py",
        """
        import pytest
        from device import capability
        if capability() < (10, 0): pytest.skip("old", allow_module_level=True)
        def test_runs(): pass
        """,
    )
    result = where(project).expect(4, ran=1, skipped=9, undetermined=2)
    assert places(result, "runs_nowhere") == [(project.line_of("test_it.py", '"new"'), 1)]
    [switch] = result.findings("always_skipped")
    assert switch["line"] == project.line_of("test_it.py", "FORCE") and "FORCE" in switch["message"]
    assert [f["file"] for f in where(project, "test_whole.py --as A100").findings("runs_nowhere")] == ["test_whole.py"]


@pytest.mark.parametrize(
    "decorator",
    [
        "pytest.mark.skipif('capability() < (10, 0)')",
        "pytest.mark.parametrize('n', [pytest.param(1, marks=[] if capability()[0] > 9 else pytest.mark.skip('old'))])",
    ],
)
def test_other_ways_for_a_mark_to_ask_about_the_device(project, decorator):
    arguments = "n" * ("parametrize" in decorator)
    project.write(
        "test_it.py", f"import pytest\nfrom device import capability\n@{decorator}\ndef test_it({arguments}): pass"
    )
    assert places(where(project, "--as H100"), "runs_nowhere") == [(3, 1)]


def test_a_lost_value_is_charged_to_the_guard_that_reads_it(project):
    project.write(
        "test_it.py",
        """
        import pytest
        def check_memory(): return True
        @pytest.mark.parametrize("heads, length", [(1, 64), (2, 512), (7, 4096)])
        def test_rows(heads, length):
            assert heads > 0
            if not check_memory(): pytest.skip("small")
            if length > 1000: pytest.skip("slow")
        @pytest.mark.parametrize("dtype", ["fp16", pytest.param("bf16", marks=pytest.mark.skip(reason="unstable"))])
        def test_marked(dtype): pass
        @pytest.mark.parametrize("a", [1, 2])
        @pytest.mark.parametrize("b", [1, 2])
        def test_trimmed(a, b):
            if a > b: pytest.skip("symmetric")
        @pytest.mark.parametrize("n", [1, 2])
        def test_partly_checked(n):
            found = divmod(n, 1)
            assert found
            if n == 2: pytest.xfail("the rest is broken")
        """,
    )
    result = where(project, "--as H100").expect(0, ran=7, skipped=4)
    messages = sorted(finding["message"].partition(" runs")[0] for finding in result.findings("always_skipped"))
    assert messages == ["No case of test_marked with dtype=bf16", "No case of test_rows with length=4096"]
    assert not any(where(project, f"--as H100 --shard {n}/2").findings("always_skipped") for n in (1, 2))


KERNELS = '''
    """Mentions cvt.rs.f16x2.f32 in prose."""
    from device import capability

    def launch(source): raise OSError("no device")
    def round(x, stochastic=False):
        if stochastic:
            return launch("cvt.rs.f16x2.f32 $0, $1, $2, $3;")
        return launch("cvt.rn.f16.f32 $0, $1;")
    def portable(x):
        return round(x, stochastic=capability()[0] == 10) if capability()[0] == 10 else round(x)
    def from_file(): return launch("csrc/open.cu")
    def with_fallback(): return launch("csrc/fallback.cu")
    def for_one_target(): return launch("-gencode=arch=compute_100a,code=sm_100a")
'''
CUDA = '#if {}\n__device__ void f() {{ asm("tcgen05.fence::before_thread_sync;"); }}\n#endif'


@pytest.mark.parametrize(
    "call, feature, place",
    [
        ("round(1, stochastic=True)", "cvt_rs", "kernels.py:7"),
        ("from_file()", "tcgen05", "csrc/open.cu:2"),
        ("for_one_target()", "sm_100a", "kernels.py:13"),
        ("round(1)", None, None),
        ("portable(1)", None, None),
        ("with_fallback()", None, None),
    ],
)
def test_an_open_ended_guard_is_found_only_on_the_way_that_the_case_takes(project, call, feature, place):
    project.write("kernels.py", KERNELS)
    project.write("csrc/open.cu", CUDA.format("defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000"))
    project.write("csrc/fallback.cu", CUDA.format("defined(__CUDA_ARCH_FEAT_SM100_ALL)"))
    project.write(
        "test_it.py",
        f"""
        import pytest, kernels
        from device import capability
        @pytest.mark.skipif(capability() < (10, 0), reason="needs Blackwell")
        def test_it(): kernels.{call}
        """,
    )
    found = where(project, "--as H100 --as B200 --as sm_120").expect(0, ran=2, skipped=1).findings("open_ended_guard")
    assert len(found) == bool(feature)
    if feature:
        assert found[0]["line"] == 3 and feature in found[0]["message"] and place in found[0]["message"]
        project.write("matrix.toml", 'tests = "test_it.py"\n' + found[0]["fix"])
        pasted = project.run("simulate matrix.toml --as H100 --as B200 --as sm_120", gpus=None)
        pasted.expect(4, ran=1, skipped_correctly=1, ran_wrongly=1)


def test_a_baseline_gives_one_finding_for_each_guard_and_excuses_what_it_had(project):
    project.write("test_it.py", BY_GPU + "    def test_never():\n        if capability() < (99, 0): pytest.skip()")
    project.write("test_other.py", "def test_a(): pass\ndef test_b(): pass")
    where(project, report="main.json").expect(4, ran=13, skipped=5)
    assert where(project, f"{FLEET} --baseline main.json").exit == 0
    project.write("test_it.py", project.read("test_it.py").replace("< (9, 0)", "< (11, 0)"))
    project.write("test_other.py", "import pytest\npytest.skip('later', allow_module_level=True)")
    stopped = where(project, f"{FLEET} --baseline main.json").findings("stopped_running")
    assert sorted((one["file"], one["line"], one["count"]) for one in stopped) == [
        ("test_it.py", project.line_of("test_it.py", "too old"), 2),
        ("test_other.py", 2, 2),
    ]
    assert any("on H100, B200 in" in one["message"] or "on H100 and B200 in" in one["message"] for one in stopped)
    project.write("test_other.py", "import moved_away")
    undecided = where(project, "test_other.py test_it.py --as A100 --as L4 --baseline main.json")
    assert undecided.lines("stopped_running") == [1] and "baseline has no sm_89" in undecided.output


def test_profiles_that_were_simulated_apart_are_judged_together(project):
    project.write("test_it.py", BY_GPU)
    project.matrix("skip = [{ when = 'test.name == \"test_new\" and gpu.sm < 90' }]")
    for name in ("A100", "L4", "H100"):
        where(project, f"--as {name}", report=f"where-{name}.json")
        project.run(f"simulate matrix.toml --as {name}", gpus=None, report=f"simulate-{name}.json")
    for command, kind in (("where", "runs_nowhere"), ("simulate", "never_ran")):
        assert not project.run(f"report --fleet {command}-A100.json {command}-H100.json").report["findings"]
        lost = project.run(f"report --fleet {command}-A100.json {command}-L4.json").report["findings"]
        assert [(finding["kind"], finding["count"]) for finding in lost] == [(kind, 2)]


def test_a_matrix_gives_its_suites_and_levels_but_not_its_rules(project):
    project.write("test_it.py", BY_GPU)
    project.matrix("axes.n = [1, 2, 3]\nskip = [{ when = 'gpu.sm < 100' }]\nseverity.runs_nowhere = 'warning'")
    result = where(project, "--matrix matrix.toml --as A100").expect(0, ran=1, skipped=2)
    assert [(one["kind"], one["severity"]) for one in result.report["findings"]] == [("runs_nowhere", "warning")]
    where(project, "matrix.toml").refused("--matrix matrix.toml")
    where(project, "test_it.py --matrix matrix.toml").refused("test_it.py")


def test_what_is_undecided_is_grouped_and_is_never_called_clean(project):
    project.write("test_a.py", "import moved_away")
    project.write("test_b.py", "import pytest\nlibrary = pytest.importorskip('moved_away')")
    project.write("test_it.py", "import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_it(n): pass")
    result = where(project, "--as H100 --as B200").expect(0, ran=18, undetermined=4)
    assert "Install `moved_away` to decide 2 whole files, or pass --same-packages." in result.output
    assert "Mostly undecided" in result.output and "Clean" not in result.output
    where(project, "--as H100 --same-packages").expect(0, ran=9, skipped=1, undetermined=1)


def test_a_skip_that_follows_from_the_parameters_is_told_as_a_run_tells_it_without_any_set_up(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture(autouse=True)
        def expensive(): open("set-up.log", "a").write("once\\n")
        @pytest.mark.parametrize("shape", [(1, 256), (2, 512)])
        def test_it(shape):
            rows, columns = shape
            if rows > 5: pytest.skip("never")
            if columns > 128:
                pytest.skip(f"{columns} is too wide")
        """,
    )
    foreseen = where(project, "--as H100").expect(5, skipped=2)
    assert not (project.root / "set-up.log").exists()
    project.matrix()
    assert [case["skip"] for case in foreseen.cases()] == [case["skip"] for case in project.run().cases()]


@pytest.mark.second_tier
def test_guards_that_are_hard_to_see(project):
    project.write(
        "test_it.py",
        """
        import multiprocessing, time, unittest
        import pytest, torch
        from pytest import skip as give_up

        def old(): return torch.cuda.get_device_capability() < (9, 0)
        def works():
            try: torch.ones(1, device="cuda").item()
            except BaseException: return False
            return True

        def test_alias():
            if old(): give_up("old")
        @unittest.skipIf(old(), "old")
        class TestDecorated(unittest.TestCase):
            def test_in_a_class(self): pass
        def test_after_its_inputs():
            x = torch.ones(4, device="cuda") + 1
            if old(): pytest.skip("old")
            assert x.sum() == 8
        def test_swallowed():
            if not works(): pytest.skip("broken")
        def test_error_from_the_device():
            try: torch.ones(4, device="cuda") + 1
            except RuntimeError: pytest.skip("unsupported")
        def test_spawns():
            multiprocessing.Process(target=time.sleep, args=[600]).start()
            if old(): pytest.skip("old")
        """,
    )
    result = where(project, "--as A100 --as H100").expect(0, ran=3, skipped=3, undetermined=6)
    lines = {project.line_of("test_it.py", text) for text in ('give_up("old")', "@unittest.skipIf")}
    assert lines < {case["skip"]["line"] for case in result.cases(verdict="skipped")}


def test_init_for_a_fleet_writes_one_rule_for_each_cause(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from device import capability

        @pytest.mark.skipif(capability() != (9, 0), reason="needs wgmma")
        def test_a(): pass
        @pytest.mark.skipif(capability() != (9, 0), reason="needs wgmma")
        def test_b(): pass
        @pytest.mark.parametrize("dim", [64, 128, 256])
        def test_c(dim):
            if dim > 128 and capability() < (8, 9): pytest.skip("too wide")
        def test_returns():
            if capability() < (9, 0): return
            assert capability()
        """,
    )
    assert project.run(f"init test_it.py {FLEET} -o fleet.toml", gpus=None, report=None).exit == 0
    text = project.read("fleet.toml")
    assert 'architecture = ["sm_80", "sm_90", "sm_100"]' in text and text.count("[[") == text.count("[[skip]]") == 2
    assert "not gpu.has('wgmma')" in text and "dim > 128 and gpu.sm < 89" in text and "guess" not in text
    project.run(f"simulate fleet.toml {FLEET}", gpus=None).expect(0, ran=13, skipped_correctly=5)
    project.write("test_it.py", project.read("test_it.py").replace("[64, 128, 256]", "[32, 64, 256]"))
    changed = project.run("simulate fleet.toml --as H100", gpus=None).expect(4, ran=6, missing=1)
    assert changed.case("test_c[32]")["verdict"] == "ran"
    project.run("fleet.toml --axis dim=32 -k test_c").expect(0, ran=1)


@pytest.mark.second_tier
def test_guards_that_torchs_ranks_meet_are_met_in_a_simulation(project):
    project.write(
        "test_it.py",
        """
        from torch.testing._internal import common_distributed as ranks
        class TestProcesses(ranks.MultiProcessTestCase):
            def setUp(self):
                super().setUp()
                self._spawn_processes()
            @ranks.skip_if_lt_x_gpu(4)  # here
            def test_four(self): assert self.rank >= 0
            def test_any(self): assert self.rank >= 0
        class TestContinuous(ranks.MultiProcContinuousTest):
            world_size = 2
            @ranks.skip_if_lt_x_gpu(2)  # here
            def test_two(self): assert self.rank >= 0
        """,
    )
    result = where(project, "test_it.py --as 1xH100 --as 4xH100").expect(0, ran=4, skipped=2)
    assert sorted(case["skip"]["line"] for case in result.cases(machine=0, verdict="skipped")) == project.marked()
