"""Which runs are chosen to try every autotune config."""

import hypothesis
from hypothesis import strategies

from gpurun.attempts.attempt import Attempt
from gpurun.trials import configs
from gpurun.trials.configs import ConfigRecord
from gpurun.worker.messages.evidence import TunedKernel, Tuning
from gpurun.worker.messages.results import Result
from gpurun.worker.messages.tagged import ByType
from support import builders


def try_all(folder, launched, sizes, bad=(), unfit=()):
    """`launched` has the kernels of each case, and `sizes` the number of configs of each kernel."""
    suite = builders.suite(folder, 'autotune = "all"')
    cases = builders.plan(suite, builders.collected(*({"n": n} for n in range(len(launched))))).cases

    def run(case, asked):
        used = {k: asked[k] if k in asked and (k, asked[k]) not in unfit else "0" for k in launched[cases.index(case)]}
        kernels = {k: TunedKernel(k, "ops.py", 1, list(map(str, range(sizes[k]))), [used[k]]) for k in used}
        outcome = "failed" if set(used.items()) & set(bad) else "passed"
        return Result(outcome, began=True, evidence=ByType.of(Tuning(kernels=kernels)))

    attempts = {case.id: [Attempt("first", run(case, {}))] for case in cases}
    while tasks := configs.due(builders.observed(cases, attempts)):
        for task in tasks:
            attempts[task.case.id].append(task.attempt(run(task.case, getattr(task.change, "configs", {}))))
    return list(map(ConfigRecord.of, attempts.values()))


def test_kernels_that_share_a_case_share_its_runs(tmp_path):
    records = try_all(tmp_path, ["a", "abc", "b"], {"a": 5, "b": 3, "c": 4})
    assert sum(len(record.tried) for record in records) == 4


@hypothesis.settings(max_examples=60, suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(
    launched=strategies.lists(strategies.sets(strategies.sampled_from("abc"), min_size=1), min_size=1, max_size=4),
    bad=strategies.sets(strategies.tuples(strategies.sampled_from("abc"), strategies.sampled_from("12"))),
)
def test_every_config_that_fits_is_faced_and_only_the_bad_ones_are_blamed(tmp_path, launched, bad):
    records = try_all(tmp_path, launched, dict.fromkeys("abc", 4), bad, unfit=[("a", "3")])
    kernels = set().union(*launched)
    assert set().union(*(record.faced for record in records)) >= {(k, c) for k in kernels for c in "012"}
    blamed = {choices for record in records for choices in record.bad}
    assert blamed == {frozenset([choice]) for choice in bad if choice[0] in kernels}
