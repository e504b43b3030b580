"""How time and memory grow: `python benchmarks/scale.py cases|merge|page|guards|shards|waives|sample|changes`."""

import argparse
import contextlib
import ctypes
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measure import GPURUN, PYTEST, Command, run

TESTS = """
import pytest

@pytest.mark.parametrize("size", range({cases} // 100))
@pytest.mark.parametrize("cp_size", range(10))
@pytest.mark.parametrize("stripe_size", range(10))
def test_case(size, cp_size, stripe_size):
    if cp_size * stripe_size > 50:
        pytest.skip("too short to stripe")
"""
MATRIX = f"""
tests = "test_cases.py"
axes = {{ cp_size = {list(range(10))}, stripe_size = {list(range(10))} }}
skip = [{{ when = "cp_size * stripe_size > 50" }}]
"""
GUARDED = """
def test_statement_{n}():
    if os.getpid() + {n} > 0:
        pytest.skip("not here")
    assert {n} < 0

@pytest.mark.skipif(os.getpid() + {n} > 0, reason="nor here")
def test_mark_{n}():
    assert {n} < 0
"""
GUARD_COMMANDS = (
    "run matrix.toml",
    "where test_guards.py --as H100",
    "init test_guards.py -o first.toml",
    "audit test_guards.py",
)
CHILD_SUBREAPER = 36
# The supervisor, made to end with its own processor time and peak memory, which leave out the workers'.
MEASURED = [
    sys.executable,
    "-c",
    "import atexit, resource, gpurun.cli\n"
    "atexit.register(lambda: print(*resource.getrusage(resource.RUSAGE_SELF)[:3]))\n"
    "gpurun.cli.main()",
]


def write_suite(folder: Path, cases: int) -> None:
    (folder / "test_cases.py").write_text(TESTS.format(cases=cases))
    (folder / "matrix.toml").write_text(MATRIX)


def measure(title: str, arguments: list[str], folder: Path) -> float:
    done = run(Command([*MEASURED, *arguments]), folder)
    user, system, kilobytes = map(float, done.last_line.split())
    print(f"{title:<28}{done.seconds:7.1f} s, {user + system:5.1f} s its own {kilobytes / 1024:7.0f} MB", flush=True)
    return done.seconds


def cases(folder: Path) -> None:
    for count in (50_000, 500_000):
        write_suite(folder, count)
        collection = run(Command([*PYTEST, "--collect-only"]), folder).seconds
        plan = measure(f"plan, {count:,} cases", ["plan", "matrix.toml"], folder)
        print(f"  / pytest --collect-only: {plan / collection:.2f}")
        measure(f"run -j2, {count:,} cases", ["matrix.toml", "-j2", "--json", "report.json"], folder)


def large_report(folder: Path) -> Path:
    write_suite(folder, 100_000)
    run(Command([*GPURUN, "matrix.toml", "-j2", "--json", "report.json"]), folder)
    return folder / "report.json"


def merge(folder: Path) -> None:
    report = json.loads(large_report(folder).read_text())
    (folder / "fleet").mkdir()
    for number in range(8):
        report["runs"][0]["id"] = str(number)
        (folder / "fleet" / f"{number}.json").write_text(json.dumps(report))
    measure("merge, 8 × 100,000 cases", ["report", "--fleet", "fleet", "--json", "merged.json"], folder)


def guards(folder: Path) -> None:
    """In the processor time of all the command's processes, which other work on the host disturbs least."""
    ctypes.CDLL(None).prctl(CHILD_SUBREAPER, 1, 0, 0, 0)  # so that a worker which outlives its parent is counted
    (folder / "matrix.toml").write_text('tests = "test_guards.py"\nallow = [{}]')
    for command in GUARD_COMMANDS:
        seconds = []
        for count in (150, 1500):
            tests = "".join(GUARDED.format(n=n) for n in range(count // 2))
            (folder / "test_guards.py").write_text(f"import os, pytest\ndef test_it(): assert os\n{tests}")
            (folder / "first.toml").unlink(missing_ok=True)
            before = processor_seconds()
            run(Command([*GPURUN, *command.split()], exits=(0, 4)), folder)
            seconds.append(processor_seconds() - before)
        print(f"{command:<40}{seconds[0]:6.1f} s{seconds[1]:7.1f} s   1,500 / 150: {seconds[1] / seconds[0]:.1f}")


def processor_seconds() -> float:
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    return sum(os.times()[2:4])


def shards(folder: Path) -> None:
    """Ten cases to a shard, so that ten times the shards are ten times the input."""
    seconds = []
    for count in (100, 1000):
        write_suite(folder, 10 * count)
        run(Command([*GPURUN, "matrix.toml", "--shard", "1/1", "--json", "report.json"]), folder)
        whole, parts = json.loads((folder / "report.json").read_text()), folder / str(count)
        parts.mkdir()
        for number in range(count):
            its_run = whole["runs"][0] | {"id": str(number), "shard": {"number": number + 1, "of": count}}
            part = whole | {"runs": [its_run], "cases": whole["cases"][number::count], "guards": []}
            (parts / f"{number}.json").write_text(json.dumps(part))
        seconds.append(measure(f"merge, {count:,} shards", ["report", parts.name], folder))
    print(f"  1,000 / 100: {seconds[1] / seconds[0]:.1f}")


def waives(folder: Path) -> None:
    """Nine in ten of the lines match a case, and the rest are stale."""
    write_suite(folder, 100_000)
    ids = (f"test_cases.py::test_case[{n % 10 + n // 9000 * 10}-{n // 10 % 10}-{n // 10}]" for n in range(10_000))
    (folder / "waives.txt").write_text("".join(f"{id} SKIP (bug {n})\n" for n, id in enumerate(ids)))
    (folder / "waived.toml").write_text(f'waives = "waives.txt"{MATRIX}')
    for _ in range(3):
        measure("plan, 100,000 cases", ["plan", "matrix.toml"], folder)
        measure("  with 10,000 waives", ["plan", "waived.toml"], folder)


def sample(folder: Path) -> None:
    write_suite(folder, 100_000)
    for _ in range(3):
        measure("plan, 100,000 cases", ["plan", "matrix.toml"], folder)
        measure("  with --sample pairs", ["plan", "matrix.toml", "--sample", "pairs"], folder)


def changes(folder: Path) -> None:
    """2,000 tests of 50 cases, over a library of 5,000 functions. Each case enters some fifteen of them."""
    (folder / "matrix.toml").write_text('tests = "tests"')
    (folder / "tests").mkdir()
    for module in range(100):
        calls = (f"def f{n}(x): return f{n // 2}(x) + other.f{n // 8}(0 * x) if x else 1\n" for n in range(1, 50))
        head = f"import m{(module + 1) % 100} as other\ndef f0(x): return 1\n"
        (folder / f"m{module}.py").write_text(head + "".join(calls))
        test = "@pytest.mark.parametrize('n', range(50))\ndef test_{}(n): assert getattr(m, f'f{{n}}')(1)\n"
        tests = "".join(map(test.format, range(20)))
        (folder / f"tests/test_{module}.py").write_text(f"import pytest, m{module} as m\n{tests}")
    measure("run, with --save-map", ["matrix.toml", "-j2", "--save-map", "main.map"], folder)
    print(f"  the map has {(folder / 'main.map').stat().st_size / 1e6:.1f} MB")
    (folder / "m0.py").write_text((folder / "m0.py").read_text().replace("f0(x): return 1", "f0(x): return 2"))
    for _ in range(3):
        measure("plan, 100,000 cases", ["plan", "matrix.toml"], folder)
        measure("  with --changed-since", ["plan", "matrix.toml", "--changed-since", "main.map"], folder)


def page(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    run(Command([*GPURUN, "report", str(large_report(folder)), "--html", "page.html"]), folder)
    with sync_playwright() as playwright:
        options = ["--disable-background-networking"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page()
        start = time.perf_counter()
        tab.goto(f"{(folder / 'page.html').as_uri()}#view=cases")
        tab.get_by_text("100,000 of 100,000 cases").wait_for()
        opened = time.perf_counter()
        tab.fill("#search", "short cp_size=9")
        tab.get_by_text("4,000 of 100,000 cases").wait_for()
        size = (folder / "page.html").stat().st_size / 1e6
        searched = time.perf_counter() - opened
        print(f"{size:.1f} MB opens in {opened - start:.2f} s; a search takes {searched:.2f} s")


if __name__ == "__main__":
    work = {function.__name__: function for function in (cases, merge, page, guards, shards, waives, sample, changes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=work)
    with tempfile.TemporaryDirectory() as scratch:
        work[parser.parse_args().work](Path(scratch))
