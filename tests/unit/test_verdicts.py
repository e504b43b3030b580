import datetime

import pytest

from gpurun.audit import simulated, verdicts
from gpurun.plan.invocation import MODES
from gpurun.worker.messages.evidence import Calls, GuardTrace, Inconclusive, Simulated
from gpurun.worker.messages.results import Result
from support import builders
from support.imaginary_workers import result

GUARD = GuardTrace("too small", file="t.py", line=3)
SKIPPED = result("skipped", GUARD)


@pytest.mark.parametrize(
    "rules, outcome, verdict",
    [
        ("", result("failed"), "ran"),
        ("", None, "not_run"),
        ("", Result("error"), "not_run"),
        ("", SKIPPED, "skipped_wrongly"),
        ("[[skip]]", SKIPPED, "skipped_correctly"),
        ("[[skip]]", result(), "ran_wrongly"),
        ("[[skip]]\nmessage = 'large'", SKIPPED, "skipped_wrongly"),
        ("[[allow]]", result(), "ran"),
        ("[[allow]]\nuntil = 2030-06-15", SKIPPED, "skipped_correctly"),
        ("[[allow]]\nuntil = 2030-06-14", SKIPPED, "skipped_wrongly"),
        ("[[calls]]\nrequired = 'm:f'", result("passed", Calls(["m:f"])), "ran"),
        ("[[calls]]\nrequired = 'm:f'", result("passed", Calls([])), "wrong_path"),
        ("[[calls]]\nrequired = 'm:f'", result("failed", Calls([])), "ran"),
        ("[[calls]]\nforbidden = 'm:f'", result("passed", Calls(["m:f"])), "wrong_path"),
        ("gpus = 2", None, "elsewhere"),
    ],
)
def test_an_outcome_against_the_rules(tmp_path, rules, outcome, verdict):
    [case] = builders.plan(builders.suite(tmp_path, rules), builders.collected({})).cases
    assert verdicts.decide(case, outcome, None, MODES["run"], datetime.date(2030, 6, 15)).verdict == verdict


@pytest.mark.parametrize(
    "outcome, verdict, reported",
    [
        (result("failed", Simulated()), "ran", "not_run"),
        (result("passed", Simulated("a guard lies ahead")), "undetermined", "not_run"),
        (result("error", GUARD, Simulated()), "skipped_wrongly", "skipped"),
        (result("crashed"), "undetermined", "not_run"),
    ],
)
def test_a_simulated_case_either_skips_or_has_not_run(tmp_path, outcome, verdict, reported):
    [case] = builders.plan(builders.suite(tmp_path), builders.collected({})).cases
    assert verdicts.decide(case, outcome, None, MODES["simulate"], datetime.date.min).verdict == verdict
    assert simulated.as_reported(outcome).outcome == reported


@pytest.mark.parametrize(
    "reruns, word",
    [
        ([], None),
        ([result(), None], None),
        ([result(), SKIPPED], "passed"),
        ([result(), result("crashed")], "failed"),
        ([SKIPPED], "skipped"),
        ([result("passed", Inconclusive("it checks nothing"))], "unliftable"),
    ],
)
def test_what_the_attempts_of_a_challenge_add_up_to(reruns, word):
    assert verdicts.challenged(SKIPPED, reruns)[0] == word
