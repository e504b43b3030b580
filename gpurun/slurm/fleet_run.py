"""A job for each architecture and shard, with their reports merged as a fleet."""

import shutil
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gpurun.audit import report as reports
from gpurun.audit.merge import merge
from gpurun.audit.report import Report
from gpurun.base import files
from gpurun.base.errors import GpurunError, InputError
from gpurun.hardware import vendors
from gpurun.hardware.architectures import CPU
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.suite import Cluster, Matrix
from gpurun.plan.selection import Shard
from gpurun.process import launchers
from gpurun.run.event_loop import SIGNALS
from gpurun.run.pipeline import Pipeline
from gpurun.run.state import State
from gpurun.slurm.jobs import SlurmJob, SlurmQueue
from gpurun.slurm.progress import JobProgress

_FILE_SYSTEM_LAG = 10


def run(
    pipeline: Pipeline, state_dir: Path, arguments: Callable[[SlurmJob], list[str]], say: Callable[[str, str], None]
) -> tuple[Report, list[Path]]:
    """`arguments` gives a job's command line. Returns the merged report, and the maps that the jobs have saved."""
    cluster = _cluster(pipeline.asked.matrices)
    jobs = _jobs(cluster, pipeline, state_dir)
    for job in jobs:
        job.arguments = arguments(job)
    interrupted = False
    try:
        SlurmQueue(cluster, jobs, JobProgress(say)).run()
    except KeyboardInterrupt:
        interrupted = True
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    reported = [(str(job), _report_of(job, pipeline, interrupted)) for job in jobs]
    merged = merge(reported, pools=[cluster.nodes.index(job.nodes) for job in jobs])
    merged.fleet, merged.interrupted = True, interrupted
    return merged, [path for job in jobs if (path := job.folder / "saved.map").exists()]


def _cluster(matrices: Sequence[Matrix]) -> Cluster:
    clusters = [matrix.cluster for matrix in matrices if matrix.cluster]
    if not clusters or not clusters[0].nodes:
        example = '[slurm.architectures]\n    sm_90 = { gres = "gpu:h100:1" }'
        raise InputError(f"{files.displayed(matrices[0].path)}: --slurm needs a table such as\n    {example}")
    for other in clusters[1:]:
        if replace(other, place=clusters[0].place) != clusters[0]:
            raise other.place.error(f"this [slurm] differs from the one at {clusters[0].place}. Run them apart.")
    return clusters[0]


def _jobs(cluster: Cluster, pipeline: Pipeline, state_dir: Path) -> list[SlurmJob]:
    suites = pipeline.asked.selected_suites
    wanted = [n for n in cluster.nodes if any(s.is_meant_for(one) for s in suites for one in n.target.members)]
    if not wanted:
        raise cluster.place.error("no selected suite is meant for any of these architectures.")
    jobs = []
    for position, nodes in enumerate(wanted):
        for number in range(1, cluster.shards + 1):
            folder = Path(state_dir, "slurm", f"{position + 1}-{nodes.target.label}-{number}").absolute()
            if not pipeline.asked.resume:
                shutil.rmtree(folder, ignore_errors=True)
            files.write(Path(state_dir, "slurm", ".gitignore"), b"*\n")
            for name in ("report.json", "saved.map"):
                (folder / name).unlink(missing_ok=True)
            jobs.append(job := SlurmJob(nodes, Shard(number, cluster.shards) if cluster.shards > 1 else None, folder))
            job.tasks = max(launchers.tasks_needed(suite.launcher, job.gpus) for suite in suites)
    return jobs


def _report_of(job: SlurmJob, pipeline: Pipeline, interrupted: bool) -> Report:
    """The job's own report; or else one from its journal; or else one in which no case ran."""
    path, deadline = job.folder / "report.json", time.monotonic() + _FILE_SYSTEM_LAG
    while job.state in ("COMPLETED", "GONE") and not path.exists() and time.monotonic() < deadline:
        time.sleep(0.5)
    if path.exists() and (whole := reports.load(path)).runs and not whole.runs[0].interrupted:
        return whole
    fate = job.fault or ("was cancelled" if interrupted else f"ended as {job.state} before it was done")
    problem = f"The job for {job}{f' ({job.id})' if job.id else ''} {fate}. {job.log}".strip()
    pipeline = replace(
        pipeline, asked=replace(pipeline.asked, selection=replace(pipeline.asked.selection, shard=job.shard))
    )
    salvaged = pipeline.salvage(State(job.folder)) or _unstarted(job, pipeline, collect=not interrupted)
    salvaged.runs[0].problems.append(problem)
    return salvaged


def _unstarted(job: SlurmJob, pipeline: Pipeline, *, collect: bool) -> Report:
    oldest = job.nodes.target.members[0]
    machine = Machine.of(*(Gpu.imagined(index, oldest.name, oldest) for index in range(job.gpus) if oldest != CPU))
    try:
        return pipeline.unstarted(vendors.survey() if collect else None, machine)
    except GpurunError:  # this host need not be able to collect
        return pipeline.unstarted(None, machine)
