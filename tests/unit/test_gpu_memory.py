"""Placing cases by the GPU memory that they need."""

import random
from pathlib import Path

import msgspec
import pytest

from gpurun.attempts.tasks import first_task
from gpurun.audit import timing_files
from gpurun.matrix.source import Place
from gpurun.matrix.suite import Suite
from gpurun.plan.model import PlannedCase
from gpurun.plan.variants import Variant
from gpurun.schedule.scheduler import Scheduler
from gpurun.worker.messages.results import Function, Item
from support import builders
from support.imaginary_gpu import GpuRun, Load


def run(loads, jobs=16, *, known=True, on="H100", gpus=None, fixtures=None, measured=True, **keys):
    """`loads` is by node id. `known` names the cases whose peaks are recorded, if not all."""
    variant = Variant(Suite("suite", Path("/"), ("t",), Place(Path("/"), 0), **keys), {})
    function, machine = Function("f", "f", "/a", "a", 1, supplied=False), builders.machine(on)
    items = [Item(key, {}, [], fixtures=fixtures) for key in loads]
    cases = [PlannedCase(one.key, variant, one.key, {}, "run", gpus=gpus, function=function, item=one) for one in items]
    peaks = {key: loads[key].gb for key in (loads if known is True else known)}
    scheduler = Scheduler(list(map(first_task, cases)), machine, lambda _: jobs, peaks=peaks)
    ended = GpuRun(scheduler, machine, loads, measured=measured)
    assert ended.attempts.keys() == loads.keys() and not scheduler.problems
    return ended


def function(name, count, gb, seconds=1.0):
    return {f"{name}[{n}]": Load(gb, seconds) for n in range(count)}


def kernel_library(seed):
    """Most cases are small, and some functions have a few large ones."""
    chance, loads = random.Random(seed), {}
    for name in range(40):
        sizes = [0.1, 0.5, 2, 8, 16, 30] if chance.random() < 0.3 else [0.01, 0.1, 0.5, 1.5]
        for n in range(18):
            loads[f"test_{name}[{n}]"] = Load(gb := chance.choice(sizes), chance.uniform(0.05, 0.3) + gb / 40)
    return loads


def reasons(ended, key):
    return [attempt.reason for attempt in ended.attempts[key]]


def failed(ended):
    return {key for key, attempts in ended.attempts.items() if attempts[-1].result.outcome != "passed"}


@pytest.mark.parametrize("jobs", [1, 2, 5, 16])
@pytest.mark.parametrize("fixtures", [None, "model"])
def test_with_known_peaks_nothing_runs_out_of_memory(jobs, fixtures):
    assert run(kernel_library(jobs), jobs, fixtures=fixtures).out_of_memory.total() == 0


def test_as_many_run_at_once_as_fit():
    ended = run(function("test_large", 30, 20))
    assert max(ended.company.values()) == 2 and ended.now < 12


def test_each_gpu_has_its_own_memory():
    ended = run(function("test_large", 16, 50), 8, on="4xH100", gpus=1)
    assert ended.out_of_memory.total() == 0 and ended.now < 6


def test_an_unknown_case_counts_as_the_largest_of_its_function():
    loads = function("test_large", 8, 50) | {"test_large[tiny]": Load(0.1)} | function("test_new", 8, 0.1)
    ended = run(loads, known=["test_large[0]", "test_large[tiny]"])
    assert ended.out_of_memory.total() == 0
    assert max(ended.began[key] for key in loads if loads[key].gb < 1) < 3


def test_a_first_run_learns_from_the_cases_that_have_ended():
    ended = run(function("test_large", 40, 30), 4, known=())
    assert not failed(ended) and ended.out_of_memory.total() <= 4


def test_small_cases_run_beside_large_ones_which_are_not_left_to_the_end():
    small, large = function("test_small", 2000, 0.5, 0.1), function("test_large", 8, 50)
    ended = run(small | large)
    assert max(map(ended.began.get, large)) < 9 and ended.now < 16  # one kind after the other would take 21


def test_a_stream_of_middling_cases_does_not_starve_a_large_one():
    loads = function("test_before", 3, 4, 0.3) | {"test_huge": Load(66)} | function("test_after", 400, 4, 0.3)
    ended = run(loads, fixtures="model")  # which keeps them in this order
    assert ended.began["test_huge"] < ended.now / 2 and ended.out_of_memory.total() == 0


def test_a_peak_beyond_the_gpu_stops_nothing():
    ended = run({"test_huge": Load(200)} | function("test_small", 50, 1))
    assert failed(ended) == {"test_huge"} and reasons(ended, "test_huge") == ["first", "fewer", "fewer", "alone"]
    assert ended.attempts["test_huge"][-1].company == 0


def test_a_case_that_needs_the_memory_of_the_contexts_too_passes_alone():
    ended = run({"test_huge": Load(84)} | function("test_small", 200, 1), known=())
    assert not failed(ended) and reasons(ended, "test_huge")[-1] == "alone"


@pytest.mark.parametrize("measured", [True, False])
def test_after_running_out_of_memory_a_first_run_goes_on_with_fewer_and_not_with_one(measured):
    ended = run(kernel_library(1), known=(), measured=measured)
    again = [key for key in ended.attempts if ended.out_of_memory[key]]
    assert len(again) > 5 and not failed(ended)
    assert {reason for key in again for reason in reasons(ended, key)} == {"first", "fewer"}
    assert sum(ended.company[key] > 0 for key in again) > len(again) / 2


def test_waiting_for_memory_is_neither_a_timeout_nor_a_hang():
    ended = run(function("test_large", 8, 50, 40), timeout=45)  # GpuRun fails if a worker is killed
    assert not failed(ended) and ended.now > 320


@pytest.mark.parametrize("simulated, largest, peaks", [(False, 9, [9, 0]), (True, 9, [9]), (False, 0, [])])
def test_only_a_real_run_that_recorded_peaks_tells_that_a_case_needs_none(tmp_path, simulated, largest, peaks):
    cases = builders.case(0, peak_gb=largest), builders.case(1), builders.case(2, outcome="crashed")
    (path := tmp_path / "last.json").write_bytes(msgspec.json.encode(builders.report(*cases, simulated=simulated)))
    timings = timing_files.load(path)
    assert list(timings.peaks.values()) == peaks and bool(timings) != simulated
