"""Checks of passes that prove less than they seem to."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from gpurun.audit import rerun
from gpurun.audit.causes import Cause, Group, about, all_have
from gpurun.audit.index import ReportIndex
from gpurun.audit.report import RAN, Case, CaselessFlaw, distinct
from gpurun.base.words import counted
from gpurun.worker.messages.results import Flaw

_MOST_MESSAGES = 4
_ADVICE = {
    "child_failed": "Nobody asked for its exit code. Assert that it is 0.",
    "fails_alone": "Look there for a cache, a patch or memory that is left behind. It may not test what it names.",
    "uninitialised_read": "Either the code reads it before writing it, and needs it zeroed,"
    " or the test compares a part that is rightly never written.",
    "leaked_state": "Later cases run with that. Put it back, with monkeypatch or a fixture.",
    "order_dependent": "Look there for what is left changed.",
}


def flawed(kind: str) -> Callable[[ReportIndex], Iterator[Cause]]:
    """The check for a kind that the report's flaws hold: one finding for each line."""

    def check(index: ReportIndex) -> Iterator[Cause]:
        for flaws, group in by_line(index, kind):
            cases, first = distinct(index.at(group)), flaws[0]
            message = _said(flaws) + (_about_copies(cases) if kind == "unused_parameter" else "")
            prefix = all_have(index, cases) if kind in ("checked_nothing", "child_failed", "uninitialised_read") else ""
            cause = about(index, group, prefix + message, (first.file, first.line))
            cause.source, cause.count = first.source, len(cases)
            if kind == "unused_parameter":
                cause.count = sum(case.is_copy for case in cases)
            if kind == "uninitialised_read":
                cause.rerun = rerun.with_options(index, cases[0], "--challenge-kernels")
            if cause.count:
                yield cause
        yield from _caseless(index, kind)

    return check


def by_line(index: ReportIndex, kind: str) -> Iterator[tuple[list[Flaw], Group]]:
    report = index.report
    table = {id: flaw for id, flaw in report.flaws.items() if flaw.kind == kind}
    flaws: dict[object, dict[str, Flaw]] = defaultdict(dict)
    groups: dict[object, dict[int, None]] = defaultdict(dict)
    for position in index.where(lambda case: case.flaws) if table else ():
        case = report.cases[position]
        for id in filter(table.__contains__, case.flaws):
            place = index.suites[case.suite].root, table[id].file, table[id].line
            flaws[place][id], groups[place][position] = table[id], None
    return ((list(flaws[place].values()), list(group)) for place, group in groups.items())


def _caseless(index: ReportIndex, kind: str) -> Iterator[Cause]:
    places: dict[object, list[CaselessFlaw]] = defaultdict(list)
    for one in (one for run in index.report.runs for one in run.flaws if one.flaw.kind == kind):
        places[index.suites[one.suite].root, one.flaw.file, one.flaw.line].append(one)
    for found in places.values():
        first, known = found[0], all(one.known for one in found)
        yield Cause(_said([one.flaw for one in found]), 1, first.flaw.file, first.flaw.line, first.suite, known)


def _said(flaws: list[Flaw]) -> str:
    by_subject: dict[str, str] = {}
    for flaw in flaws:  # a line that leaks a setting does so once, with whatever values
        subject = flaw.message.partition(" was ")[0] if flaw.kind == "leaked_state" else flaw.message
        by_subject.setdefault(subject, flaw.message)
    messages = list(by_subject.values())
    more = [f"There are {len(messages) - _MOST_MESSAGES:,} more like these."] if messages[_MOST_MESSAGES:] else []
    return "\n".join([*messages[:_MOST_MESSAGES], *more, *filter(None, [_ADVICE.get(flaws[0].kind)])])


def _about_copies(cases: list[Case]) -> str:
    copies = [case for case in cases if case.is_copy]
    seconds = sum(case.duration or 0 for case in copies if case.verdict in RAN and case.outcome != "not_run")
    cost = f", and took {seconds:,.1f} s" if seconds >= 0.05 else ""
    return (
        f" So {len(copies):,} of the {counted(len(cases), 'case')} only repeat others{cost}."
        " Use the parameter or remove it. If it is there to repeat the test, start its name with `_`."
    )


def gpu_unused(index: ReportIndex) -> Iterator[Cause]:
    report = index.report
    for number in {case.machine for case in report.cases if case.verdict in RAN} if index.is_whole else ():
        runs = [run for run in report.runs if run.machine == number]
        if all(run.required and run.without_cuda for run in runs):
            yield Cause(
                f"--require asked for {runs[0].required}, and no process of the run initialised CUDA."
                " See whether a library is its CPU build, or the tests fall back to the CPU."
            )
