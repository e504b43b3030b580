"""Against a real Slurm, whose nodes' GPUs are stand-ins."""

import os
import signal

import pytest

from support import slurm as real
from support.needs import need_programs
from support.project import CARDS, wait_until

pytestmark = pytest.mark.xdist_group("slurm")

TESTS = """
    import os, pathlib, time
    import pytest

    @pytest.mark.parametrize("n", range(6))
    def test_it(n):
        assert len(os.environ["CUDA_VISIBLE_DEVICES"]) == 1
        with open("runs.log", "a") as log:
            print(n, file=log)
        if n == 3 and os.path.exists("hold"):
            pathlib.Path("hold").write_text(f"{os.environ['SLURM_JOB_ID']} {os.getppid()}")
            os.rename("hold", "held")
            time.sleep(100)
"""
HOPPER = "sm_90 = { constraint = 'sm90|not_here' }"


@pytest.fixture(scope="module")
def cluster(loopback):
    with real.cluster(loopback) as slurm:
        yield slurm


@pytest.fixture
def slurm(project, cluster):
    project.prefix = cluster.prefix
    project.write("test_it.py", TESTS)
    yield cluster
    cluster("scancel", "--user=root")
    wait_until(lambda: not cluster.jobs())


def submit(project, architectures, settings="", suite="", env=None):
    cards = {node: f"{CARDS[card]};{CARDS[card]}" for node, card in (("n1", "a100"), ("n2", "h100"))}
    project.write(
        "node.sh",
        "".join(f"[ $SLURMD_NODENAME = {n} ] && export FAKE_GPUS='{c}'\n" for n, c in cards.items()),
    )
    project.matrix(f"{suite}\n[slurm]\nsetup = '. ./node.sh'\n{settings}\n[slurm.architectures]\n{architectures}")
    return project.start("matrix.toml --slurm", gpus="t4", env=env)


def half_way(project):
    project.write("hold", "")
    process = submit(project, HOPPER)
    wait_until((project.root / "held").exists)
    return process, *project.read("held").split()


def test_architectures_and_shards_come_back_as_one_report(project, slurm):
    process = submit(project, f"A100 = {{ gres = 'gpu:a100:1' }}\n{HOPPER}", "shards = 2\ntime = '5m'")
    result = project.finish(process).expect(0, ran=12)
    assert [(m["architecture"], len(m["gpus"])) for m in result.report["machines"]] == [
        ("sm_80", 1),
        ("sm_90", 1),
    ]
    assert "sm_90 shard 2/2" in result.output


def test_a_killed_job_loses_no_finished_result(project, slurm):
    process, _, supervisor = half_way(project)
    os.kill(int(supervisor), signal.SIGKILL)
    assert "sm_90" in project.finish(process).expect(3, ran=3, not_run=3).output
    project.run("matrix.toml --slurm --resume").expect(0, ran=6)
    assert project.lines("runs.log") == list("0123345")


def test_a_preempted_job_resumes(project, slurm):
    process, job, _ = half_way(project)
    slurm("scontrol", "requeue", job)
    project.finish(process, timeout=300).expect(0, ran=6)
    assert project.lines("runs.log") == list("0123345")


def test_an_interrupt_cancels_our_jobs_and_no_others(project, slurm):
    theirs = slurm("sbatch", "--parsable", "--output=/dev/null", "--wrap=sleep 200")
    process, *_ = half_way(project)
    os.killpg(process.pid, signal.SIGINT)
    project.finish(process).expect(130, ran=3, not_run=3)
    wait_until(lambda: slurm.jobs() == theirs)


@pytest.mark.parametrize(
    "nodes, settings, word",
    [
        ("sm_100 = { constraint = 'sm100' }", "", "no node has constraint sm100"),
        ("sm_90 = { gres = 'gpu:h100:9' }", "", "refused"),
        ("sm_100 = { constraint = 'sm90' }", "", "this machine is sm_90"),
        (HOPPER, "wait = '2s'\noptions.begin = 'now+1hour'", "still pending"),
    ],
    ids=["no-such-node", "refused", "wrong-gpu", "waits"],
)
def test_a_job_that_never_runs_has_its_cases_accounted_for(project, slurm, nodes, settings, word):
    assert word in project.finish(submit(project, nodes, settings)).expect(3, not_run=6).output
    wait_until(lambda: not slurm.jobs())


def test_jobs_are_followed_and_cancelled_whatever_the_users_defaults(project, slurm):
    defaults = {
        "SBATCH_JOB_NAME": "mine",
        "SBATCH_PARTITION": "gpu",
        "SQUEUE_USERS": "nobody",
        "SCANCEL_PARTITION": "gpu",
    }
    project.write("hold", "")
    process = submit(project, HOPPER, "partition = 'unlisted'", env=defaults | {"SINFO_PARTITION": "none"})
    wait_until((project.root / "held").exists)
    assert slurm("squeue", "--noheader", "--all", "--format=%P") == ["unlisted"]
    os.killpg(process.pid, signal.SIGINT)
    assert "gone" not in project.finish(process).expect(130, ran=3, not_run=3).output
    wait_until(lambda: not slurm.jobs())


RANKS = """
    import os, time, pytest
    @pytest.mark.parametrize("_n", range(2))
    def test_it(_n):
        print(os.environ["CUDA_VISIBLE_DEVICES"], len(os.sched_getaffinity(0)), file=open("ranks.log", "a"))
        time.sleep(float(os.environ.get("NAP", 1)))
"""
BOTH_GPUS = "sm_90 = { gres = 'gpu:h100:2' }"
MPIRUN = "['mpirun', '--allow-run-as-root', '--mca', 'oob_tcp_if_include', 'lo', '-np', '{gpus}']"


def test_mpirun_finds_a_slot_for_each_gpu(project, slurm):
    need_programs("mpirun")
    project.write("test_it.py", RANKS)
    project.finish(submit(project, BOTH_GPUS, suite=f"gpus = 2\nlauncher = {MPIRUN}")).expect(0, ran=2)
    assert len(project.lines("ranks.log")) == 4
    too_few = submit(project, BOTH_GPUS, "options.ntasks-per-node = 1", suite=f"gpus = 2\nlauncher = {MPIRUN}")
    assert "There are not enough slots" in project.finish(too_few).output


@pytest.mark.parametrize("launcher", ["['srun', '--ntasks={gpus}']", MPIRUN], ids=["srun", "mpirun"])
def test_launches_side_by_side_have_their_own_devices_and_every_core(project, slurm, launcher):
    need_programs("mpirun")
    project.write("test_it.py", RANKS)
    project.finish(submit(project, BOTH_GPUS, suite=f"jobs = 2\ngpus = 1\nenv.NAP = 4\nlauncher = {launcher}")).expect(
        0, ran=2
    )
    assert sorted(project.lines("ranks.log")) == [f"{gpu} {len(os.sched_getaffinity(0))}" for gpu in (0, 1)]


def test_no_signal_reaches_sruns_ranks_before_the_time_limit(project, slurm):
    """Slurm looks at time limits every 30 s, and the whole of this job is within 90 s of its own."""
    project.write("test_it.py", RANKS)
    suite = "gpus = 1\nenv.NAP = 17\nlauncher = ['srun', '--ntasks=1']"
    project.finish(submit(project, BOTH_GPUS, "time = '2m'", suite)).expect(0, ran=2)


def test_rocm_nodes_save_one_map_and_select_by_it(project, slurm, rocm):
    project.write(
        "test_it.py",
        "import os, pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_it(n): assert os.environ['ROCR_VISIBLE_DEVICES']",
    )
    # As with Flags=amd_gpu_env in gres.conf.
    project.matrix(
        "[slurm]\nshards = 2\nsetup = 'unset CUDA_VISIBLE_DEVICES'\n[slurm.architectures]\ngfx942 = { constraint = 'sm90' }"
    )
    saved = project.run("matrix.toml --slurm --save-map main.map", gpus=None, env=rocm).expect(0, ran=4)
    assert [machine["architecture"] for machine in saved.report["machines"]] == ["gfx942"]
    project.write("test_it.py", project.read("test_it.py") + "\ndef test_new(): assert os")
    project.run("matrix.toml --slurm --changed-since main.map", gpus=None, env=rocm).expect(0, ran=1, unselected=4)
