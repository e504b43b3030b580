"""What a report keeps of the search for cases that notice a spoiled output."""

import linecache
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpurun.attempts.observations import Observations
from gpurun.audit.kernels import report_id
from gpurun.audit.report import Case, Comparison, Output
from gpurun.base.words import counted, listed
from gpurun.trials import spoiling
from gpurun.worker.messages.results import Result


def add(cases: Mapping[str, Case], seen: Observations) -> Iterator[str]:
    """Gives the cases their records, by id. Yields a note on what was left open."""
    undecided = set()
    for (inventory, writer), searches in spoiling.searches(seen).items():
        for search in searches:
            first = next(iter(search.cases))
            suite = first.case.variant.suite
            calls = (one for case in search.cases for one in case.seen.written if inventory.writer(one) == writer)
            kernels = tuple(report_id(suite, kernel.id) for kernel in inventory.launched_by(calls))
            output = Output(writer.name, writer.file, writer.line, search.argument, kernels, search.flag)
            output.noticed = {how: _comparisons(result, suite.root) for how, result in search.noticed.items()}
            output.unnoticed, output.undecided, output.is_scratch = (
                search.unnoticed,
                search.undecided,
                search.is_scratch,
            )
            cases[first.case.id].outputs += (output,)
            undecided |= {(writer, search.argument)} if output.undecided else set()
    if undecided:
        names = sorted({writer.name for writer, _ in undecided})
        yield (
            f"It is still open whether a case would notice a change to {counted(len(undecided), 'output')} of"
            f" {listed(names, 3)}. The search ran out of time, or a case could not be run again."
        )


def _comparisons(failure: Result, root: Path) -> list[Comparison]:
    if not (failure.file and failure.line and (failure.message or "").startswith(("Assert", "assert", "Failed"))):
        return []
    places = [(failure.file, failure.line), *(failure.helpers or [])[-1:]]
    return [
        Comparison(file, line, f"{line:>5}  {linecache.getline(str(root / file), line).strip()[:200]}")
        for file, line in places
    ]
