"""Waits for GPU memory that other processes hold."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence

from gpurun.attempts.tasks import Task
from gpurun.hardware import vendors
from gpurun.hardware.machine import Machine
from gpurun.process.pool import WorkerPool
from gpurun.process.worker_process import Interrupted
from gpurun.schedule import placement
from gpurun.schedule.placement import Need, Taken

_POLL_SECONDS = 2


def needs_of(tasks: Sequence[Task]) -> dict[Need, float]:
    """Each with the time for which it may wait."""
    asked = {(task.case.gpus, task.case.variant.suite) for task in tasks}
    return {
        Need(1, gpus, suite.memory_gb): suite.memory_wait
        for gpus, suite in sorted(asked, key=lambda a: a[1].memory_wait)
    }


def patience(machine: Machine, needs: Mapping[Need, float], taken: Taken) -> float:
    """For how long to wait. It is 0 if all have room."""
    return max((wait for need, wait in needs.items() if not placement.has_room(machine, need, taken)), default=0)


async def wait(pool: WorkerPool, needs: Mapping[Need, float]) -> None:
    command, started = pool.command, time.monotonic()
    await pool.close()  # our own idle processes must not be what is waited for
    while time.monotonic() - started < patience(command.machine, needs, command.taken):
        await asyncio.wait([pool.transport.interruption], timeout=_POLL_SECONDS)
        if pool.transport.interrupted:
            raise Interrupted
        command.taken = vendors.survey().taken


def passed_over(machine: Machine, needs: Mapping[Need, float], taken: Taken) -> Iterator[str]:
    lacking = {
        gpu
        for need in needs
        for gpu in placement.wanted(machine, need)
        if gpu not in placement.with_room(machine, need, taken)
    }
    for gpu in filter(lacking.__contains__, machine.gpus):
        why = (
            "another process has it to itself"
            if gpu.exclusive
            else f"others hold {taken[gpu]:g} of its {gpu.memory_gb:g} GB"
        )
        yield f"GPU {gpu.index} was passed over, because {why}."
