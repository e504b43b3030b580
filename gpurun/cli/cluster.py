"""`--slurm`: a job for each architecture and shard, merged as a fleet."""

import re
import shutil
import signal
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpurun.audit import report as reports
from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Report
from gpurun.base import files
from gpurun.base.errors import Exit, GpurunError, InputError
from gpurun.base.words import listed
from gpurun.cli import inputs
from gpurun.cli.options import Request
from gpurun.cli.outputs import Outputs
from gpurun.cli.pipeline import Pipeline
from gpurun.hardware import architectures, nvml
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix.suite import Cluster, Matrix, Nodes
from gpurun.plan.observations import Observations
from gpurun.plan.selection import Shard
from gpurun.reports.console import Screen
from gpurun.runner.slurm import Job, Queue
from gpurun.runner.state import State
from gpurun.runner.supervisor import SIGNALS

_FILE_SYSTEM_LAG = 10


def run(request: Request, matrices: list[Matrix]) -> int:
    cluster = _cluster(request, matrices)
    outputs, baseline = Outputs(request), inputs.baseline(request)
    jobs = _jobs(request, cluster, Pipeline("run", request, matrices, outputs.screen))
    interrupted = False
    try:
        Queue(cluster, jobs, _Teller(outputs.screen)).run()
    except KeyboardInterrupt:
        interrupted = True
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    gathered = [(str(job), _report_of(job, request, matrices, outputs.screen, interrupted)) for job in jobs]
    merged = merge(gathered)
    merged.fleet = True
    concluded = conclude(merged, baseline, allow_empty=request.allow_empty)
    concluded.exit_code = int(Exit.INTERRUPTED) if interrupted else concluded.exit_code
    return outputs.publish(concluded)


def _cluster(request: Request, matrices: Sequence[Matrix]) -> Cluster:
    for option, given in (
        ("--shard", request.shard),
        ("--require", request.require),
        ("--last-failed", request.last_failed),
    ):
        if given:
            raise InputError(f"{option} does not go with --slurm, where each job has its own machine and shard.")
    clusters = [matrix.cluster for matrix in matrices if matrix.cluster]
    if not clusters or not clusters[0].nodes:
        example = '[slurm.architectures]\n    sm_90 = { gres = "gpu:h100:1" }'
        raise InputError(f"{files.displayed(matrices[0].path)}: --slurm needs a table such as\n    {example}")
    for other in clusters[1:]:
        if replace(other, place=clusters[0].place) != clusters[0]:
            raise other.place.error(f"this [slurm] differs from the one at {clusters[0].place}. Run them apart.")
    return clusters[0]


def _jobs(request: Request, cluster: Cluster, pipeline: Pipeline) -> list[Job]:
    suites = list(filter(pipeline.selection.includes, pipeline.suites))
    wanted = [n for n in cluster.nodes if any(s.is_meant_for(sm) for s in suites for sm in n.target.members)]
    if not wanted:
        raise cluster.place.error("no selected suite is meant for any of these architectures.")
    jobs = []
    for position, nodes in enumerate(wanted):
        for number in range(1, cluster.shards + 1):
            folder = Path(request.state_dir, "slurm", f"{position + 1}-{nodes.target.label}-{number}").absolute()
            if not request.resume:
                shutil.rmtree(folder, ignore_errors=True)
            files.write(Path(request.state_dir, ".gitignore"), b"*\n")
            (folder / "report.json").unlink(missing_ok=True)
            job = Job(nodes, Shard(number, cluster.shards) if cluster.shards > 1 else None, folder)
            job.arguments = _arguments(request, job)
            jobs.append(job)
    return jobs


def _arguments(request: Request, job: Job) -> list[str]:
    target = job.nodes.target
    valued = {
        "--require": f"{_count(job.nodes)}x{target.product.name if target.product else target.label}",
        "--shard": job.shard,
        "--state-dir": job.folder,
        "--json": job.folder / "report.json",
        "-k": request.keyword,
        "-m": request.markexpr,
        "--jobs": request.jobs,
        "--python": request.python,
        "--timeout": request.timeout,
        "--maxfail": 1 if request.exitfirst else request.maxfail,
        "--challenge-limit": request.challenge_limit,
        "--challenge-timeout": request.challenge_timeout,
    }
    repeated = {"--suite": request.suites, "--tag": request.tags, "--axis": request.axes, "--case": request.cases}
    pairs = [*valued.items(), *((name, value) for name, values in repeated.items() for value in values)]
    words = [word for name, value in pairs if value for word in (name, str(value))]
    flags = ["--resume", "--salvageable", *(["--challenge"] if request.challenge else [])]
    return ["run", *request.paths, *words, *flags, "--", *request.pytest_args]


def _count(nodes: Nodes) -> int:
    count = re.search(r"\bgpu(?::[^:,]+)?:(\d+)\b", nodes.gres or "")
    return int(count[1]) if count else 1


def _report_of(job: Job, request: Request, matrices: list[Matrix], screen: Screen, interrupted: bool) -> Report:
    """The job's own report; or else one from its journal; or else one in which no case ran."""
    path, deadline = job.folder / "report.json", time.monotonic() + _FILE_SYSTEM_LAG
    while job.state in ("COMPLETED", "GONE") and not path.exists() and time.monotonic() < deadline:
        time.sleep(0.5)
    if path.exists() and not (whole := reports.load(path)).runs[0].interrupted:
        return whole
    fate = job.fault or ("was cancelled" if interrupted else f"ended as {job.state} before it was done")
    problem = f"The job for {job}{f' ({job.id})' if job.id else ''} {fate}. {job.log}".strip()
    pipeline = Pipeline("run", replace(request, shard=str(job.shard) if job.shard else None), matrices, screen)
    salvaged = pipeline.salvage(State(job.folder)) or _unstarted(job, pipeline, collect=not interrupted)
    salvaged.runs[0].problems.append(problem)
    return salvaged


def _unstarted(job: Job, pipeline: Pipeline, *, collect: bool) -> Report:
    sm = job.nodes.target.members[0]
    count = _count(job.nodes) if sm != architectures.CPU else 0
    machine = Machine.of(*(Gpu(index, None, architectures.label(sm), sm, None) for index in range(count)))
    pipeline.options = replace(pipeline.options, collect_only=True)
    try:
        if collect:
            return pipeline.run(nvml.query(), [machine])[0]
    except GpurunError:  # this host need not be able to collect
        pass
    return pipeline.record(pipeline.outline(machine), Observations())


class _Teller:
    """Says where the jobs stand, whenever that changes and once a minute."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._states, self._told = screen, dict[int, str](), time.monotonic()

    def __call__(self, jobs: Sequence[Job]) -> None:
        for position, job in enumerate(jobs):
            state = job.fault or job.state.lower().replace("failed", "completed")  # as any exit but 0 is to Slurm
            if self._states.get(position) != state:
                self._states[position] = state
                self._screen.line((f"{job}: ", "bold"), f"job {job.id or ''} {state}".replace("  ", " "))
        if time.monotonic() > self._told + 60:
            self._told = time.monotonic()
            done = sum(len(State(job.folder).replay()) for job in jobs)
            states = listed(f"{count} {state}" for state, count in Counter(self._states.values()).items())
            self._screen.line((f"Jobs: {states}. Cases finished: {done:,}", "dim"))
