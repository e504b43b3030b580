"""The searches of the trials that fill memory and spoil outputs, over a suite that exists only as a function."""

from itertools import product
from types import SimpleNamespace

import hypothesis
import pytest
from hypothesis import strategies

from gpurun.attempts.attempt import Attempt
from gpurun.audit import outputs
from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Output
from gpurun.plan.invocation import Mode
from gpurun.plan.selection import Shard
from gpurun.schedule import follow_ups
from gpurun.trials import filling, spoiling
from gpurun.worker.interventions.experiment import ChangeNothing
from gpurun.worker.interventions.fill_memory import FillMemory
from gpurun.worker.interventions.spoil_output import SpoilOutput
from gpurun.worker.messages.evidence import Allocation, Experimented, Launches, TritonKernel, Written
from support import builders
from support.imaginary_workers import result

WAYS = ["zero", "double", "tenth", "nan"]
LINES = [f"ops.py:{n}" for n in range(1, 10)]


def run(folder, flags, fails, seconds=0.0):
    """Each case launches one kernel with its flag. `fails` gets a case's number and a change."""
    (folder / "ops.py").write_text("import triton\n@triton.jit\ndef kernel(): pass")
    kernel = TritonKernel("kernel", "ops.py", str(folder / "ops.py"))
    cases = builders.plan(builders.suite(folder), builders.collected(*({"n": n} for n in range(len(flags))))).cases
    first = result("passed", Launches(["kernel"], [kernel], has_torch=True), duration=seconds)
    seen = builders.observed(cases, {case.id: (Attempt("first", first),) for case in cases}, "filled", "spoiled")
    for trial in (filling, spoiling):
        while tasks := trial.due(seen):
            for task in tasks:
                n = cases.index(task.case)
                written = [Written("kernel", kernel, [flags[n]], {"out": WAYS})]
                evidence = Experimented(True, True, dict.fromkeys(LINES, Allocation(None, None)), written)
                while task:
                    made = result("failed" if fails(n, task.change) else "passed", evidence, duration=seconds)
                    seen.add(task.case.id, task.attempt(made))
                    task = (follow_up := follow_ups.after(task, seen.attempts[task.case.id])) and follow_up.task
    records = {case.id: SimpleNamespace(outputs=()) for case in cases}
    notes = list(outputs.add(records, seen))
    return seen, {one.flag: one for record in records.values() for one in record.outputs}, notes


# A check that notices a tenth more notices the larger changes too.
CHECKS = [set(), {"nan"}, {"zero"}, {"zero", "double"}, {"zero", "double", "tenth"}, set(WAYS)]


@hypothesis.settings(max_examples=40, suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(strategies.lists(strategies.sampled_from(list(product(["A=True", "A=False"], CHECKS))), min_size=1))
def test_a_change_is_unnoticed_just_where_no_case_would_notice_it(tmp_path, cases):
    flags, checks = zip(*cases, strict=True)
    _, found, notes = run(tmp_path, flags, lambda n, change: getattr(change, "how", None) in checks[n])
    for flag in flags:
        noticed = set().union(*(check for its, check in cases if its == flag))
        assert set(found[flag].unnoticed) == set(WAYS) - noticed and not notes


def test_a_sound_suite_costs_two_changes_and_their_controls(tmp_path):
    seen, _, _ = run(tmp_path, ["A=True"] * 50, lambda n, change: isinstance(change, SpoilOutput))
    assert sum(one.reason == "spoiled" for made in seen.attempts.values() for one in made) == 4


def test_a_failure_in_a_process_that_has_gone_bad_is_not_taken_for_noticing(tmp_path):
    _, found, _ = run(tmp_path, ["A=True"], lambda n, change: not isinstance(change, FillMemory) and not change.fresh)
    assert found["A=True"].unnoticed == WAYS


def test_a_case_that_cannot_be_repeated_leaves_the_question_open(tmp_path):
    _, found, notes = run(tmp_path, ["A=True"] * 2, lambda n, change: n == 1)
    assert not found["A=True"].unnoticed and "1 output of kernel" in notes[0]


def test_the_search_for_a_kernel_is_bounded(tmp_path):
    seen, found, notes = run(tmp_path, ["A=True"] * 30, lambda n, change: False, seconds=10)
    assert sum(one.reason == "spoiled" for made in seen.attempts.values() for one in made) < 4 * 30
    assert found["A=True"].undecided and notes


@pytest.mark.parametrize("culprit", [LINES[0], LINES[4], LINES[-1]])
def test_a_failure_with_filled_memory_is_narrowed_to_its_line(tmp_path, culprit):
    def fails(n, change):
        return isinstance(change, FillMemory) and culprit in (change.lines or LINES)

    seen, _, _ = run(tmp_path, ["A=True"] * 8, fails)
    flaws = [filling.read(case, seen.attempts[case.id]) for case in seen.plan.cases]
    assert {f"{flaw.file}:{flaw.line}" for flaw in flaws} == {culprit}


def test_a_case_that_fails_now_and_then_is_blamed_on_no_line(tmp_path):
    turns = iter([True, True, True, True, True])
    seen, _, _ = run(
        tmp_path, ["A=True"], lambda n, change: not isinstance(change, ChangeNothing) and next(turns, False)
    )
    [case] = seen.plan.cases
    assert any(getattr(one.change, "lines", None) == LINES[-1:] for one in seen.attempts[case.id])
    assert not filling.read(case, seen.attempts[case.id])


@pytest.mark.parametrize(
    "other, trials, count",
    [
        ({"unnoticed": ["nan"]}, ("spoiled",), 1),
        ({"noticed": {"nan": []}}, ("spoiled",), 0),
        ({"undecided": ["nan"]}, ("spoiled",), 0),
        (None, (), 0),
    ],
)
def test_a_merge_reports_only_what_no_shard_could_notice(other, trials, count):
    def shard(number, fields, trials):
        case = builders.case(number, outputs=(Output("op", "ops.py", 1, "out", **fields),) if fields else ())
        return "file", builders.report(case, shard=Shard(number, 2), mode=Mode(trials=trials))

    first = shard(1, {"unnoticed": ["nan"]}, ("spoiled",))
    assert len(conclude(merge([first, shard(2, other, trials)])).findings) == count
    assert not conclude(shard(1, {"unnoticed": ["nan"]}, ("spoiled",))[1]).findings
