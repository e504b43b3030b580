"""The terminal's summary, and `gpurun explain`."""

import io

import pytest

from gpurun.audit.conclude import conclude
from gpurun.audit.kinds import KINDS
from gpurun.audit.report import Failure, Finding, Skip
from gpurun.base.errors import InputError
from gpurun.reports import progress
from gpurun.reports.console import Screen
from gpurun.reports.terminal import explanations, summary
from support.builders import FILE, case, report
from support.project import wait_until


def shown(what, **options):
    summary.show(Screen(file := io.StringIO()), what, saved=lambda: "kept.json", **options)
    return file.getvalue()


def skipped(number, message):
    one = case(number, "skipped_wrongly")
    one.skip = Skip(message, FILE, 3, None, None)
    return one


@pytest.fixture
def crowded():
    """Thirty findings of every kind, and forty causes of failure."""
    failed = [
        case(n, outcome="failed", failure=Failure(f"Error{n}", FILE, n + 1, "traceback\n" * 90)) for n in range(40)
    ]
    whole = conclude(report(*failed))
    kinds = sorted(KINDS.values(), key=lambda kind: kind.level)
    whole.findings = [
        Finding(
            kind.name,
            kind.level,
            1,
            "What is wrong.",
            "ops.py",
            line,
            source="1  a\n2  b",
            rerun="pytest it",
            cases=[0],
        )
        for kind in kinds
        for line in range(1, 31)
    ]
    return whole


def test_a_crowded_report_fits_and_still_names_every_kind(crowded):
    output = shown(crowded)
    assert len(output.splitlines()) <= 110
    assert [name for name in KINDS if f"[{name}]" not in output] == []
    assert output.index("[skipped_wrongly]") < output.index("Error0") < output.index("Warning:")
    assert output.index("[vacuous_check]") < output.index("[unused_parameter]")
    assert "gpurun report kept.json with -v" in output


def test_verbose_leaves_nothing_out(crowded):
    output = shown(crowded, verbose=True)
    assert output.count("What is wrong.") == 30 * len(KINDS) and output.count("traceback") == 40 * 90
    assert "To see the rest" not in output


def test_warnings_are_ranked_by_kind_and_not_by_size():
    small, large = (
        Finding(kind, "warning", n, "", None, None) for kind, n in (("outside_axes", 1), ("unused_rule", 9))
    )
    given = report(case(1))
    given.findings = [large, small]
    assert conclude(given).findings == [small, large]


def test_one_line_has_a_cause_for_each_reason_that_it_gives():
    reasons = ["dpnp is absent"] * 5 + ["cupy is absent"] * 2 + [f"{n} is too long" for n in range(3)]
    findings = conclude(report(*map(skipped, range(10), reasons))).findings
    assert [finding.count for finding in findings] == [5, 3, 2]
    assert "dpnp" in findings[0].message and "cupy" not in findings[0].message


def test_many_rare_reasons_are_one_cause():
    reasons = ["dpnp is absent"] * 10 + [f"{letter} is odd" for letter in "abcdefghijkl"]
    assert [len(guard.cases) for guard in conclude(report(*map(skipped, range(22), reasons))).guards] == [12, 10]


def test_a_mostly_undetermined_audit_is_not_called_clean():
    open_cases = [case(n, "undetermined") for n in range(2)]
    for one in open_cases:
        one.challenge = "unliftable"
    output = shown(conclude(report(*open_cases, case(2))))
    assert "Mostly undecided: 1 ran, 2 undetermined" in output and "2 cases undetermined: their guard cannot" in output


def test_what_did_not_run_comes_first():
    left = case(2, "not_run")
    left.duration = None
    output = shown(conclude(report(skipped(1, "no"), left, interrupted=True)))
    assert output.strip().startswith("1 case did not run\n  The run was interrupted. --resume runs the rest.")


def explained(kind):
    explanations.show(Screen(file := io.StringIO()), kind)
    return file.getvalue()


def test_explain_prints_one_entry_or_lists_all():
    entry = explained("[vacuous_check]")
    assert (
        "torch.allclose(out, expected)" in entry
        and "To fix it" in " ".join(entry.split())
        and "Nothing reads" not in entry
    )
    listing = explained(None)
    assert [name for name, kind in KINDS.items() if f"{name}   {kind.level}\n  " not in listing] == []
    with pytest.raises(InputError, match="Did you mean 'flaky'"):
        explained("flakey")


def test_a_report_of_a_few_kinds_fits_one_screen(crowded):
    crowded.findings = [one for one in crowded.findings if one.kind in list(KINDS)[::6]]
    assert len(shown(crowded).splitlines()) <= 50


def test_a_piped_table_is_whole():
    Screen(file := io.StringIO()).table(["file", *"ab"], [[[("x" * 60, "")]] * 3])
    assert len(file.getvalue().splitlines()) == 2


def test_a_log_says_what_each_machine_is_at_while_its_worker_is_silent(monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 0.2)
    with progress.Progress(Screen(file := io.StringIO())) as shown:
        first, second, _ = map(shown.of, ("A100", "H100", "B200"))
        first.phase("Simulating", 300)
        second.phase("Collecting", None)
        second.collecting("test_large.py")
        wait_until(lambda: "H100" in file.getvalue())
    assert [line.rpartition(", ")[0] for line in file.getvalue().splitlines()] == [
        "Simulating as A100: 0/300, machine 1 of 3",
        "Collecting as H100: test_large.py, machine 2 of 3",
    ]
