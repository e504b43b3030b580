import re

import pytest

from support.suites import EVERY_OUTCOME, GRID, REORDER, REORDER_FIXED

LARGE = """
    import dataclasses
    import pytest
    Config = dataclasses.make_dataclass("Config", ["head_dim"])

    @pytest.mark.parametrize("config", [Config(64), Config(256)])
    @pytest.mark.parametrize("bias", [None, "pre"])
    @pytest.mark.parametrize("m", range(50))
    @pytest.mark.parametrize("n", range(50))
    def test_gemm(config, bias, m, n):
        wide = config.head_dim > 128
        if wide and bias is None and m > 44:
            pytest.skip(f"no kernel for m={m} at {object()}")
        if m * n > 2200:
            pytest.skip("too large")
        if hash((m, n)) % 97 == 0:
            pytest.skip("it's \\"odd\\" [x] \\\\ é")
"""


@pytest.mark.second_tier
def test_ten_thousand_cases_give_a_page_that_is_green_and_then_red(project):
    project.write("tests/test_it.py", LARGE)
    assert project.run("init -j2 --output ci/first.toml", report=None).exit == 0
    text = project.read("ci/first.toml")
    assert len(text.splitlines()) < 40 and len(text) < 2000
    assert "m * n > 2200" in text and "m >= 45" in text and "param('bias') == None" in text
    assert f"at tests/test_it.py:{project.line_of('tests/test_it.py', 'too large')}: m * n > 2200" in text
    assert project.run("ci/first.toml -j2").exit == 0
    project.write("tests/test_it.py", LARGE.replace("% 97 == 0", "% 97 < 2"))
    assert project.run("ci/first.toml -j2").exit == 4


def test_a_guard_that_functions_reach_under_different_names(project):
    project.write(
        "test_it.py",
        """
        import pytest
        def need(backend):
            if backend == "cudnn": pytest.skip("no " + backend)
        @pytest.mark.parametrize("backend", ["cudnn", "triton"])
        def test_a(backend): need(backend)
        @pytest.mark.parametrize("engine", ["cudnn", "triton"])
        def test_b(engine): need(engine)
    """,
    )
    project.run("init --output first.toml", report=None)
    expected = [case["expected"] for case in project.run("plan first.toml").cases()]
    assert expected == ["either", "run", "either", "run"]


def test_whole_files_empty_sets_and_filters(project):
    project.write("test_whole.py", "import pytest\npytest.importorskip('moved_away')")
    project.write(
        "test_it.py",
        GRID
        + """
    @pytest.mark.parametrize("n", [])
    def test_empty(n): pass
    @pytest.mark.skip
    def test_bare(): pass
    """,
    )
    assert project.run("init -k 'not 7' --output first.toml", report=None).exit == 0
    result = project.run("first.toml").expect(0, ran=11, skipped_correctly=2)
    assert result.report["findings"] == []


def test_failures_are_shown_and_the_matrix_is_still_written(project):
    project.write("test_it.py", EVERY_OUTCOME)
    assert "test_fails" in project.run("init test_it.py --output first.toml", report=None).output
    assert project.run("first.toml").report["summary"]["skipped_wrongly"] == 0


def test_nothing_to_run_writes_nothing(project):
    project.run("init --output first.toml", report=None).refused("no tests")
    project.run("init test_x.py --output first.toml", report=None).refused("test_x.py")
    assert not (project.root / "first.toml").exists()


def test_init_gives_a_green_start_that_catches_the_next_skip(project):
    project.write("test_it.py", REORDER_FIXED)
    env = {"TEST_LEVEL": "L2"}
    assert project.run("init test_it.py --output first.toml", env=env, report=None).exit == 0
    project.run("first.toml", env=env).expect(0, ran=51, skipped_correctly=3)
    project.run("init test_it.py --output first.toml", env=env, report=None).refused("first.toml")
    project.write("test_it.py", REORDER)
    project.run("first.toml", env=env).expect(4, ran=42, skipped_correctly=3, skipped_wrongly=9)


def test_two_guards_that_one_rule_cannot_tell_apart(project):
    classes = (f"class Test{name}:\n    def test_it(self): pytest.skip('needs 2 GPUs')\n" for name in "AB")
    project.write("test_it.py", f"import pytest\n{''.join(classes)}def test_other(): pass")
    assert project.run("init --output first.toml", report=None).exit == 0
    project.run("first.toml").expect(0, ran=1, skipped_correctly=2)


def test_what_the_new_matrix_does_not_excuse_is_shown(project):
    project.write("test_it.py", "import pytest\n@pytest.mark.xfail\ndef test_it(no_such_fixture): pass")
    project.run("init --output first.toml", report=None).refused("never began", "Wrote first.toml", exit=4)


def rules_of(project, kind):
    """Each rule's text, by its reason."""
    tables = (table for table in project.read("first.toml").split("\n[[") if table.startswith(kind))
    return {re.search('reason = "(.*)"', table)[1]: table for table in tables}


def test_a_fleet_without_the_gpu_at_a_guards_threshold(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from device import capability
        def is_new():
            major, _ = capability()
            return major >= 9
        def need(least):
            if capability()[0] < least: pytest.skip("too old")
        @pytest.mark.skipif(not is_new(), reason="no fp8")
        def test_own(): pass
        def test_nine(): need(9)
        def test_ten(): need(10)
        @pytest.mark.skipif(sum(capability()) < 9, reason="odd")
        def test_guessed(): pass
        """,
    )
    assert project.run("init test_it.py --as A100 --as B200 -o first.toml", gpus=None, report=None).exit == 0
    rules, text = rules_of(project, "skip"), project.read("first.toml")
    assert "'test_own' and gpu.sm < 90" in rules["no fp8"]
    assert "'test_nine' and gpu.sm < 90" in text and "'test_ten' and gpu.sm < 100" in text
    assert "a guess, from what happened on sm_80, sm_100" in rules["odd"] and text.count("guess,") == 1


LACKING = """
    import pytest
    from device import capability
    try:
        import absent_flag
        HAS_IT = True
    except ImportError:
        HAS_IT = False
    def test_imports(): pytest.importorskip("absent_import")
    @pytest.mark.skipif(not HAS_IT, reason="optional")
    def test_flag(): pass
    @pytest.mark.skipif(capability() < (9, 0) or not HAS_IT, reason="either")
    def test_either(): pass
    def test_runs(): pass
"""


def test_a_package_that_the_simulating_host_lacks_gives_the_fleet_no_rule(project):
    project.write("test_it.py", LACKING)
    assert project.run("init test_it.py --as A100 --as B200 -o first.toml", gpus=None, report=None).exit == 0
    text = project.read("first.toml")
    assert text.count("[[") == 1 and "'test_either' and gpu.sm < 90\"" in rules_of(project, "skip")["either"]
    assert "needs absent_import" in text and "needs absent_flag" in text
    project.run("first.toml", gpus="b200").expect(4, ran=1, skipped_wrongly=3)


def test_a_package_that_this_machine_lacks_is_excused_for_a_while(project):
    project.write("test_it.py", LACKING)
    assert project.run("init test_it.py -o first.toml", report=None).exit == 0
    text = project.read("first.toml")
    assert text.count("[[allow]]") == text.count("\nuntil = ") == 3
    assert "not installed('absent_import')" in text and "without absent_flag" in text
    project.run("first.toml").expect(0, ran=1, skipped_correctly=3)
