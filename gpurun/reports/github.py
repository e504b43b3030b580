"""GitHub Actions annotations: one for each finding, on the line to fix."""

from collections.abc import Iterator

from gpurun.audit.report import Finding, Report
from gpurun.base.words import assignments, listed, shortened
from gpurun.reports import text, triage

_PER_LEVEL = 10  # GitHub shows no more for a step
_LENGTH = 3000  # and cuts each at 4,096 characters


def annotations(report: Report) -> Iterator[str]:
    for level in ("error", "warning"):
        findings = [finding for finding in report.findings if finding.severity == level]
        if level == "error":
            findings = triage.caseless_errors(report) + findings + triage.failures(report)
        shown = findings if len(findings) <= _PER_LEVEL else findings[: _PER_LEVEL - 1]
        yield from (_annotation(report, finding) for finding in shown)
        if rest := findings[len(shown) :]:
            places = listed((f"{text.title(f)} {_place(report, f)}".strip() for f in rest), 20)
            yield _command(level, {"title": f"gpurun: {len(rest):,} more"}, f"See the job summary for: {places}")


def _annotation(report: Report, finding: Finding) -> str:
    properties = {}
    if finding.file:
        properties["file"] = report.place(finding.suite, finding.file, None, in_repository=True)
        properties["line"] = str(finding.line or 1)
    properties["title"] = f"gpurun{' (simulated)' if report.mode.cases == 'simulated' else ''}: {text.title(finding)}"
    values = finding.values and f"e.g. {assignments(finding.values)}"
    lines = [finding.message, values, finding.rerun or finding.example]
    return _command(finding.severity, properties, "\n".join(line for line in lines if line))


def _place(report: Report, finding: Finding) -> str:
    return report.place(finding.suite, finding.file, finding.line, in_repository=True)


def _command(level: str, properties: dict[str, str], message: str) -> str:
    pairs = (f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items())
    return f"::{level} {','.join(pairs)}::{shortened(_escaped(message), _LENGTH)}"


def _escaped(value: str) -> str:
    return text.printable(value).replace("%", "%25").replace("\n", "%0A")
