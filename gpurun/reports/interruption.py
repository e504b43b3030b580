"""What an interrupt cost."""

from gpurun.audit.report import Report
from gpurun.base.words import counted
from gpurun.reports import triage
from gpurun.trials import challenges


def explained(report: Report) -> str | None:
    """Unless the finding about the cases that did not run says it."""
    runs = [run for run in report.runs if run.interrupted]
    if not (runs or report.interrupted) or triage.unfinished(report):
        return None
    if not (runs and report.cases) or report.mode.cases != "real" or report.summary.get("not_run"):
        return "The command was interrupted, so this report may lack cases and findings."
    challenging = {run.machine for run in runs if challenges.NAME in run.mode.trials}
    skips = [case for case in report.cases if case.skip and case.machine in challenging]
    said = "The run was interrupted after every case had ended"
    if untried := sum(case.challenge is None for case in skips):
        said += f", and {untried:,} of {counted(len(skips), 'skipped case')} had yet to be tried without the guard"
    return f"{said}. The outcomes stand, but findings may be missing. `--resume` finishes the run."
