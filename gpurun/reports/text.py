"""Wording and cleaning that every format shares."""

import re
from collections import Counter

from gpurun.audit.kernels import unseen_launches
from gpurun.audit.kinds import KINDS
from gpurun.audit.report import Case, Finding, Report, WaiveInfo
from gpurun.base.errors import Exit
from gpurun.base.words import assignments, counted, first_line, listed
from gpurun.kernels import names
from gpurun.reports import undecided
from gpurun.worker.messages.results import Outcome

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Controls, surrogates, non-characters, and the marks that break lines or turn text around.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_TITLES = {  # of what triage shows beside the findings
    "unfinished": "{cases} did not run",
    "failed": "{cases} failed",
    "error": "{cases} had an error",
    "crashed": "{cases} crashed",
    "timeout": "{cases} timed out",
}
_ENDINGS: dict[int, str] = {
    Exit.CLEAN: "clean",
    Exit.FAILED: "failed",
    Exit.BAD_INPUT: "refused",
    Exit.INCOMPLETE: "incomplete",
    Exit.FINDINGS: "audit failed",
    Exit.NOTHING_RAN: "nothing ran",
    Exit.INTERRUPTED: "interrupted",
}
_NOTABLE: dict[Outcome, str] = {
    "failed": "failed",
    "error": "with an error",
    "crashed": "crashed",
    "timeout": "timed out",
    "xfailed": "xfailed",
    "xpassed": "xpassed",
}
_NOUNS = {"cases": "case", "kernels": "kernel", "configs": "autotune config"}
FIX = "For a matrix, this rule holds the guard to it"
SIMULATION = "This is a simulation: no test ran on a GPU. “Ran” means that a case would have got past its guards."


def printable(text: str) -> str:
    """Drops colours, and spells out whatever else would act on a terminal or break a file."""
    text = _COLOUR.sub("", text.replace("\r\n", "\n"))
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def words(name: str) -> str:
    return name.replace("_", " ")


def title(finding: Finding) -> str:
    kind = KINDS.get(finding.kind)
    template = kind.title if kind else _TITLES.get(finding.kind, words(finding.kind).capitalize())
    return template.format(**{name: counted(finding.count, noun) for name, noun in _NOUNS.items()})


def ending(report: Report) -> str:
    if report.exit_code == Exit.CLEAN and undecided.is_most(report):
        return "mostly undecided"
    return _ENDINGS.get(report.exit_code, "failed")


def totals(report: Report) -> str:
    """As in `37 ran, 3 skipped correctly; 2 failed, 1 xfailed, 4 warnings`."""
    parts = [f"{count:,} {label(report, name)}" for name, count in report.summary.items() if count] or ["no cases"]
    outcomes = Counter(case.outcome for case in report.cases if case.failed or not case.skip)
    counts = {word: outcomes[outcome] for outcome, word in _NOTABLE.items()}
    counts["flaky"] = sum(case.flaky_failure is not None for case in report.cases if case.attempts)
    counts["waived"] = sum(case.is_waived for case in report.cases) if report.waives else 0
    notable = [f"{count:,} {word}" for word, count in counts.items() if count]
    if warned := sum(group.count for group in report.warnings):
        notable.append(counted(warned, "pytest warning"))
    return "; ".join(", ".join(group) for group in (parts, notable) if group)


def notes(report: Report) -> list[str]:
    """What a reader should know about how the report came about."""
    found = [note for run in report.runs for note in run.notes]
    found += selection_by_change(report) + unseen_launches(report.cases)
    found += [f"{counted(run.resumed, 'result')} came from the last run." for run in report.runs if run.resumed]
    if len(report.runs) == 1 and (shard := report.runs[0].shard) and shard.of > 1 and not report.problems:
        found.append(f"This is shard {shard}. `gpurun report` merges the shards, and checks that no case was lost.")
    return list(dict.fromkeys(found))


def selection_by_change(report: Report) -> list[str]:
    """Each shard has the figures of them all."""
    runs = {run.machine: run for run in report.runs}.values()
    left_out, seconds = sum(run.unaffected for run in runs), sum(run.unaffected_seconds for run in runs)
    time = (
        f"{seconds / 3600:,.1f} h"
        if seconds > 7200
        else f"{seconds / 60:.0f} min"
        if seconds > 600
        else f"{seconds:.1f} s"
    )
    said = f"No change can affect {counted(left_out, 'case')}, which took {time} when the map was saved."
    return [said] if left_out else []


def summaries(report: Report) -> list[str]:
    """What pytest's plugins printed at its end."""
    return list(dict.fromkeys(one for run in report.runs for one in (*run.summaries, run.coverage) if one))


def label(report: Report, name: str) -> str:
    if report.mode.cases == "planned":
        return {"run": "to run", "skip": "must skip", "either": "may skip"}.get(name, name)
    simulated = all(machine.simulated for machine in report.machines)
    return words(name).replace("ran", "would run") if simulated else words(name)


def status(case: Case, *, planned: bool = False) -> str:
    """The one word that a case is shown by: its verdict, unless it failed."""
    return "failed" if case.failed else case.expected if planned else case.verdict


def about_waive(waive: WaiveInfo) -> str:
    """Its reason, issue and expiry, in a line."""
    said = f"{waive.reason} minutes" if waive.keyword == "TIMEOUT" else first_line(waive.reason or "no reason given")
    parts = [said if waive.keyword == "SKIP" else f"{waive.keyword}: {said}"]
    parts += [f"issue {waive.issue}"] if waive.issue and waive.issue not in said else []
    return "; ".join(parts + ([f"until {waive.until}"] if waive.until else []))


def explanation(case: Case) -> str:
    """What is known of a case, in a few lines."""
    lines = [case.failure.message] if case.failure else []
    if case.failure and case.failure.raised_at:
        lines[0] += f" (raised at {case.failure.raised_at})"
    if skip := case.skip:
        how = "Waived" if case.is_waived else "Some subtests skipped" if skip.in_part else "Skipped"
        lines.append(f"{how} at {skip.file}:{skip.line}: {skip.message}" if skip.file else f"{how}: {skip.message}")
        lines += [f"Condition: {skip.condition}"] if skip.condition else []
        lines += [f"Values: {assignments(skip.values)}"] if skip.values else []
        lines += [f"Called from {skip.via}"] if skip.via else []
    lines += [f"Why: {case.why}"] if case.why else []
    lines += ["It passes without its guard."] if case.challenge == "passed" else []
    if case.xfail:
        at = f" at {case.xfail.file}:{case.xfail.line}" if case.xfail.file else ""
        lines.append(f"It {case.outcome}, under the mark{at}: {case.xfail.message or 'no reason given'}")
    lines += attempts(case)
    lines += [f"Sanitizer: {one.what} in {one.kernel}" for one in case.sanitizer if not one.before_the_case]
    lines += [case.note] if case.note else []
    lines += [f"Followed in part: {case.cut_short}"] if case.cut_short else []
    lines += [f"Rank {one.rank}: {one.outcome}{f', {one.message}' if one.message else ''}" for one in case.ranks or ()]
    return "\n".join(lines)


def attempts(case: Case) -> list[str]:
    lines = []
    for number, one in enumerate(case.attempts or (), 1):
        if one.reason == "repeat" and not one.failure:  # there may be thousands
            continue
        said = f", {one.failure.message}" if one.failure else ""
        lines.append(f"Run {number}{f', {one.change}' if one.change else ''}: {one.outcome}{said}")
    lines += [f"Tried {one.change}: {one.outcome}" for one in case.order_runs or ()]
    return lines


def output(case: Case) -> str:
    ranks = [f"--- rank {one.rank} ---\n{one.output}" for one in case.ranks or () if one.output]
    launched = (
        [f"--- kernels ---\n{listed(sorted(set(map(names.qualified, case.kernels))), 50)}"] if case.kernels else []
    )
    return "\n".join(
        [*(ranks or filter(None, [case.failure.detail if case.failure else None, case.output])), *launched]
    )
