"""What a matrix expects of each collected case on a machine."""

import pytest

from gpurun.base.errors import InputError
from gpurun.plan import jobs
from gpurun.plan.scope import Scope
from gpurun.plan.selection import Shard
from support import builders


@pytest.fixture
def plan(tmp_path):
    """Of one function whose parameter `n` is 1, 2 and 4."""
    found = builders.collected({"n": 1}, {"n": 2}, {"n": 4})
    return lambda matrix="", **options: builders.plan(builders.suite(tmp_path, matrix), found, **options)


def expected(plan):
    return [case.expected for case in plan.cases]


def notices(plan):
    return [(kind, notice.count) for (kind, _), notice in plan.notices.items()]


@pytest.mark.parametrize(
    "matrix, expectations",
    [
        ("", ["run", "run", "run"]),
        ("skip = [{ when = 'n == 1' }]\nallow = [{ when = 'n < 4' }]", ["skip", "either", "run"]),
        ("exclude = [{ when = 'n == 1' }]\nskip = [{ when = 'n < 4' }]", ["skip", "run"]),
        ("gpus = 'n'\nskip = [{ when = 'n > 1' }]", ["run", "skip", "elsewhere"]),
        ("axes.n = [1, 2, 4, 8]\nallow = [{}]", ["either", "either", "either", "missing"]),
        ("axes.n = [1, 2, 4, 8]\nskip = [{ when = 'n == 8' }]", ["run", "run", "run"]),
        ("axes.n = [1, 2, 4, 8]\ngpus = 'n'", ["run", "run", "elsewhere", "elsewhere"]),
        ("memory = '200GB'", ["elsewhere"] * 3),
    ],
)
def test_exclusion_then_hardware_then_skips_then_absence_then_allowances(plan, matrix, expectations):
    assert expected(plan(matrix, on="2xH100")) == expectations


def test_a_rule_reads_the_machine_that_is_planned_for(plan):
    matrix = "skip = [{ when = \"not gpu.has('tma')\" }]"
    assert [set(expected(plan(matrix, on=card))) for card in ("A100", "H100")] == [{"skip"}, {"run"}]


def test_a_suite_for_another_architecture_is_one_record(plan):
    [record] = plan("axes.architecture = 'sm_80'").cases
    assert (record.extent, record.expected, record.why) == ("suite", "elsewhere", "is meant for sm_80")


def test_a_case_outside_the_axes_is_noticed_unless_it_is_excluded(plan):
    outside = plan("axes.n = [1]\nexclude = [{ when = 'n == 4' }]")
    assert (len(outside.cases), len(outside.unselected), notices(outside)) == (1, 2, [("outside_axes", 1)])


def test_a_rule_that_fails_does_not_apply(plan):
    failing = plan("skip = [{ when = '4 // (n - 1) == 4' }]")
    assert expected(failing) == ["run", "skip", "run"] and notices(failing) == [("rule_error", 1)]
    assert [bool(case.doubt) for case in failing.cases] == [True, False, False]


def test_a_rule_is_unused_only_if_every_case_was_held_against_it(plan):
    matrix = "skip = [{ when = 'n > 9' }]"
    assert notices(plan(matrix)) == [("unused_rule", 1)] and notices(plan(matrix, keyword="it")) == []


def test_a_name_that_no_case_has_is_refused(plan):
    with pytest.raises(InputError, match=r"matrix\.toml:2: .*'size'"):
        plan("skip = [{ when = 'size > 1' }]")


def test_each_case_has_its_own_needs(plan):
    cases = plan("gpus = 'n'\nexclusive = 'gpus > 1'", on="4xH100").cases
    assert [(case.gpus, case.exclusive) for case in cases] == [(1, False), (2, True), (4, True)]


def test_shards_divide_the_cases_of_every_variant(plan):
    matrix = "axes.level = { env = 'LEVEL', values = [1, 2] }"
    shards = [plan(matrix, shard=Shard(number, 3)) for number in (1, 2, 3)]
    assert sorted(case.id for one in shards for case in one.cases) == sorted({case.id for case in plan(matrix).cases})
    assert [len(one.cases) + one.other_shards for one in shards] == [6, 6, 6]


@pytest.mark.parametrize(
    "timeout, card, seconds",
    [
        ("90s", "H100", [90] * 3),
        ("'10m' if gpu.sm >= 90 else '1h'", "A100", [3600] * 3),
        ("{'sm_90': '2m', 'sm_100': 30}[architecture]", "H100", [120] * 3),
        ("n * (10 if gpu.has('tma') else 20)", "H100", [10, 20, 40]),
        ("60 if n < 4 else n.size", "H100", [60, 60, 1800]),
        ("gpu.memory_gb * 2", "sm_90", [1800] * 3),
    ],
)
def test_each_case_has_its_own_timeout(plan, timeout, card, seconds):
    planned = plan(f'timeout = "{timeout}"', on=card, simulated=True)
    assert [case.timeout for case in planned.cases] == seconds and notices(planned) == []


@pytest.mark.parametrize("timeout, hint", [("60 * (n - 1)", "0 is not a duration"), ("60 / (n - 1)", "by zero")])
def test_a_timeout_that_fails_is_an_error_at_its_line_and_leaves_no_doubt(plan, timeout, hint):
    planned = plan(f'timeout = "{timeout}"')
    [((kind, place), notice)] = planned.notices.items()
    assert (kind, place.line, notice.count) == ("rule_error", 2, 1) and hint in notice.message
    assert (planned.cases[0].timeout, planned.cases[0].doubt) == (1800, None)


def test_a_challenge_gets_no_more_than_its_own_case(plan):
    assert [case.time_for_a_challenge(1, least=30) for case in plan("timeout = 'n * 10'").cases] == [10, 20, 30]


@pytest.mark.parametrize(
    "written, counts",
    [
        ("3", [3, 3, 3]),
        (" Auto ", ["auto"] * 3),
        ("'auto' if gpu.sm >= 90 else 2", [2, 2, "auto"]),
        ("gpu.memory_gb / 10", [1, 1, 8]),
        ("gpu.count * 1000", [1, 512, 512]),
    ],
)
def test_jobs_follow_the_machine(tmp_path, written, counts):
    suite = builders.suite(tmp_path, f'jobs = "{written}"')
    machines = (builders.machine(card, simulated=True) for card in ("cpu", "sm_80", "H100"))
    assert [jobs.on(machine, suite) for machine in machines] == counts


@pytest.mark.parametrize("written", ["{'sm_90': 4}[architecture]", "gpu.sm >= 90", "gpu.name"])
def test_a_plan_finds_jobs_that_fail_on_an_absent_gpu(plan, written):
    with pytest.raises(InputError, match=r"matrix\.toml:2: jobs: .* on sm_100 .*Make it give a number"):
        plan(f'jobs = "{written}"', on="B200", simulated=True)


def test_a_rule_that_names_other_tests_is_not_evaluated(plan, monkeypatch):
    evaluated, real = [], Scope.evaluate
    monkeypatch.setattr(Scope, "evaluate", lambda scope, rule: evaluated.append(rule) or real(scope, rule))
    whens = [f"test.file == 'test_it.py' and test.name == 'test_{n}' and n > 1" for n in range(50)]
    whens += ["test.name in ['test_it', 'test_it'] and n == 1", "test.name == 'other' or n == 1", "'it' in test.file"]
    first = plan("".join(f'[[allow]]\nwhen = "{when}"\n' for when in whens)).cases[0]
    assert [rule.when.text for rule in first.rules] == whens[50:] and len(evaluated) == 9
