"""The report as one page that works offline."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
import msgspec

from gpurun.audit.report import Report
from gpurun.base.words import assignments, counted, first_line
from gpurun.reports import (
    interruption,
    kernel_table,
    manual,
    page_data,
    page_kernels,
    tables,
    text,
    times,
    triage,
    undecided,
    waive_table,
)
from gpurun.reports.differences import Differences

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("common.js", "search.js", "cases.js", "heat_map.js", "tables.js", "history.js", "views.js")
_MOST_OF_A_KIND = 200
_MOST_ROWS = 2000
_IN_BACKTICKS = re.compile(r"`([^`\n]+)`")


def render(report: Report) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    groups = page_data.Groups()
    environment.globals |= {"report": report, "text": text, "tables": tables, "triage": triage, "manual": manual}
    environment.globals |= {"groups": groups, "most_of_a_kind": _MOST_OF_A_KIND, "most_rows": _MOST_ROWS}
    environment.filters |= {"assignments": assignments, "counted": counted, "first_line": first_line}
    environment.filters |= {"number": "{:,}".format, "split_at_code": _IN_BACKTICKS.split, "kib": page_kernels.kib}
    script = "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    launched = "would launch" if all(machine.simulated for machine in report.machines) else "launched"

    def data() -> str:
        """The template asks for this last, when it has named every group."""
        return msgspec.json.encode(page_data.of(report, groups)).decode().replace("<", "\\u003c")

    page = environment.get_template("page.html").render(
        kinds=triage.by_kind(triage.by_urgency(report)),
        interruption=interruption.explained(report),
        differences=Differences(report) if report.mode.cases == "simulated" or report.machines[1:] else None,
        kernels=kernel_table.of(report),
        launched=launched,
        launchers=page_data.launchers(report, groups, launched),
        memory=page_kernels.shared_memory(report),
        listings=page_kernels.listings(report),
        waives=waive_table.of(report),
        times=times.of(report),
        undecided=undecided.causes(report),
        undecided_cases=[n for n, case in enumerate(report.cases) if case.verdict == "undetermined"],
        cut_short_cases=[n for n, case in enumerate(report.cases) if case.cut_short],
        warnings=tables.warnings_by_line(report),
        style=(_PAGE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data,
    )
    return page.encode()
