"""Follow-ups, and the result that a case's attempts add up to."""

import pytest

from gpurun.attempts.attempt import Attempt, own_result
from gpurun.attempts.tasks import first_task
from gpurun.schedule import follow_ups
from gpurun.trials import challenges
from gpurun.worker.interventions.lift import Lift
from gpurun.worker.messages.evidence import Calls, CudaTrouble, GuardTrace, Unchecked
from gpurun.worker.messages.results import Result, joined_evidence
from gpurun.worker.messages.tagged import ByType
from support import builders
from support.imaginary_workers import result

LIFTED = ByType.of(Lift("statement", "/t", 2))
OUT_OF_MEMORY = result("failed", CudaTrouble(out_of_memory=True))
BAD_FORK = result("failed", message="RuntimeError: Cannot re-initialize CUDA in forked subprocess")


def planned(tmp_path, text="", count=1):
    return builders.plan(builders.suite(tmp_path, text), builders.collected(*({"n": n} for n in range(count)))).cases


@pytest.mark.parametrize(
    "outcome, conditions, expected",
    [
        (result(), {}, ("repeat", 2, "same worker")),
        (result("xfailed"), {}, ("repeat", 2, "same worker")),
        (result("xfailed", CudaTrouble(poisoned=True)), {}, None),
        (result("failed"), {"company": 1, "forked": True}, None),
        (result("skipped"), {}, None),
        (OUT_OF_MEMORY, {"company": 1}, ("alone", 1, "alone")),
        (OUT_OF_MEMORY, {"company": 2}, ("fewer", 1, "fewer")),
        (OUT_OF_MEMORY, {}, None),
        (BAD_FORK, {"forked": True}, ("unforked", 1, "unforked")),
        (BAD_FORK, {}, None),
    ],
)
def test_what_follows_an_attempt(tmp_path, outcome, conditions, expected):
    task = first_task(planned(tmp_path, "repeat = 2")[0])
    follow_up = follow_ups.after(task, [Attempt(task.reason, outcome, task.turn, **conditions)])
    assert (follow_up and (follow_up.task.reason, follow_up.task.turn, follow_up.where)) == expected


def test_the_last_attempt_counts_with_the_time_and_calls_of_every_turn():
    attempts = [
        Attempt("first", result("passed", Calls(["a"]), duration=1)),
        Attempt("repeat", result("failed", Calls(["superseded"]), duration=10), turn=2),
        Attempt("alone", result("passed", Calls(["b"]), duration=2), turn=2),
        Attempt("challenge", result("crashed"), tagged_change=LIFTED),
    ]
    assert own_result(attempts) == result("passed", Calls(["a", "b"]), duration=3)
    assert challenges.results(attempts) == {"": result("crashed")}
    assert own_result([*attempts, Attempt("repeat", None, turn=3)]) is None


def test_a_few_cases_of_every_guard_are_challenged_first(tmp_path):
    cases = planned(tmp_path, count=13)
    guards = [GuardTrace("", path="/t", line=1)] * 9 + [GuardTrace("", path="/t", line=2)] * 2
    guards += [GuardTrace("", path="/t", line=3, unliftable="no")]
    attempts = {
        case.id: [Attempt("first", result("skipped", guard))] for case, guard in zip(cases, guards, strict=False)
    }
    attempts[cases[12].id] = [Attempt("first", result(duration=20))]
    attempts[cases[10].id].append(Attempt("challenge", result(), tagged_change=LIFTED))

    def numbers(most):
        return [
            due.case.item.params["n"]
            for due in challenges.due(builders.observed(cases, attempts, "challenge", challenge_limit=most))
        ]

    assert numbers(None) == [0, 3, 6, 9, 8, 1, 2, 4, 5, 7] and numbers(1) == [0, 9]
    assert {due.timeout for due in challenges.due(builders.observed(cases, attempts, "challenge"))} == {60}


def test_one_rank_may_do_the_checking_for_all():
    idle, also_idle = (Result("passed", evidence=ByType.of(Unchecked("if", "test_it.py", 3))) for _ in range(2))
    assert joined_evidence(idle, [idle, also_idle]).find(Unchecked)
    assert not joined_evidence(idle, [idle, Result("passed")]) and not joined_evidence(Result("passed"), [idle])
