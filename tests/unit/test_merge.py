"""Merging the reports of shards and machines."""

import copy

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Report
from gpurun.plan.selection import Shard
from support.project import SAMPLES

SAMPLE = msgspec.json.decode((SAMPLES / "report-1.json").read_bytes(), type=Report)


@settings(max_examples=30)
@given(st.integers(2, 9).flatmap(lambda total: st.permutations(range(1, total + 1))))
def test_shards_in_any_order_merge_to_the_whole(numbers):
    def shard(number):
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

    assert essence(conclude(merge(list(map(shard, numbers))))) == essence(SAMPLE)
    lacking = conclude(merge(list(map(shard, numbers[1:]))))
    assert lacking.exit_code == 3 and f"{numbers[0]}/{len(numbers)}" in lacking.problems[0]
