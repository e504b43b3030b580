"""One case on several ranks."""

import pytest

from support.needs import need_programs

MATRIX = """
    tests = ["test_it.py"]
    gpus = 2
    timeout = 5
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-np", "{gpus}"]
"""


@pytest.fixture(autouse=True)
def mpirun(project, loopback):
    need_programs("mpirun")
    project.prefix = loopback


def test_a_device_id_used_as_a_team_index(project):
    project.write(
        "test_it.py",
        """
        def broadcast(team, root):
            return team[root]

        def test_broadcast(team):
            assert broadcast(team, root=team[0]) == team[0]
    """,
    )
    project.write("matrix.toml", MATRIX + "axes.team = [[0, 1], [1, 0]]")
    result = project.run(gpus="h100 h100").expect(1, ran=2)
    assert [c["cell"]["team"] for c in result.cases(outcome="failed")] == [[1, 0]]


def test_ranks_that_disagree(project):
    project.write(
        "test_it.py",
        """
        import os, time
        import pytest
        RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))

        def test_one_fails(): assert RANK == 0
        def test_one_skips():
            if RANK: pytest.skip("only here")
        def test_one_hangs():
            if RANK: time.sleep(80)
        def test_one_dies():
            if RANK: os.abort()
        def test_all_pass(): assert os.environ["OMPI_COMM_WORLD_SIZE"] == "2"
    """,
    )
    project.write("matrix.toml", MATRIX)
    result = project.run(gpus="h100 h100").expect(1, ran=5)
    assert [c["outcome"] for c in result.cases()] == ["failed", "error", "timeout", "crashed", "passed"]
