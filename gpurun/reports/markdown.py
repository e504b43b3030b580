"""A summary for a GitHub job or a pull request comment."""

import html
import re
from collections.abc import Iterator

from gpurun.audit.report import Finding, Report
from gpurun.base.words import assignments, first_line, listed, shortened
from gpurun.reports import tables, text, triage, undecided
from gpurun.reports.tables import Grid

_LIMIT = 60_000  # a comment holds 65,536 characters, and a job summary 1 MiB
_ROWS = 30
_WARNINGS = 10


def render(report: Report) -> bytes:
    blocks, size = [], 0
    for block in _blocks(report):
        size += len(block.encode()) + 2
        if size > _LIMIT:
            blocks.append("*The rest did not fit here. The HTML and JSON reports have all of it.*")
            break
        blocks.append(block)
    return ("\n\n".join(blocks) + "\n\n").encode()


def _blocks(report: Report) -> Iterator[str]:
    yield f"## gpurun{' simulation' if report.mode.cases == 'simulated' else ''}: {text.ending(report)}"
    yield f"**{text.totals(report)}** on {_prose(listed(machine.title for machine in report.machines))}"
    if report.mode.cases == "simulated":
        shares = listed((f"{share} on {name}" for name, share in tables.decided_shares(report).items()), 20)
        yield f"> {text.SIMULATION} Decided: {_prose(shares)}."
    yield from (
        f"> {_prose(note)}" for note in dict.fromkeys(n for run in report.runs if run.sample for n in run.notes)
    )
    yield from (f"> **Incomplete:** {_prose(problem)}" for problem in report.problems[:10])
    yield _table(
        report, tables.files_by_machine(report) if report.mode.judge == "nobody" else tables.suites_by_machine(report)
    )
    if causes := undecided.causes(report):
        yield "\n".join(f"- {_prose(cause)}" for cause in causes[:_WARNINGS])
    for finding in triage.by_urgency(report):
        yield "\n\n".join(_finding(report, finding))
    if report.waives:
        places = (
            (one, report.place(one.suite, one.file, one.line, in_repository=True)) for one in report.waives[:_ROWS]
        )
        waives = (f"- {_prose(f'{len(one.cases):,} at {place}: {text.about_waive(one)}')}" for one, place in places)
        more = f"\n- and {len(report.waives) - _ROWS:,} more" if report.waives[_ROWS:] else ""
        yield "### Waived cases\n\n" + "\n".join(waives) + more
    if lines := tables.warnings_by_line(report):
        items = (
            f"{one.count:,} × {one.category} at {place}: {first_line(one.message)}" for place, one in lines[:_WARNINGS]
        )
        more = f"\n- and {len(lines) - _WARNINGS:,} more" if lines[_WARNINGS:] else ""
        yield "### pytest's warnings\n\n" + "\n".join(f"- {_prose(item)}" for item in items) + more


def _finding(report: Report, finding: Finding) -> Iterator[str]:
    place = report.place(finding.suite, finding.file, finding.line, in_repository=True)
    prefix = "Warning: " if finding.severity == "warning" else ""
    yield f"### {prefix}{_prose(text.title(finding))}" + (f" at {_prose(place)}" if place else "")
    yield _prose(shortened(finding.message, 1500))
    failure = report.cases[finding.cases[0]].failure if finding.cases and not finding.source else None
    lines = [finding.source or ((failure.detail or "")[-2500:] if failure else "")]
    lines += [f"e.g. {assignments(finding.values, '  ')}"] if finding.values else []
    lines += [finding.fix or "", finding.rerun or finding.example or ""]
    if any(lines):
        yield f"<pre>{html.escape(text.printable(chr(10).join(filter(None, lines))), quote=False)}</pre>"


def _table(report: Report, grid: Grid) -> str:
    def cell(row: str, column: str) -> str:
        counts = [(s, f"{count:,} {text.label(report, s)}") for s, count in grid.cell(row, column)]
        return ", ".join(f"**{said}**" if status in tables.RED else said for status, said in counts)

    rows = [[grid.corner, *map(_prose, grid.columns)], ["---"] * (len(grid.columns) + 1)]
    rows += [[_prose(row), *(cell(row, column) for column in grid.columns)] for row in grid.rows[:_ROWS]]
    more = f"\n\nand {len(grid.rows) - _ROWS:,} more {grid.corner}s" if len(grid.rows) > _ROWS else ""
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + more


def _prose(words: str) -> str:
    """On one line, with nothing left that Markdown, HTML or GitHub's mentions would act on."""
    words = first_line(" ".join(text.printable(words).split()), 2000)
    words = html.escape(re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)]", r"\\\g<0>", words), False)
    return re.sub(r"@|#|:(?=//|[a-z_]+:)|www(?=\.)", r"\g<0>&#8203;", words)
