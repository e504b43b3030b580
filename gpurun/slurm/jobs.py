"""Submits jobs through submitit, and follows them until each has ended one way or another."""

import contextlib
import logging
import math
import os
import re
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import submitit

from gpurun.base.errors import IncompleteError
from gpurun.hardware.architectures import CPU
from gpurun.matrix.suite import Cluster, Nodes
from gpurun.plan.selection import Shard
from gpurun.run.event_loop import SIGNALS
from gpurun.slurm import sinfo
from gpurun.worker.messages.results import bounded

logging.getLogger("submitit").handlers.clear()  # it logs to standard output

# submitit always asks for a signal before the time limit, which would kill srun's ranks.
# This one goes to the batch shell alone, which ignores it.
_NO_SIGNAL = "B:URG@1"
_RESUBMISSIONS = 3
_SILENCE_SECONDS = 300  # that the controller may be unreachable
_NOT_ITS_FAULT = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE", "GONE", *_NOT_ITS_FAULT)
_HOPELESS = (
    "BadConstraints",
    "Invalid",
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "launch failed",
)


@dataclass
class SlurmJob:
    nodes: Nodes
    shard: Shard | None
    folder: Path  # its journal, its report and Slurm's logs
    arguments: list[str] = field(default_factory=list)  # for gpurun
    tasks: int = 1
    id: str | None = None
    state: str = "NEW"
    since: float = 0.0
    submissions: int = 0
    fault: str | None = None  # why we gave it up

    @property
    def is_over(self) -> bool:
        return self.fault is not None or self.state in _ENDED

    @property
    def gpus(self) -> int:
        count = re.search(r"\bgpu(?::[^:,]+)?:(\d+)\b", self.nodes.gres or "")
        return int(count[1]) if count else 1

    @property
    def log(self) -> str:
        with contextlib.suppress(OSError):
            return bounded((self.folder / f"{self.id}_0_log.err").read_text(errors="replace").strip(), 6000)
        return ""

    def __str__(self) -> str:
        return self.nodes.target.label + (f" shard {self.shard}" if self.shard else "")


class SlurmQueue:
    def __init__(self, cluster: Cluster, jobs: Sequence[SlurmJob], tell: Callable[[Sequence[SlurmJob]], None]) -> None:
        self._cluster, self._jobs, self._tell = cluster, jobs, tell
        self._name = f"gpurun-{secrets.token_hex(4)}"
        self._heard = time.monotonic()

    def run(self) -> None:
        """However this ends, none of our jobs is left in the queue."""
        try:
            for job in self._jobs:
                self._submit(job)
            started = time.monotonic()
            while not all(job.is_over for job in self._jobs):
                self._tell(self._jobs)
                time.sleep(min(0.5 + (time.monotonic() - started) / 30, 15))
                self._poll()
            self._tell(self._jobs)
        finally:
            if ids := [job.id for job in self._jobs if job.id and job.state not in _ENDED]:
                with contextlib.suppress(IncompleteError):
                    sinfo.ask("scancel", *ids)
            for job in self._jobs:
                for saved in job.folder.glob("*_submitted.pkl"):  # its arguments, which may hold a secret
                    saved.unlink(missing_ok=True)

    def _submit(self, job: SlurmJob) -> None:
        cluster, nodes = self._cluster, job.nodes
        asks_for_tasks = any(name.startswith("ntasks") for name in cluster.options)
        try:
            executor = submitit.SlurmExecutor(job.folder, python=sys.executable)
            parameters = {
                "job_name": self._name,
                "partition": nodes.partition,
                "account": cluster.account,
                "constraint": sinfo.servable_constraint(nodes),
                "gres": nodes.gres or (None if nodes.target.members == (CPU,) else "gpu:1"),
                "ntasks_per_node": job.tasks if job.tasks > 1 and not asks_for_tasks else None,
                "cpus_per_task": cluster.cpus and math.ceil(cluster.cpus / (1 if asks_for_tasks else job.tasks)),
                "time": math.ceil(cluster.time / 60),
                "setup": ["unset GITHUB_ACTIONS", *cluster.setup],
                "additional_parameters": {
                    "requeue": True,
                    "chdir": os.getcwd(),
                    "signal": _NO_SIGNAL,
                    **cluster.options,
                },
                "use_srun": False,  # so that Slurm's signals reach gpurun, and a launcher can be srun
            }
            given = {name: value for name, value in parameters.items() if value is not None}
            executor.update_parameters(**given)
            with _submitting([*given, *cluster.options]):
                job.id = executor.submit(
                    os.execv, sys.executable, [sys.executable, "-m", "gpurun", *job.arguments]
                ).job_id
        except (IncompleteError, OSError, RuntimeError) as error:
            job.id, job.fault = None, f"was refused: {' '.join(str(error).split())}"
        job.state, job.since, job.submissions = "PENDING", time.monotonic(), job.submissions + 1

    def _poll(self) -> None:
        """Through squeue: without accounting, submitit never notices a job that was killed."""
        now, live = time.monotonic(), [job for job in self._jobs if not job.is_over]
        try:
            rows = _queued([job.id or "" for job in live])
        except IncompleteError as error:
            for job in live if now - self._heard > _SILENCE_SECONDS else ():
                job.fault = f"was lost: {error}"
            return
        self._heard, listed = now, {id: (state, reason) for id, state, reason in rows}
        for job in live:
            state, reason = listed.get(job.id or "", ("GONE", ""))
            job.state, job.since = state, job.since if state == job.state else now
            overdue = now - job.since > self._cluster.wait
            if state in _NOT_ITS_FAULT and job.submissions <= _RESUBMISSIONS:
                self._submit(job)
            elif state != "RUNNING" and not job.is_over and (overdue or reason.startswith(_HOPELESS)):
                job.fault = f"was still {state.lower()} after {now - job.since:.0f} s ({reason})"
                with contextlib.suppress(IncompleteError):
                    sinfo.ask("scancel", job.id or "")


def _queued(ids: list[str]) -> list[list[str]]:
    try:
        return sinfo.ask(
            "squeue", "--noheader", "--all", "--states=all", f"--jobs={','.join(ids)}", "--format=%i\t%T\t%r"
        )
    except IncompleteError as error:
        if "Invalid job id" in str(error):  # as it says of a lone job that it has forgotten
            return []
        raise


@contextlib.contextmanager
def _submitting(options: Iterable[str]) -> Iterator[None]:
    """An interrupt waits until the job's id is known, and no SBATCH_ variable overrides an option that we give."""
    words = (
        "timelimit" if name == "time" else name.replace("-", "_") for name in (*options, "signal", "output", "error")
    )
    hidden = {name: os.environ.pop(name) for word in words if (name := f"SBATCH_{word.upper()}") in os.environ}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        os.environ.update(hidden)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
