"""From a report's cases to its findings and exit code, alone and against a baseline."""

import pytest
from msgspec.structs import replace

from gpurun.audit.conclude import conclude
from gpurun.audit.report import KernelFault
from gpurun.base.errors import Exit
from gpurun.plan.selection import Shard
from support.builders import case, findings, report, rule


@pytest.mark.parametrize(
    "cases, run, exit",
    [
        ([case(1)], {}, Exit.CLEAN),
        ([case(1, "elsewhere")], {}, Exit.NOTHING_RAN),
        ([case(1, "elsewhere")], {"allow_empty": True}, Exit.CLEAN),
        ([case(1, "elsewhere")], {"shard": Shard(1, 2), "other_shards": 1}, Exit.CLEAN),
        ([case(1, "skipped_wrongly")], {}, Exit.FINDINGS),
        ([case(1, "skipped_wrongly"), case(2, outcome="crashed")], {}, Exit.FAILED),
        ([case(1, outcome="failed")], {"problems": ["lost"]}, Exit.INCOMPLETE),
        ([case(1, outcome="failed")], {"problems": ["lost"], "interrupted": True}, Exit.INTERRUPTED),
    ],
)
def test_the_exit_code_is_of_the_gravest_thing(cases, run, exit):
    assert conclude(report(*cases, **run)).exit_code == exit


def test_concluding_again_changes_nothing():
    concluded = conclude(report(case(1, "skipped_wrongly"), case(2, "skipped_wrongly"), case(3)))
    assert findings(concluded) == findings(conclude(concluded)) == [("skipped_wrongly", "error", 2)]


@pytest.mark.parametrize("most, verdict", [(2, "skipped_correctly"), (1, "skipped_wrongly")])
def test_past_its_max_an_allow_allows_none(most, verdict):
    skips = [case(n, "skipped_correctly", rules=(0,)) for n in (1, 2)]
    assert conclude(report(*skips, rules=[rule("allow", most=most)])).summary[verdict] == 2


@pytest.mark.parametrize("card, severity", [("H100", "warning"), ("A100", "error")])
def test_a_baseline_excuses_a_wrong_skip_on_its_own_architecture(card, severity):
    baseline = report(case(1, "skipped_wrongly"), on=card)
    assert findings(conclude(report(case(1, "skipped_wrongly")), baseline)) == [("skipped_wrongly", severity, 1)]


def test_a_case_that_ran_in_the_baseline_may_not_skip_or_vanish():
    now = report(case(1), case(2, "skipped_correctly", rules=(0,)), rules=[rule("allow")])
    concluded = conclude(now, report(case(1), case(2), case(3), case(4)))
    assert findings(concluded) == [("stopped_running", "error", 2), ("stopped_running", "error", 1)]


@pytest.mark.parametrize("run", [{"unselected": [case(1).id]}, {"shard": Shard(1, 2)}, {"interrupted": True}])
def test_a_case_that_was_not_asked_for_has_not_vanished(run):
    assert findings(conclude(report(case(2), **run), report(case(1), case(2)))) == []


def test_a_sanitizers_error_before_a_case_outlasts_an_ignore_for_another():
    early = KernelFault("Invalid write", "fill", "ops.cu", 3, before_the_case=True)
    concluded = conclude(report(case(1, ignored=("sanitizer",)), case(2, sanitizer=(early,))))
    assert findings(concluded) == [("sanitizer", "error", 1)]


def named(name, *cases, fingerprint="f", **run):
    """A report in which the function of these cases has that name."""
    function = f"test_it.py::{name}"
    renamed = [replace(one, id=name + one.id, nodeid=one.nodeid.replace(one.function, function)) for one in cases]
    return report(*renamed, fingerprints={"suite": {function: fingerprint}} if fingerprint else {}, **run)


def test_a_renamed_test_keeps_what_the_baseline_excuses():
    before, now = (named(name, case(1), case(2, "skipped_wrongly")) for name in ("test_old", "test_new"))
    assert findings(conclude(now, before)) == [("skipped_wrongly", "warning", 1)]


@pytest.mark.parametrize("fingerprint", ["another", None])
def test_without_the_same_fingerprint_a_new_name_is_a_new_test(fingerprint):
    before = named("test_old", case(1), fingerprint=fingerprint)
    assert findings(conclude(named("test_new", case(1)), before)) == [("stopped_running", "error", 1)]


@pytest.mark.parametrize("fingerprint, count", [("f", 0), ("another", 1)])
def test_a_shard_does_not_miss_a_case_that_its_new_name_has_put_in_another(fingerprint, count):
    before = report(case(1), fingerprints={"suite": {case(1).function: "f"}})
    shards = [named("test_new", fingerprint=fingerprint, shard=Shard(number, 2)) for number in (1, 2)]
    assert sum(len(conclude(one, before).findings) for one in shards) == count
