import xml.etree.ElementTree as ET

import pytest
from msgspec.structs import replace

from gpurun.audit.conclude import conclude
from gpurun.audit.report import Failure, Finding, Skip
from gpurun.reports import junit
from support.builders import FILE, case, report


def problems(concluded):
    root = ET.fromstring(junit.render(concluded))
    found = [one.get("type") for one in root.iter() if one.tag in ("failure", "error")]
    assert int(root.get("failures")) + int(root.get("errors")) == len(found)
    return found


def with_finding(kind):
    made = report(case(1))
    made.findings = [Finding(kind, "error", 1, "so it is", None, None)]
    return made


@pytest.mark.parametrize(
    "made, kind",
    [
        (report(case(1), problems=["A shard is lost."]), "incomplete"),
        (report(case(1), interrupted=True), "incomplete"),
        (report(case(1, "skipped_correctly")), "incomplete"),
        (report(), "incomplete"),
        (with_finding("low_coverage"), "low_coverage"),
        (with_finding("unlisted_file"), "unlisted_file"),
    ],
)
def test_it_is_red_whenever_the_exit_code_is(made, kind):
    assert conclude(made).exit_code and problems(made) == [kind]


def test_a_clean_run_is_green():
    assert problems(conclude(report(case(1), case(2, "skipped_correctly")))) == []


def many_skips(count, verdict):
    skip = Skip("needs a newer GPU, " * 15, FILE, 3, "too_old", None)
    failed = case(count, outcome="failed", failure=Failure("the last one", detail="its traceback"))
    return conclude(report(*(replace(case(n, verdict), skip=skip) for n in range(count)), failed))


@pytest.mark.parametrize("verdict", ["skipped_correctly", "skipped_wrongly"])
def test_a_hundred_thousand_skips_leave_room_and_do_not_crowd_out_a_failure(verdict):
    data = junit.render(many_skips(100_000, verdict))
    assert len(data) < 15_000_000 and data.count(b"<testcase ") == 100_001
    assert b'message="the last one"' in data and b"its traceback" in data


def test_cases_that_ended_alike_are_folded_if_their_names_alone_are_too_much(monkeypatch):
    monkeypatch.setattr(junit, "_MOST_BYTES", 2000)
    names = [
        one.get("name") for one in ET.fromstring(junit.render(many_skips(50, "skipped_correctly"))).iter("testcase")
    ]
    assert names == ["test_it[0] and 49 more cases", "test_it[50]"]
