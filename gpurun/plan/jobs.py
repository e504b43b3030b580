"""How many workers a suite asks for on a machine."""

import functools

from gpurun.base import limits
from gpurun.base.words import shortened
from gpurun.hardware.machine import Machine
from gpurun.matrix.expression import Expression
from gpurun.matrix.suite import Jobs, Suite
from gpurun.plan.scope import RuleFailure, Scope
from gpurun.worker.messages.results import Facts


@functools.cache
def on(machine: Machine, suite: Suite) -> Jobs:
    """An expression is as often a quotient as a choice, so its number is rounded down and kept within bounds."""
    if not isinstance(suite.jobs, Expression):
        return suite.jobs
    match value := Scope(machine, Facts()).evaluate(suite.jobs):
        case str() if value.strip().lower() == "auto":
            return "auto"
        case int() | float() if not isinstance(value, bool):
            return int(max(1, min(value, limits.JOBS)))
        case RuleFailure(is_left_open=True):
            return 1
    problem = f"fails on {machine.title}: {value.message}" if isinstance(value, RuleFailure) else None
    raise suite.places["jobs"].error(
        f"jobs: `{shortened(suite.jobs.text, 200)}` {problem or f'is no number on {machine.title}'}."
        " Make it give a number or 'auto' on every machine, as in \"8 if gpu.sm >= 90 else 2\"."
    )
