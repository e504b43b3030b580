"""torch's test cases that run in several processes. Their guards are met in the ranks, so this process is rank 0."""

import functools
import types
import unittest
from collections.abc import Callable
from typing import Any

from ..machine import SimulatedMachine

# Each class, with its method that starts the ranks and the one that wraps a test to wait for them.
_CLASSES = {
    "MultiProcessTestCase": ("_start_processes", "join_or_run"),
    "MultiThreadedTestCase": ("_spawn_threads", "join_or_run"),
    "MultiProcContinuousTest": ("_spawn_processes", "_worker_run_main_wait"),
}


def adapt(module: Any, machine: SimulatedMachine) -> None:
    def as_the_first_rank(case: Any, test: Callable[[], None]) -> types.MethodType:
        @functools.wraps(test)
        def run(case: Any) -> None:
            case.rank = 0
            try:
                test()
            except SystemExit as ending:  # as a rank says that it skips
                reasons = [skip.message for skip in module.TEST_SKIPS.values() if skip.exit_code == ending.code]
                if not reasons:
                    raise
                raise unittest.SkipTest(reasons[0]).with_traceback(ending.__traceback__) from None

        return types.MethodType(run, case)

    for name, (starting, waiting) in _CLASSES.items():
        if owner := getattr(module, name, None):
            setattr(owner, starting, classmethod(_start_none))
            setattr(owner, waiting, as_the_first_rank)


def _start_none(owner: Any, *_: object) -> None:
    owner.processes, owner.task_queues, owner.rdvz_file = [], [], ""
