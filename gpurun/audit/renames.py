"""Gives a baseline's cases the names that they have now."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from gpurun.audit.report import Case, Report

# Several tests may have the same body, so the nearest are paired first.
_NEARNESS: tuple[Callable[[Case], Hashable], ...] = (
    lambda case: (case.suite, case.name),
    lambda case: (case.suite, case.file),
    lambda case: case.suite,
    lambda case: None,
)


def followed(baseline: Report, report: Report, *, has_all_shards: bool) -> Report:
    """A test was renamed or moved if a new one has its fingerprint. Each new case takes the place of one old one."""
    before, now = _fingerprints(baseline), _fingerprints(report)
    if not (gone := before.keys() - now.keys()):
        return baseline
    old_ids, ids = _ids(baseline), _ids(report)
    old = [case for case in baseline.cases if (case.suite, case.function) in gone and case.id not in ids]
    new = [case for case in report.cases if (case.suite, case.function) in now and case.id not in old_ids]
    successors = _pair([(case, _content(case, before)) for case in old], [(case, _content(case, now)) for case in new])
    # A new name may put a case in another shard, or out of a sample. Then only the whole can tell.
    is_part = not has_all_shards or any(run.is_partial for run in report.runs)
    added = {fingerprint for test, fingerprint in now.items() if test not in before and is_part}
    out_of_sight = {case.id for case in old if before[case.suite, case.function] in added}

    def renamed(case: Case) -> Case:
        if successor := successors.get(case.id):
            return replace(case, id=successor.id, suite=successor.suite, nodeid=successor.nodeid)
        return replace(case, verdict="not_run") if case.id in out_of_sight else case

    return replace(baseline, cases=list(map(renamed, baseline.cases)))


def _fingerprints(report: Report) -> dict[tuple[str, str], str]:
    suites = (pair for run in report.runs for pair in run.fingerprints.items())
    return {(suite, test): fingerprint for suite, tests in suites for test, fingerprint in tests.items()}


def _ids(report: Report) -> set[str]:
    return {case.id for case in report.cases}.union(*(run.unselected for run in report.runs))


def _content(case: Case, fingerprints: dict[tuple[str, str], str]) -> str:
    values = sorted((case.params or {}).items()), sorted(case.cell.items())
    return repr((fingerprints[case.suite, case.function], case.nodeid.removeprefix(case.function), values))


def _pair(old: list[tuple[Case, str]], new: list[tuple[Case, str]]) -> dict[str, Case]:
    """By the old id. A case comes once for each machine."""
    successors: dict[str, Case] = {}
    taken: set[str] = set()
    for near in _NEARNESS:
        free: dict[Hashable, deque[Case]] = defaultdict(deque)
        for case, content in new:
            free[content, near(case)].append(case)
        for case, content in old:
            candidates = free[content, near(case)]
            while candidates and case.id not in successors:
                if (candidate := candidates.popleft()).id not in taken:
                    successors[case.id] = candidate
                    taken.add(candidate.id)
    return successors
