"""Each command, as a short list of steps. Each returns its exit code."""

import functools
import importlib.util
import os
import sys
from dataclasses import replace
from pathlib import Path

from gpurun.audit import levels
from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Report
from gpurun.base import files, masking
from gpurun.base.errors import Exit, IncompleteError, InputError
from gpurun.changes import maps
from gpurun.cli import inputs
from gpurun.cli.options import Request
from gpurun.cli.outputs import Outputs
from gpurun.hardware import profiles
from gpurun.matrix import load
from gpurun.plan.invocation import Command, Invocation
from gpurun.plan.selection import Wanted
from gpurun.reports.progress import Progress
from gpurun.reports.terminal.machines import show_gpus, show_machines, show_survey
from gpurun.reports.terminal.summary import show_start
from gpurun.run.pipeline import Pipeline
from gpurun.run.state import State

_USUAL_FLEET = ("8xA100", "8xL4", "8xH100", "8xB200", "8xRTX 5090")
_COVERAGE_ADVICE = (
    "Warning: `coverage run` measures only gpurun itself, because the tests run in other processes."
    " Install pytest-cov beside the tests, and run gpurun without `coverage run`, with `-- --cov=PACKAGE` at the end."
)


def run(request: Request) -> int:
    return _run_on_slurm(request) if request.slurm else _run_here("run", request)


def audit(request: Request) -> int:
    return _run_here("audit", request, of_tests=True)


def _run_here(command: Command, request: Request, *, of_tests: bool = False) -> int:
    state = State(Path(files.portable(request.state_dir)))
    asked = inputs.invocation(command, request, state, of_tests=of_tests)
    outputs, baseline = Outputs(request), inputs.baseline(request)
    state.refuse_if_foreign()
    state.claim()
    pipeline = _pipeline(asked, outputs, state)
    survey = inputs.this_machine(request, uses_gpus=any(variant.gpus != 0 for variant in pipeline.selected_variants))
    show_survey(outputs.screen, survey)
    if _is_under_coverage():
        outputs.screen.prose(_COVERAGE_ADVICE, style="yellow")
    if request.last_failed and not asked.selection.wanted:
        outputs.screen.prose("Nothing is known to have failed here, so every case runs.")
    [recorded] = pipeline.run(survey)
    concluded = conclude(recorded, baseline)
    state.save_red(_red(concluded, state.red()))
    outputs.write_map(concluded, pipeline.map)
    return outputs.publish(concluded, state)


def _is_under_coverage() -> bool:
    """As in `coverage run -m gpurun`, unless coverage has been told to follow child processes."""
    coverage = sys.modules.get("coverage")
    follows = "COVERAGE_PROCESS_START" in os.environ or "COVERAGE_PROCESS_CONFIG" in os.environ
    return bool(coverage and not follows and coverage.Coverage.current())


def _run_on_slurm(request: Request) -> int:
    asked = inputs.invocation("run", request)
    if not importlib.util.find_spec("submitit"):
        raise IncompleteError('--slurm needs submitit. In the checkout, run: pip install ".[slurm]"')
    from gpurun.cli.job_arguments import job_arguments
    from gpurun.slurm import fleet_run

    outputs, baseline = Outputs(request), inputs.baseline(request)
    merged, saved = fleet_run.run(
        _pipeline(asked, outputs),
        Path(request.state_dir),
        functools.partial(job_arguments, request),
        lambda subject, text: outputs.screen.line((f"{subject}: ", "bold"), text),
    )
    concluded = conclude(merged, baseline, allow_empty=request.allow_empty)
    outputs.write_map(concluded, lambda _: maps.together(map(maps.load, saved)))
    return outputs.publish(concluded)


def _pipeline(asked: Invocation, outputs: Outputs, state: State | None = None) -> Pipeline:
    selector = inputs.selector(outputs.request)
    for path in selector.absent if selector else ():
        outputs.screen.prose(f"There is no map at {path}, so its cases all count as changed.", style="yellow")
    outputs.withdraw_earlier()
    return Pipeline(asked, functools.partial(Progress, outputs.screen), state, selector)


def _red(report: Report, before: Wanted) -> Wanted:
    """What made this run red, and what was red before and did not get its turn."""
    if report.runs[0].interrupted and not report.cases:
        return before
    flagged = {n for finding in report.findings if finding.severity == "error" for n in finding.cases}
    red = [
        case
        for n, case in enumerate(report.cases)
        if case.failed or n in flagged or (case.verdict == "not_run" and case.id in before.ids)
    ]
    paths = frozenset((case.suite, case.nodeid) for case in red if case.extent == "path")
    return Wanted(frozenset(case.added_by or case.id for case in red), paths)


def init(request: Request, output: str) -> int:
    from gpurun.init import document

    target = Path(files.portable(output))
    _refuse_to_overwrite(target)
    files.check_writable(target)
    asked = inputs.invocation("simulate" if request.profiles else "run", request, of_tests=True)
    if request.profiles and request.require:
        raise InputError("--require is about this machine, and --as about others. Leave one of them out.")
    pipeline = _pipeline(asked, outputs := Outputs(request))
    survey = None if request.profiles else inputs.this_machine(request)
    machines = [survey.machine] if survey else inputs.imagined_machines(request)
    show_machines(outputs.screen, machines)
    seen = conclude(_together(pipeline.run(survey) if survey else pipeline.simulate(machines)))
    if seen.exit_code in (Exit.INTERRUPTED, Exit.INCOMPLETE):
        return outputs.publish(seen)
    if empty := [case.nodeid for case in seen.cases if case.verdict == "missing" and case.extent == "path"]:
        raise InputError(f"{empty[0]}: pytest finds no tests there.")
    if not seen.cases:
        raise InputError("pytest finds no tests here. Name their folder: gpurun init tests/")
    text = document.write(seen, target.parent, asked.suites[0], *_as_settings(request))
    _refuse_to_overwrite(target)
    files.write(target, text.encode())
    checked = conclude(_together(pipeline.judge_again(load.load(target))))
    left = [finding for finding in checked.findings if finding.severity == "error"]
    left += [finding for finding in seen.findings if finding.kind == "session_failed"]
    show_start(outputs.screen, seen, output, text.count("\n[["), left)
    exit_code = Exit.FAILED if seen.exit_code == Exit.FAILED else Exit.FINDINGS if left else Exit.CLEAN
    seen.exit_code = seen.exit_code or int(exit_code)
    outputs.write(seen)
    if seen.problems:
        raise InputError("\n".join(seen.problems))
    return exit_code


def _refuse_to_overwrite(target: Path) -> None:
    if os.path.lexists(target):
        raise InputError(f"{target} exists, and init overwrites nothing. Choose another name with --output.")


def _as_settings(request: Request) -> tuple[list[str], str | None]:
    """What a matrix must say in order to repeat the request: its `pytest_args` and `python`."""
    filters = [word for pair in (("-k", request.keyword), ("-m", request.markexpr)) if pair[1] for word in pair]
    return [masking.text(word, "${{{}:-}}") for word in (*request.pytest_args, *filters)], request.python


def plan(request: Request) -> int:
    pipeline = _pipeline(inputs.invocation("plan", request), outputs := Outputs(request))
    imagined, here = inputs.imagined_machines(request), inputs.this_machine(request, uses_gpus=not request.profiles)
    show_survey(outputs.screen, here)
    return outputs.publish(conclude(_together(pipeline.run(here, imagined))))


def simulate(request: Request) -> int:
    return _simulate(inputs.invocation("simulate", request), request)


def where(request: Request) -> int:
    asked = inputs.invocation("where", request, of_tests=True)
    return _simulate(asked, replace(request, profiles=request.profiles or _USUAL_FLEET))


def _simulate(asked: Invocation, request: Request) -> int:
    outputs, baseline = Outputs(request), inputs.baseline(request)
    pipeline, machines = _pipeline(asked, outputs), inputs.imagined_machines(request)
    show_machines(outputs.screen, machines)
    concluded = conclude(_together(pipeline.simulate(machines)), baseline)
    outputs.write_map(concluded, pipeline.map)
    return outputs.publish(concluded)


def _together(recorded: list[Report]) -> Report:
    """One command's reports on several machines. If it is a shard, it is not meant to be whole."""
    named = [(report.machines[0].title, report) for report in recorded]
    together = merge(named, whole=False) if recorded[1:] else recorded[0]
    together.interrupted = any(run.interrupted for run in together.runs)
    return together


def report(request: Request) -> int:
    saved, baseline = inputs.reports(request), inputs.baseline(request)
    outputs = Outputs(request)
    # One shard may be looked at by its name. In a folder, it is what is left of them all.
    gathered = any(map(os.path.isdir, map(files.portable, request.paths))) and any(
        run.shard for run in saved[0][1].runs
    )
    merged = merge(saved) if saved[1:] or request.fleet or gathered else saved[0][1]
    levels.override(merged, inputs.severity(request))
    merged.fleet |= request.fleet
    show_machines(outputs.screen, merged.machines)
    return outputs.publish(conclude(merged, baseline, allow_empty=request.allow_empty))


def gpus(request: Request) -> int:
    outputs = Outputs(request)
    survey = inputs.this_machine(request)
    show_gpus(outputs.screen, survey)
    if "json" in outputs.targets:
        files.write(outputs.targets["json"], profiles.encode(survey.machine))
    return Exit.CLEAN
