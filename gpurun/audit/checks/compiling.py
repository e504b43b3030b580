"""Checks of what dry runs have shown."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from gpurun.audit import rerun
from gpurun.audit.causes import Cause, about, all_have
from gpurun.audit.checks.passes import by_line
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import distinct
from gpurun.base.words import listed

_MOST_MESSAGES = 3
_ADVICE = {
    "does_not_compile": "Mend the kernel, or keep these cases from it on those GPUs.",
    "does_not_fit": "Use fewer stages or a smaller tile on those GPUs.",
    "would_fail": "That does not depend on any value.",
}


def faults(kind: str) -> Callable[[ReportIndex], Iterator[Cause]]:
    """One finding for each line. Each of its messages names the profiles on which it happens."""

    def check(index: ReportIndex) -> Iterator[Cause]:
        report = index.report
        for flaws, group in by_line(index, kind):
            profiles: dict[str, dict[str, None]] = defaultdict(dict)
            for case in index.at(group):
                for flaw in (flaw for flaw in map(report.flaws.get, case.flaws) if flaw and flaw in flaws):
                    profiles[flaw.message][report.machines[case.machine].product] = None
            said = [f"On {listed(names, 99)}: {message}" for message, names in profiles.items()]
            if rest := list(profiles.values())[_MOST_MESSAGES:]:
                names = listed({name: None for one in rest for name in one}, 99)
                said[_MOST_MESSAGES:] = [f"There are {len(rest):,} more like these, on {names}."]
            cases, first = distinct(index.at(group)), flaws[0]
            message = "\n".join([*said, all_have(index, cases) + _ADVICE[kind]])
            cause = about(index, group, message, (first.file, first.line))
            cause.source, cause.count = first.source, len(cases)
            cause.rerun = rerun.compiling(index, report.cases[group[0]])
            yield cause

    return check
