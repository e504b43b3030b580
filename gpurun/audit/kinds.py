"""Every kind of finding, with its default level and its check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpurun.audit.causes import Cause
from gpurun.audit.checks import baseline, cases, fleet, guards, whole_run
from gpurun.audit.checks.whole_run import RunFacts
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Severity


@dataclass(frozen=True)
class FromCases:
    """It follows from a report's cases. So it is drawn again from a saved report, and from all shards together."""

    check: Callable[[ReportIndex], Iterable[Cause]]


@dataclass(frozen=True)
class FromBaseline:
    """It is drawn when there is a baseline. Without one, the report keeps what an earlier baseline showed."""

    check: Callable[[ReportIndex], Iterable[Cause]]


@dataclass(frozen=True)
class FromRun:
    """It needs what only the run itself knew. So it is drawn once, and a merge carries it along."""

    check: Callable[[RunFacts], Iterable[Cause]]


@dataclass(frozen=True)
class Kind:
    name: str
    level: Severity
    title: str
    source: FromCases | FromBaseline | FromRun


_TABLE = (
    Kind("skipped_wrongly", "error", "{cases} skipped wrongly", FromCases(guards.wrong_skips)),
    Kind("ran_wrongly", "error", "{cases} ran wrongly", FromCases(cases.wrong_runs)),
    Kind("wrong_path", "error", "{cases} passed on the wrong path", FromCases(cases.wrong_paths)),
    Kind("missing", "error", "{cases} missing", FromCases(cases.missing)),
    Kind("not_run", "error", "{cases} never began", FromCases(cases.never_began)),
    Kind("needless_skip", "warning", "{cases} skipped needlessly", FromCases(guards.needless_skips)),
    Kind("never_ran", "error", "{cases} ran on no machine", FromCases(fleet.never_ran)),
    Kind("missing_architecture", "error", "Missing architecture", FromCases(fleet.missing_architectures)),
    Kind("stopped_running", "error", "{cases} stopped running", FromBaseline(baseline.stopped_running)),
    Kind("rule_error", "error", "A rule failed on {cases}", FromRun(whole_run.noticed("rule_error"))),
    Kind("outside_axes", "warning", "{cases} outside the axes", FromRun(whole_run.noticed("outside_axes"))),
    Kind("unused_rule", "warning", "Unused rule", FromRun(whole_run.noticed("unused_rule"))),
    Kind("expired_rule", "warning", "Expired rule", FromRun(whole_run.noticed("expired_rule"))),
    Kind("unknown_architecture", "warning", "Unknown architecture", FromRun(whole_run.unknown_architecture)),
    Kind("unclean_exit", "warning", "Unclean exit", FromRun(whole_run.unclean_exits)),
    Kind("low_coverage", "error", "Low coverage", FromRun(whole_run.low_coverage)),
    Kind("unlisted_file", "error", "Unlisted file", FromRun(whole_run.unlisted_files)),
)
KINDS = {kind.name: kind for kind in _TABLE}


def follows_from_cases(name: str) -> bool:
    """A report from a later release may have a kind that is unknown here. It is carried along."""
    return name in KINDS and isinstance(KINDS[name].source, FromCases)
