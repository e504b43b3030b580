"""Every kind of finding, with its default level and its check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpurun.attempts.observations import Observations
from gpurun.audit.causes import Cause
from gpurun.audit.checks import (
    baseline,
    cases,
    compiling,
    fleet,
    guards,
    kernels,
    nowhere,
    open_ended,
    outcomes,
    outputs,
    passes,
    sessions,
    whole_run,
)
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import Finding, Severity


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

    check: Callable[[Observations], Iterable[Cause]]


@dataclass(frozen=True)
class Kind:
    name: str
    level: Severity
    title: str
    source: FromCases | FromBaseline | FromRun
    fixed: str | None = None  # if its level cannot be lowered, what to do instead
    ratchets: bool = False  # it stays a warning for a test that has it in the baseline
    about_tests: bool = True  # so that an [[ignore]] can say which


_RULES = "To accept such cases, write a [[skip]], [[allow]] or [[exclude]] rule, or use a baseline."
_RED = "Plain pytest would be red too."


# In the order in which they matter, which is the order in which every report shows them.
# fmt: off
_TABLE = (
    Kind("session_failed", "error", "pytest's session failed", FromCases(sessions.failed), fixed=_RED),
    Kind("sanitizer", "error", "The sanitizer found an error in {cases}",
         FromCases(kernels.sanitizer_errors), ratchets=True),
    Kind("bad_config", "error", "{configs} failed", FromCases(kernels.bad_configs), ratchets=True),
    Kind("does_not_compile", "error", "A kernel does not compile for {cases}",
         FromCases(compiling.faults("does_not_compile")), ratchets=True),
    Kind("does_not_fit", "error", "A kernel does not fit the GPU for {cases}",
         FromCases(compiling.faults("does_not_fit")), ratchets=True),
    Kind("skipped_wrongly", "error", "{cases} skipped wrongly", FromCases(guards.wrong_skips), fixed=_RULES),
    Kind("ran_wrongly", "error", "{cases} ran wrongly", FromCases(cases.wrong_runs), fixed=_RULES),
    Kind("wrong_path", "error", "{cases} passed on the wrong path", FromCases(cases.wrong_paths), fixed=_RULES),
    Kind("missing", "error", "{cases} missing", FromCases(cases.missing), fixed=_RULES),
    Kind("not_run", "error", "{cases} never began", FromCases(cases.never_began), fixed=_RULES),
    Kind("stopped_running", "error", "{cases} stopped running", FromBaseline(baseline.stopped_running)),
    Kind("runs_nowhere", "error", "{cases} would run nowhere", FromCases(nowhere.runs_nowhere), ratchets=True),
    Kind("never_ran", "error", "{cases} ran on no machine", FromCases(fleet.never_ran)),
    Kind("missing_architecture", "error", "Missing architecture",
         FromCases(fleet.missing_architectures), about_tests=False),
    Kind("rule_error", "error", "A rule failed on {cases}",
         FromRun(whole_run.noticed("rule_error")), about_tests=False),
    Kind("unlisted_file", "error", "Unlisted file", FromRun(whole_run.unlisted_files)),
    Kind("low_coverage", "error", "Low coverage", FromRun(whole_run.low_coverage), fixed=_RED),
    Kind("would_fail", "warning", "{cases} would fail", FromCases(compiling.faults("would_fail")), ratchets=True),
    Kind("gpu_unused", "warning", "The GPU was never used", FromCases(passes.gpu_unused), about_tests=False),
    Kind("child_failed", "warning", "{cases} passed while a child process failed",
         FromCases(passes.flawed("child_failed")), ratchets=True),
    Kind("order_dependent", "warning", "{cases} failed because of another",
         FromCases(passes.flawed("order_dependent")), ratchets=True),
    Kind("fails_alone", "warning", "{cases} passed only because of another",
         FromCases(passes.flawed("fails_alone")), ratchets=True),
    Kind("uninitialised_read", "warning", "{cases} passed by what lay in new memory",
         FromCases(passes.flawed("uninitialised_read")), ratchets=True),
    Kind("stopped_passing", "warning", "{cases} stopped passing",
         FromBaseline(baseline.stopped_passing), ratchets=True),
    Kind("open_ended_guard", "warning", "{cases} would run on a GPU that lacks an instruction",
         FromCases(open_ended.open_ended_guards), ratchets=True),
    Kind("vacuous_check", "warning", "A check that cannot fail",
         FromCases(passes.flawed("vacuous_check")), ratchets=True),
    Kind("checked_nothing", "warning", "{cases} passed and checked nothing",
         FromCases(passes.flawed("checked_nothing")), ratchets=True),
    Kind("never_collected", "warning", "A test that pytest does not see",
         FromCases(passes.flawed("never_collected")), ratchets=True),
    Kind("unchecked_kernel", "warning", "No case checks a kernel", FromCases(kernels.unchecked), ratchets=True),
    Kind("weak_check", "warning", "A wrong result would pass", FromCases(outputs.weak), ratchets=True),
    Kind("unlaunched_kernel", "warning", "{kernels} never launched", FromCases(kernels.unlaunched), ratchets=True),
    Kind("always_skipped", "warning", "{cases} always skipped", FromCases(nowhere.always_skipped), ratchets=True),
    Kind("needless_skip", "warning", "{cases} skipped needlessly", FromCases(guards.needless_skips)),
    Kind("flaky", "warning", "{cases} passed only when run again", FromCases(outcomes.flaky), ratchets=True),
    Kind("leaked_state", "warning", "State left changed", FromCases(passes.flawed("leaked_state")), ratchets=True),
    Kind("unused_parameter", "warning", "An unread parameter repeats {cases}",
         FromCases(passes.flawed("unused_parameter")), ratchets=True),
    Kind("unexpected_pass", "warning", "{cases} passed unexpectedly",
         FromCases(outcomes.unexpected_passes), ratchets=True),
    Kind("outside_axes", "warning", "{cases} outside the axes", FromRun(whole_run.noticed("outside_axes"))),
    Kind("expired_rule", "warning", "Expired rule", FromRun(whole_run.noticed("expired_rule")), about_tests=False),
    Kind("unused_rule", "warning", "Unused rule", FromRun(whole_run.noticed("unused_rule")), about_tests=False),
    Kind("unknown_architecture", "warning", "Unknown architecture",
         FromRun(whole_run.unknown_architecture), about_tests=False),
    Kind("unclean_exit", "warning", "Unclean exit", FromRun(whole_run.unclean_exits), about_tests=False),
)
# fmt: on
KINDS = {kind.name: kind for kind in _TABLE}
_RANKS = {name: rank for rank, name in enumerate(KINDS)}


def urgency(finding: Finding) -> tuple[bool, int, int]:
    """Sorts errors before warnings, then by kind, and then the largest first."""
    return finding.severity != "error", _RANKS.get(finding.kind, len(_RANKS)), -finding.count


def follows_from_cases(name: str) -> bool:
    """A report from a later release may have a kind that is unknown here. It is carried along."""
    return name in KINDS and isinstance(KINDS[name].source, FromCases)
