"""Peaks of GPU memory, over a stand-in for torch's caching allocator."""

import itertools
import json

import pytest

from support.suites import LOGS

ALLOCATOR = """
    import contextlib

    _initialized = False
    _stats = {name: dict(current=0, peak=0, allocated=0) for name in ("allocated_bytes", "reserved_bytes")}
    _used, _pool = _stats.values()
    is_available = current_device = get_device_capability = get_device_name = is_bf16_supported = lambda: 0
    get_device_properties = _is_compiled = lambda: 0

    def is_initialized(): return _initialized
    def device_count(): return 1
    def max_memory_allocated(): return _used["peak"] / 1e9
    def memory_reserved(): return _pool["current"] / 1e9
    def empty_cache(): _pool["current"] = _used["current"]

    def memory_stats_as_nested_dict(device):
        assert _initialized
        return {name: {"all": dict(stat)} for name, stat in _stats.items()}

    def reset_peak_memory_stats():
        for stat in _stats.values():
            stat["peak"] = stat["current"]

    def reset_accumulated_memory_stats():
        for stat in _stats.values():
            stat["allocated"] = 0

    def _grow(stat, size):
        stat["current"] += size
        stat["allocated"] += size
        stat["peak"] = max(stat["peak"], stat["current"])

    @contextlib.contextmanager
    def tensor(gb):
        global _initialized
        _initialized = True
        _grow(_used, gb * 1e9)
        _grow(_pool, max(0, _used["current"] - _pool["current"]))
        yield
        _used["current"] -= gb * 1e9
"""
LARGE = (
    LOGS
    + """
    from torch import cuda

    @pytest.mark.parametrize("n", range(3))
    def test_large(n):
        start = time.time()
        log("cached", cuda.memory_reserved())
        with cuda.tensor(50):
            time.sleep(0.2)
        log("use", start, time.time(), n)
"""
)


@pytest.fixture(autouse=True)
def torch(project):
    project.write("torch/__init__.py", "from . import cuda")
    project.write("torch/cuda.py", ALLOCATOR)
    project.matrix()


def peaks(result):
    return {case["nodeid"].partition("::")[2]: case.get("peak_gb", 0) for case in result.cases()}


def took_turns(project):
    uses = sorted(tuple(map(float, line.split())) for line in project.lines("use")[-3:])
    return all(first[1] <= second[0] for first, second in itertools.pairwise(uses))


def test_each_case_has_its_own_peak_and_sees_torchs_figures_unchanged(project):
    project.write(
        "test_it.py",
        """
        from torch import cuda

        def test_no_gpu(): assert not cuda.is_initialized()
        def test_large():
            with cuda.tensor(30), cuda.tensor(10): assert True
        def test_small():
            with cuda.tensor(2): assert (cuda.max_memory_allocated(), cuda.memory_reserved()) == (40, 40)
            cuda.empty_cache()
        def test_loop():
            for _ in range(100):
                with cuda.tensor(3): assert cuda.is_initialized()
            cuda.empty_cache()
        def test_resets():
            with cuda.tensor(7): pass
            cuda.reset_peak_memory_stats()
            cuda.reset_accumulated_memory_stats()
            assert cuda.max_memory_allocated() == 0
        """,
    )
    expected = {"test_no_gpu": 0, "test_large": 40, "test_small": 2, "test_loop": 3, "test_resets": 7}
    assert peaks(project.run().expect(0, ran=5)) == expected
    assert sorted(json.loads(project.read(".gpurun/peaks.json")).values()) == sorted(expected.values())


def test_cases_that_do_not_fit_together_take_turns_in_the_next_run_and_pools_are_freed(project):
    project.write("test_it.py", LARGE)
    assert set(peaks(project.run("matrix.toml -j2").expect(0, ran=3)).values()) == {50}
    project.run("matrix.toml -j3").expect(0, ran=3)
    assert took_turns(project) and set(map(float, project.lines("cached"))) == {0}


def test_a_dry_runs_report_gives_peaks_and_no_times(project):
    project.write("test_it.py", LARGE)
    report = project.run("matrix.toml --state-dir elsewhere").report
    report["machines"][0]["simulated"] = True
    for case in report["cases"][1:]:
        del case["peak_gb"]
    project.write("dry.json", json.dumps(report))
    assert "has no timings" not in project.run("matrix.toml -j3 --timings dry.json").expect(0, ran=3).output
    assert took_turns(project)
    assert "even in number" in project.run("matrix.toml --shard 1/1 --timings dry.json").output


def test_a_case_that_ran_out_of_memory_is_run_again_beside_fewer(project):
    project.write(
        "test_it.py",
        LOGS
        + """
    @pytest.mark.parametrize("n", range(6))
    def test_it(n):
        if n == 0 and not os.path.exists("tried"):
            log("tried")
            raise RuntimeError("CUDA out of memory.")
    """,
    )
    result = project.run("matrix.toml -j3").expect(0, ran=6)
    attempts = [(one["reason"], one["outcome"]) for one in result.case("[0]")["attempts"]]
    assert attempts == [("first", "failed"), ("fewer", "passed")]
    assert "beside fewer" in result.case("[0]")["note"] and "run again beside fewer: 1 case" in result.output


def test_a_worker_that_waits_keeps_its_fixtures_and_heeds_maxfail(project):
    project.write(
        "test_it.py",
        LOGS
        + """
    from torch import cuda

    @pytest.fixture(scope="session", autouse=True)
    def model(): log("set_up", os.getpid())

    @pytest.mark.parametrize("n", range(8))
    def test_large(n):
        with cuda.tensor(50):
            assert not os.path.exists("broken"), n
    """,
    )
    project.run().expect(0, ran=8)
    project.run("matrix.toml -j3").expect(0, ran=8)
    assert len(set(project.lines("set_up"))) == len(project.lines("set_up"))
    project.write("broken", "")
    project.run("matrix.toml -j3 -x").expect(1, ran=1, not_run=7)
