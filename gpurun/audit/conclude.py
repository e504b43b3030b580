"""Draws a report's findings, summary and exit code from its cases. Runs and merges end alike here."""

from collections import Counter, defaultdict
from operator import attrgetter

from gpurun.audit import guards, kernels, levels, renames
from gpurun.audit.causes import grouped
from gpurun.audit.checks import outputs
from gpurun.audit.checks.baseline import mark_known
from gpurun.audit.index import ReportIndex
from gpurun.audit.kinds import KINDS, FromBaseline, FromCases, urgency
from gpurun.audit.report import EXPECTATIONS, VERDICTS, Case, Finding, Report, WaiveInfo
from gpurun.base.errors import Exit


def conclude(report: Report, baseline: Report | None = None, *, allow_empty: bool = False) -> Report:
    index = ReportIndex(report)
    _enforce_quotas(index)
    if baseline:
        index.baseline = baseline = renames.followed(baseline, report, has_all_shards=index.has_all_shards)
        mark_known(report, baseline)
        levels.remember_known(report, baseline)
    report.guards, report.kernels = guards.of(report), kernels.counted_launches(report)
    outputs.give_statuses(index)
    report.waives = _waives(report)
    report.findings = sorted(_findings(index), key=urgency)
    report.problems = list(dict.fromkeys([*report.problems, *(text for run in report.runs for text in run.problems)]))
    report.summary = _summary(report)
    report.exit_code = int(_exit_code(report, allow_empty))
    return report


def _waives(report: Report) -> list[WaiveInfo]:
    roots, found = {name: suite.root for name, suite in report.suites.items()}, []
    waived = (n for n, case in enumerate(report.cases) if case.waive)
    for group in grouped(report, waived, lambda case: (roots.get(case.suite), case.waive)):
        suite, waive = report.cases[group[0]].suite, report.cases[group[0]].waive
        assert waive
        found.append(
            WaiveInfo(suite, waive.keyword, waive.file, waive.line, waive.reason, waive.issue, waive.until, group)
        )
    return found


def _findings(index: ReportIndex) -> list[Finding]:
    checks = {
        kind: kind.source.check
        for kind in KINDS.values()
        if isinstance(kind.source, FromCases) or (isinstance(kind.source, FromBaseline) and index.baseline)
    }
    drawn = [finding for kind, check in checks.items() for finding in levels.draw(kind, check, index)]
    carried = (finding for finding in index.report.findings if KINDS.get(finding.kind) not in checks)
    return drawn + [kept for finding in carried for kept in levels.reconsider(finding, index)]


def _enforce_quotas(index: ReportIndex) -> None:
    """Past its `max`, an [[allow]] allows none. This comes late so that a merge counts all shards."""
    report = index.report
    if all(rule.most is None for run in report.runs for suite in run.suites for rule in suite.rules):
        return
    allowed: dict[tuple[int, str, int], list[Case]] = defaultdict(list)
    for case in report.cases:
        for position in case.rules if case.skip else ():
            allowed[case.machine, case.suite, position].append(case)
    for case in (case for case in report.cases if case.verdict == "skipped_correctly"):
        rules = index.rules(case)
        counts = [len(allowed[case.machine, case.suite, position]) for position in case.rules]
        if rules and all(rule.most is not None and n > rule.most for rule, n in zip(rules, counts, strict=False)):
            place = report.place(case.suite, rules[0].file, rules[0].line)
            case.verdict = "skipped_wrongly"
            case.why = f"the rule at {place} allows {rules[0].most:,} such skips at most"


def _summary(report: Report) -> dict[str, int]:
    counts: Counter[str] = Counter(
        map(attrgetter("expected" if report.mode.cases == "planned" else "verdict"), report.cases)
    )
    unselected = sum(len(run.unselected) for run in report.runs)
    if len(report.runs) == 1:
        unselected += report.runs[0].other_shards
    names = (
        EXPECTATIONS
        if report.mode.cases == "planned"
        else [name for name in VERDICTS if name != "skipped" or report.mode.judge == "nobody"]
    )
    return {**{name: counts[name] for name in names}, "unselected": unselected}


def _exit_code(report: Report, allow_empty: bool) -> Exit:
    runs = report.runs
    if report.interrupted or (len(runs) == 1 and runs[0].interrupted):
        return Exit.INTERRUPTED
    if report.problems or any(run.interrupted for run in runs):
        return Exit.INCOMPLETE
    if any(case.failed for case in report.cases):
        return Exit.FAILED
    if any(finding.severity == "error" for finding in report.findings):
        return Exit.FINDINGS
    counts = report.counting_machines
    if report.mode.cases == "planned" or any(case.did_work and counts[case.machine] for case in report.cases):
        return Exit.CLEAN
    # Whether a sharded run ran anything at all is for the merge to say.
    one_share = len(runs) == 1 and runs[0].shard and (runs[0].other_shards or not report.cases)
    excused = allow_empty or one_share or (runs and all(run.allow_empty or run.unaffected for run in runs))
    return Exit.CLEAN if excused else Exit.NOTHING_RAN
