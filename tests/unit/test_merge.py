"""Merging the reports of shards and machines."""

import copy

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Report
from gpurun.base.errors import InputError
from gpurun.plan.selection import Shard
from support.builders import case, report
from support.project import SAMPLES

SAMPLE = msgspec.json.decode((SAMPLES / "report-1.json").read_bytes(), type=Report)


@settings(max_examples=30)
@given(st.integers(2, 9).flatmap(lambda total: st.permutations(range(1, total + 1))))
def test_shards_in_any_order_merge_to_the_whole(numbers):
    def share(number):
        part = copy.deepcopy(SAMPLE)
        part.runs[0].shard, part.runs[0].id = Shard(number, len(numbers)), str(number)
        part.cases = [case for case in part.cases if part.runs[0].shard.holds(case.id)]
        return str(number), part

    def essence(report):
        findings = sorted((f.kind, f.file, f.line, f.count) for f in report.findings)
        return (
            report.exit_code,
            len(report.machines),
            sorted((c.id, c.verdict) for c in report.cases),
            findings,
        )

    assert essence(conclude(merge(list(map(share, numbers))))) == essence(SAMPLE)
    lacking = conclude(merge(list(map(share, numbers[1:]))))
    assert lacking.exit_code == 3 and f"{numbers[0]}/{len(numbers)}" in lacking.problems[0]


def merged(*reports):
    return merge([(f"{n}.json", one) for n, one in enumerate(reports)])


def shard(number, **fields):
    return report(case(number), shard=Shard(number, 2), **fields)


def test_shards_are_one_machine_and_whole_runs_are_each_their_own():
    together = merged(shard(1), report(case(1), on="A100"), shard(2, on="H200"))
    assert [machine.label for machine in together.machines] == ["sm_90", "sm_80"]
    assert [one.machine for one in together.cases] == [0, 0, 1] and together.problems == []


def test_two_cards_of_one_architecture_may_each_run_all_shards():
    together = merged(*(shard(number, on=card) for number in (1, 2) for card in ("H100", "H200")))
    assert [machine.gpus[0].title for machine in together.machines] == ["NVIDIA H100", "NVIDIA H200"]


@pytest.mark.parametrize(
    "other, hint",
    [
        (shard(1), "1/2 of sm_90 is given twice"),
        (shard(2, digest="new"), "different versions"),
        (shard(2, filters={"-k": "a"}), "different versions or selections"),
    ],
)
def test_shards_that_do_not_belong_together_are_refused(other, hint):
    with pytest.raises(InputError, match=hint):
        merged(shard(1), other)


def test_an_interrupted_part_makes_the_merge_incomplete():
    assert merged(shard(1), shard(2, interrupted=True)).problems == ["1.json is of a run that was interrupted."]


def test_the_caller_may_say_which_shards_belong_together():
    """As Slurm does, where a job that never started does not know the model of its GPU."""
    models = {"a1": "H100", "a2": "sm_90", "b1": "H200", "b2": "H200"}
    reports = [(name, report(case(int(name[1])), on=on, shard=Shard(int(name[1]), 2))) for name, on in models.items()]
    merged = merge(reports, pools=[name[0] for name in models])
    assert (len(merged.machines), len(merged.cases), merged.problems) == (2, 4, [])
