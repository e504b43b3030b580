"""What only the reports of all machines together can show."""

import pytest

from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from support.builders import case, findings, report, rule

NEVER_RAN = [("never_ran", "error", 1)]


def fleet(*reports):
    merged = merge([(f"{n}.json", one) for n, one in enumerate(reports)])
    merged.fleet = True
    return findings(conclude(merged))


def skipping(card, reads_machine=True):
    return report(case(1, "skipped_correctly", rules=(0,)), on=card, rules=[rule("skip", reads_machine=reads_machine)])


@pytest.mark.parametrize("reads_machine, found", [(True, NEVER_RAN), (False, [])])
def test_a_case_that_every_machine_skips_is_a_gap_unless_no_machine_could_run_it(reads_machine, found):
    assert fleet(skipping("A100", reads_machine), skipping("H100", reads_machine)) == found


@pytest.mark.parametrize("simulated, found", [(False, []), (True, NEVER_RAN)])
def test_only_a_real_machine_closes_a_gap(simulated, found):
    assert (
        fleet(skipping("A100"), report(case(1), simulated=simulated, rules=[rule("skip", reads_machine=True)])) == found
    )


@pytest.mark.parametrize("card, found", [("B200", []), ("A100", [("missing_architecture", "error", 1)])])
def test_each_architecture_on_the_axis_needs_a_report(card, found):
    assert fleet(*(report(case(1), on=one, architectures=["sm_90", "sm_100+"]) for one in ("H100", card))) == found
