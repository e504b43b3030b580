"""The wording and cleaning that every report format shares."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurun.audit.conclude import conclude
from gpurun.audit.report import Finding, Rank
from gpurun.reports import text
from support.builders import case, report


@pytest.mark.parametrize(
    "written, shown",
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("a\r\nb\tc é", "a\nb\tc é"),
        ("\x1b[2J\r\0", r"\x1b[2J\r\x00"),
        ("\u202e\udcff", r"\u202e\udcff"),
    ],
)
def test_colours_are_dropped_and_other_controls_spelled_out(written, shown):
    assert text.printable(written) == shown


@given(st.text("\x1b[;1m\r\n\0\ud800a"))
def test_cleaned_text_has_no_control_but_newlines(written):
    assert text.printable(written).replace("\n", "").isprintable()


def test_totals_count_verdicts_and_then_failures():
    cases = case(1), case(2, outcome="failed"), case(3, outcome="timeout"), case(4, "skipped_wrongly")
    assert text.totals(conclude(report(*cases))) == "3 ran, 1 skipped wrongly; 1 failed, 1 timed out"
    assert text.totals(conclude(report(case(1), simulated=True))) == "1 would run"
    assert text.totals(conclude(report())) == "no cases"


@pytest.mark.parametrize(
    "kind, count, title",
    [
        ("missing", 1, "1 case missing"),
        ("never_ran", 1200, "1,200 cases ran on no machine"),
        ("unused_rule", 1, "Unused rule"),
    ],
)
def test_a_findings_title(kind, count, title):
    assert text.title(Finding(kind, "error", count, "", None, None)) == title


def test_an_explanation_has_the_guard_the_reason_and_each_rank():
    skipped = case(1, "skipped_wrongly", why="no rule fits", ranks=[Rank(0, "skipped"), Rank(1, "skipped", "no")])
    assert text.explanation(skipped).splitlines() == [
        "Skipped at test_it.py:3: no",
        "Why: no rule fits",
        "Rank 0: skipped",
        "Rank 1: skipped, no",
    ]
