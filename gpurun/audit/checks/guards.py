"""Checks of the guards that skipped cases."""

from collections.abc import Iterator, Sequence

from gpurun.audit.causes import Cause, all_have, at_guard, grouped
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Case, Guard
from gpurun.base.words import counted


def wrong_skips(index: ReportIndex) -> Iterator[Cause]:
    report = index.report
    audited = {run.machine for run in report.runs if run.mode.judge == "challenge"}
    for guard in report.guards:
        wrong = index.where(lambda case: case.verdict == "skipped_wrongly", guard.cases)
        for group in grouped(report, wrong, lambda case: (case.known, case.why)):
            cases = index.at(group)
            passing = [case for case in cases if case.challenge == "passed"]
            if cases[0].machine in audited:
                message = _hides(index, guard, passing)
            else:
                them = "them" if len(cases) > 1 else "it"
                message = all_have(index, cases)
                message += f"The matrix expects {them} to run on {index.architectures(cases)}"
                message += f", because {cases[0].why}." if cases[0].why else "."
                if tried := sum(case.challenge is not None for case in cases):
                    sample = f" of the {tried:,} tried" if tried < len(cases) else ""
                    message += f" Without the guard, {len(passing):,}{sample} would pass."
            yield at_guard(index, group, message, guard)


def needless_skips(index: ReportIndex) -> Iterator[Cause]:
    for guard in index.report.guards:
        group = index.where(lambda case: case.challenge == "passed" and case.verdict != "skipped_wrongly", guard.cases)
        if group:
            message = _hides(index, guard, index.at(group))
            if index.report.cases[group[0]].is_waived:
                message = message.replace("guard", "waive", 1) + (
                    " Narrow it." if len(group) < len(guard.cases) else " It can go."
                )
            elif index.report.cases[group[0]].verdict == "undetermined":
                message += " It gives no reason, and reads only parameters. If they are duplicates, leave them out."
            else:
                message += " The rule may repeat the guard's mistake."
            yield at_guard(index, group, message, guard)


def _hides(index: ReportIndex, guard: Guard, passing: Sequence[Case]) -> str:
    verb = "passes" if len(passing) == 1 else "pass"
    tried = sum(index.report.cases[position].challenge is not None for position in guard.cases)
    sample = f" of the {tried:,} tried" if tried < len(guard.cases) else ""
    # What a sample has in common is chance, unless it sets those that pass apart from others that were tried.
    shared = index.shared(passing) if len(passing) > 1 and (not sample or len(passing) < tried) else None
    told = f"This guard skips {counted(len(guard.cases), 'case')}, "
    told += f"and {len(passing):,}{sample} {verb} without it"
    return f"{told}; those have {shared}." if shared else f"{told}."
