"""Says where the jobs stand, whenever that changes and once a minute."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from gpurun.base.words import listed
from gpurun.run.journal import JournalEntry
from gpurun.run.state import State
from gpurun.slurm.jobs import SlurmJob

_SUMMARY_SECONDS = 60


class JobProgress:
    def __init__(self, say: Callable[[str, str], None]) -> None:
        """`say` shows a line, given its subject and the rest."""
        self._say, self._states, self._told = say, dict[int, str](), time.monotonic()

    def __call__(self, jobs: Sequence[SlurmJob]) -> None:
        for position, job in enumerate(jobs):
            state = job.fault or job.state.lower().replace("failed", "completed")  # as any exit but 0 is to Slurm
            if self._states.get(position) != state:
                self._states[position] = state
                self._say(str(job), f"job {job.id or ''} {state}".replace("  ", " "))
        if time.monotonic() > self._told + _SUMMARY_SECONDS:
            self._told = time.monotonic()
            done = sum(isinstance(line, JournalEntry) for job in jobs for line in State(job.folder).journal.read()[1])
            states = listed(f"{count} {state}" for state, count in Counter(self._states.values()).items())
            self._say("Jobs", f"{states}. Cases finished: {done:,}")
