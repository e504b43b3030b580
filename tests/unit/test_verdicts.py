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
    assert (
        verdicts.decide(case, outcome, verdicts.Challenged(), MODES["run"], datetime.date(2030, 6, 15)).verdict
        == verdict
    )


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
    assert (
        verdicts.decide(case, outcome, verdicts.Challenged(), MODES["simulate"], datetime.date.min).verdict == verdict
    )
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
    assert verdicts.challenged(SKIPPED.guard, reruns).outcome == word


@pytest.mark.parametrize(
    "message, cause",
    [
        ("RuntimeError: CUDA error: no kernel image is available for execution on the device", "kernel image"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 90.00 GiB", "memory"),
        ("triton.runtime.errors.OutOfResources: out of resource: shared memory", "memory"),
        ("torch.AcceleratorError: CUDA error: invalid device ordinal", "too few GPUs"),
        ("RuntimeError: This test requires 4 GPUs", "too few GPUs"),
        ("RuntimeError: FlashAttention only supports Ampere GPUs or newer.", "architecture"),
        ("AssertionError: Device compute capability 10.0 or higher required for MXFP8 execution.", "architecture"),
        ("RuntimeError: \"addmm_cuda\" not implemented for 'Float8_e4m3fn'", "type"),
        ("ModuleNotFoundError: No module named 'vllm'", "package"),
        ("ModuleNotFoundError: No module named 'library.moved'", None),
        ("NameError: name 'mistyped' is not defined", None),
        ("AssertionError: Tensor-likes are not close!", None),
        ("AssertionError: assert 'sm_90 is not supported' == ''", None),
        ("TypeError: unsupported operand type(s) for +: 'int' and 'str'", None),
        ("RuntimeError: CUDA error: an illegal memory access was encountered", None),
        ("RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn", None),
    ],
)
def test_a_skip_is_correct_only_if_the_case_cannot_run_here(message, cause):
    decision = verdicts.challenged(SKIPPED.guard, [Result("failed", True, message=message)]).decision
    assert decision.verdict == ("skipped_correctly" if cause else "undetermined")
    assert cause in decision.why if cause else decision.why is None
