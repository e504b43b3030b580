"""What a simulation or an audit could not decide, by cause, and what would decide it."""

import re
from collections import defaultdict

from gpurun.audit.report import Case, Report
from gpurun.base.words import counted, first_line

_NEXT_STEPS = {
    "version": "If the fleet has these versions, pass --same-packages to `where`.",
    "host": "Run this on a host that is set up as the fleet's are.",
    "unsimulated": "An adapter can answer that.",
    "stopped": "Move the guard above the first use of the device.",
    "broken": "Make that work on this host, or write an adapter.",
}
_AFTER_A_CHALLENGE = {
    "passed": "they pass without a guard that gives no reason",
    "skipped": "another guard skips them too",
    "unliftable": "their guard cannot be lifted, as when a package is missing",
    None: "they were not tried without their guard",
}


def causes(report: Report) -> list[str]:
    """A sentence or two for each, the largest first. Each case counts once."""
    groups: dict[object, dict[str, Case]] = defaultdict(dict)
    for case in (case for case in report.cases if case.verdict == "undetermined"):
        groups[case.needs or _cause(case)][case.id] = case
    ranked = sorted((list(cases.values()) for cases in groups.values()), key=_size, reverse=True)
    return [_advice(report, cases) for cases in ranked] + _followed_in_part(report)


def _followed_in_part(report: Report) -> list[str]:
    causes: dict[str, dict[str, str]] = defaultdict(dict)
    for case in (case for case in report.cases if case.cut_short):
        causes[re.sub(r"(?<= )\D?\d.*", "", case.cut_short or "")][case.id] = case.cut_short or ""
    return [
        f"{counted(len(cases), 'case')} followed in part: {next(iter(cases.values())).rstrip('.:')}."
        for cases in sorted(causes.values(), key=len, reverse=True)
    ]


def is_most(report: Report) -> bool:
    """A file that did not load has one record for all its cases, so files are counted too."""
    if not (undecided := sum(case.verdict == "undetermined" for case in report.cases)):
        return False
    unloaded = {case.file for case in report.cases if case.verdict == "undetermined" and case.extent != "case"}
    return 2 * undecided > len(report.cases) or 2 * len(unloaded) > len({case.file for case in report.cases})


def _why(case: Case) -> str:
    if case.challenge == "failed" and case.skip and not case.why:
        return f"the guard at {case.skip.file}:{case.skip.line} hides a failing test"
    return case.why or _AFTER_A_CHALLENGE.get(case.challenge, "")


def _cause(case: Case) -> str:
    """Guards that ask the same thing in vain are decided by the same step."""
    why = first_line(_why(case))
    return re.sub(r"^the guard at \S+ |0x[0-9a-f]+" if case.doubt else "0x[0-9a-f]+", "", why)


def _size(cases: list[Case]) -> tuple[int, int]:
    """Whole files, and single cases."""
    files = sum(case.extent != "case" for case in cases)
    return files, len(cases) - files


def _advice(report: Report, cases: list[Case]) -> str:
    first = cases[0]
    amount = " and ".join(counted(n, word) for n, word in zip(_size(cases), ("whole file", "case"), strict=True) if n)
    if first.needs:
        other_way = (
            ", or pass --same-packages"
            if report.mode.judge == "nobody" and any(c.doubt == "package" for c in cases)
            else ""
        )
        return f"Install `{first.needs}` to decide {amount}{other_way}."
    step = first_line(first.note or "", 200) if first.challenge == "failed" else _NEXT_STEPS.get(first.doubt or "", "")
    if first.doubt == "unsimulated" and "profile does not give" in _why(first):
        step = "Name a product, as in --as H100, or a profile that was saved on such a GPU."
    others = len({first_line(_why(case)) for case in cases if case.doubt}) - 1
    also = (
        f", as {'do' if others > 1 else 'does'} {others:,} more" if others > 0 and "the guard at" in _why(first) else ""
    )
    return f"{amount} undetermined: {first_line(_why(first), 300).rstrip('.')}{also}. {step}".strip()
