"""Real collectives, under torchrun and mpirun."""

import json

import pytest

from support.needs import need_programs
from support.project import REPOSITORY

MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--mca",
    "oob_tcp_if_include",
    "lo",
    "-np",
    "{gpus}",
]


@pytest.fixture(autouse=True)
def confined(project, loopback):
    project.prefix = loopback


def test_a_rank_that_leaves_a_collective_does_not_strand_the_others(project):
    project.write(
        "test_it.py",
        """
        import os, time
        import pytest, torch
        import torch.distributed as dist
        dist.init_process_group("gloo")
        RANK = dist.get_rank()

        def test_fails():
            assert RANK == 0, "only here"
            dist.barrier()
        def test_dies():
            if RANK: os.abort()
            dist.barrier()
        def test_sums():
            total = torch.ones(1)
            dist.all_reduce(total)
            print("rank", RANK, "has", total.item())
    """,
    )
    project.matrix('launcher = "torchrun --nproc-per-node 2 --no-python"\ntimeout = "10m"')
    result = project.run(gpus=None).expect(1, ran=3)
    assert result.outcomes() == {"test_fails": "failed", "test_dies": "crashed", "test_sums": "passed"}
    assert all(result.case(name)["failure"]["message"].startswith("Rank 1: ") for name in ("test_fails", "test_dies"))
    assert "in test_fails" in result.case("test_fails")["ranks"][0]["output"]
    assert [f"rank {n} has 2.0" in rank["output"] for n, rank in enumerate(result.case("test_sums")["ranks"])] == [
        True
    ] * 2


def test_groups_live_across_cases_side_by_side_on_their_own_devices(project):
    need_programs("mpirun")
    project.write(
        "test_it.py",
        """
        import os, time
        def test_it(cp_size, turn):
            assert int(os.environ["OMPI_COMM_WORLD_SIZE"]) == cp_size
            with open("log", "a") as log:
                print(cp_size, os.environ["CUDA_VISIBLE_DEVICES"], os.environ["MASTER_PORT"], os.getpid(), file=log)
            while len({line[0] for line in open("log")}) < 2:
                time.sleep(0.05)
    """,
    )
    project.matrix(f"""
        launcher = {json.dumps(MPIRUN)}
        gpus = "cp_size"
        timeout = 60
        axes = {{ cp_size = [2, 3, 8], turn = [0, 1, 2] }}
    """)
    project.run("matrix.toml -j2", gpus="h100 " * 5).expect(0, ran=6, elsewhere=3)
    uses = [line.split() for line in project.lines("log")]
    first = {size: (devices, port) for size, devices, port, _ in reversed(uses)}
    assert set(first["2"][0]) & set(first["3"][0]) == {","} and first["2"][1] != first["3"][1]
    assert len(uses) == 15 and len({pid for *_, pid in uses}) < 15


def test_a_skip_on_every_rank_is_a_skip_and_can_be_challenged(project):
    need_programs("mpirun")
    project.write("test_it.py", "import pytest\ndef test_it():\n    pytest.skip('all')\n    assert True")
    project.matrix(f"launcher = {json.dumps(MPIRUN)}\ngpus = 2")
    assert (
        project.run("matrix.toml --challenge", gpus="h100 h100").expect(4, skipped_wrongly=1).cases()[0]["challenge"]
        == "passed"
    )


@pytest.mark.parametrize("launcher", ["no-such-launcher", "false"])
def test_a_launcher_that_does_not_launch(project, launcher):
    project.write("test_it.py", "def test_it(): pass")
    project.matrix(f"launcher = '{launcher}'")
    project.run().refused("launcher", exit=3)


def test_the_example_passes_only_the_plain_teams_with_its_fault(project):
    matrix = REPOSITORY / "matrices/ranks"
    project.run(f"{matrix}", gpus=None).expect(0, ran=5, elsewhere=1)
    result = project.run(f"{matrix}", gpus=None, env={"EXAMPLE_FAULT": "1"}).expect(1, ran=5, elsewhere=1)
    assert [case["cell"]["team"] for case in result.cases(outcome="passed")] == [[0], [0, 1]]


def test_ranks_that_disagree(project):
    need_programs("mpirun")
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
    project.matrix(f"launcher = {json.dumps(MPIRUN)}\ngpus = 2\ntimeout = 5")
    result = project.run(gpus="h100 h100").expect(1, ran=5)
    assert [c["outcome"] for c in result.cases()] == ["failed", "error", "timeout", "crashed", "passed"]


def test_ranks_on_rocm_share_their_devices_and_what_any_of_them_reaches(project, rocm):
    need_programs("mpirun")
    project.write("ops.py", "def second(): return 1")
    project.write(
        "test_it.py",
        """
        import os, ops
        def test_devices(): assert os.environ["HIP_VISIBLE_DEVICES"] == "1,2"
        def test_one_rank(): assert os.environ["OMPI_COMM_WORLD_RANK"] == "0" or ops.second()
    """,
    )
    project.matrix(f"gpus = 2\nlauncher = {json.dumps(MPIRUN)}")
    machine = {"gpus": None, "env": rocm | {"HIP_VISIBLE_DEVICES": "1,2"}}
    project.run("matrix.toml --save-map main.map", **machine).expect(0, ran=2)
    project.write("ops.py", "def second(): return False")
    assert project.run("matrix.toml --changed-since main.map", **machine).outcomes() == {"test_one_rank": "failed"}
