"""No way of adding cases, or of slicing a run, loses one."""

import pytest

from support.project import wait_until
from support.suites import GRID

ADDS = """
    import pytest
    def later(): assert 1 + 1 == 3
    def test_adds(request):
        request.session.items.append(pytest.Function.from_parent(request.node.parent, name="later", callobj=later))
    def test_last(): pass
"""


def test_two_items_with_one_node_id_are_two_cases_but_one_item_of_two_entries_is_one(project):
    project.write("pytest.ini", "[pytest]\naddopts = --doctest-modules")
    project.write("test_it.py", '"""\n>>> 1 + 1\n2\n"""\ndef test_it(): assert 1 + 1 == 3')
    project.write("matrix.toml", 'tests = ["test_it.py", "."]')
    assert sorted(case["outcome"] for case in project.run("matrix.toml -j2").expect(1, ran=2).cases()) == [
        "failed",
        "passed",
    ]


def test_a_case_that_is_added_during_the_run_is_run_and_found_again(project):
    project.write("test_it.py", ADDS)
    assert project.run().outcomes() == {"test_adds": "passed", "test_last": "passed", "later": "failed"}
    assert project.run("matrix.toml --resume").expect(1, ran=3).outcomes()["later"] == "failed"
    assert list(project.run("matrix.toml --last-failed -j2").outcomes()) == ["test_adds", "later"]


def test_a_forked_child_does_not_speak_for_its_parent_and_exits_as_under_pytest(project):
    project.write(
        "test_it.py",
        """
        import os, pytest
        @pytest.mark.parametrize("child_passes", [True, False])
        def test_it(child_passes):
            if child := os.fork():
                assert os.waitpid(child, 0)[1] != 0
            else:
                assert child_passes
    """,
    )
    assert project.run().outcomes() == {"test_it[True]": "failed", "test_it[False]": "passed"}


@pytest.mark.parametrize("broken", [1, 2])
def test_a_file_that_one_shard_could_not_import(project, broken):
    project.write("test_it.py", "    import os\n    if os.environ['BROKEN']: import moved_away" + GRID)
    for number in (1, 2):
        result = project.run(
            f"matrix.toml --shard {number}/2", env={"BROKEN": "1" * (number == broken)}, report=f"{number}.json"
        )
        assert result.exit == (number == broken)
    merged = project.run("report 1.json 2.json")
    assert merged.exit == 3 and "in test_it.py" in merged.report["problems"][0] and merged.cases(outcome="error")


def test_shards_that_collected_as_many_but_different_cases(project):
    project.write(
        "test_it.py",
        "    import os" + GRID.replace("range(12)", "range(int(os.environ['AT']), int(os.environ['AT']) + 12)"),
    )
    for number in (1, 2):
        project.run(f"matrix.toml --shard {number}/2 --json parts/{number}.json", env={"AT": str(number)}, report=None)
    project.run("report parts").refused("different cases", exit=3)
    (project.root / "parts/2.json").unlink()
    project.run("report parts").refused("lacks shard 2/2", exit=3)


@pytest.mark.parametrize(
    "now, exit", [("import moved_away", 1), ("import pytest\npytest.importorskip('moved_away')", 4)]
)
def test_last_failed_where_a_red_tests_file_no_longer_loads(project, now, exit):
    project.write("matrix.toml", 'tests = "test_*.py"')
    for name in "ab":
        project.write(f"test_{name}.py", "def test_it(): assert 1 + 1 == 3")
    project.run().expect(1, ran=2)
    project.write("test_a.py", now)
    project.write("test_b.py", "def test_it(): assert 1 + 1 == 2")
    assert project.run("matrix.toml --last-failed").exit == exit


def test_resume_sees_a_module_that_a_body_imports(project):
    project.write("library.py", "ANSWER = 2")
    project.write("test_it.py", "def test_it():\n    import library\n    assert library.ANSWER == 2")
    project.run().expect(0, ran=1)
    project.run("matrix.toml --resume").expect(0, ran=1)
    project.write("library.py", "ANSWER = 333")
    project.run("matrix.toml --resume").refused("library.py")


def test_a_run_that_is_killed_as_it_collects_replaces_the_last_but_one_that_is_refused_does_not(project):
    project.write(
        "test_it.py",
        """
        import os, time
        if os.environ.get("SLOW"):
            open("collecting", "w").close()
            time.sleep(60)
        def test_it(): assert os.path.exists("data")
    """,
    )
    project.write("data", "good")
    project.run().expect(0, ran=1)
    (project.root / "data").unlink()
    project.run("matrix.toml -- --no-such-option").refused("--no-such-option")
    project.run("matrix.toml --resume").expect(0, ran=1)
    process = project.start("matrix.toml", env={"SLOW": "1"})
    wait_until((project.root / "collecting").exists)
    process.kill()
    project.run("matrix.toml --resume").expect(1, ran=1)


def test_a_broken_file_for_another_machine_does_not_use_up_exitfirst(project):
    project.write("test_large.py", "import absent_package")
    project.write("test_it.py", "def test_it(): assert False")
    project.write(
        "matrix.toml",
        '[[suite]]\nname = "large"\ntests = "test_large.py"\ngpus = 8\n[[suite]]\nname = "small"\ntests = "test_it.py"',
    )
    project.run("matrix.toml -x --allow-empty").expect(1, ran=1, elsewhere=1)
