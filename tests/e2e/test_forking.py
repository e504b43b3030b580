"""When workers are forked, and that a fork behaves as a fresh process would."""

import gzip
import json
import subprocess

import pytest

from support.needs import need_programs
from support.suites import MEET


def test_collection_is_paid_for_once_and_no_case_waits_behind_another(project):
    project.write("test_it.py", MEET)
    result = project.run("matrix.toml -j2 --timeout 20").expect(0, ran=2)
    assert len(project.lines("imports")) == 1
    assert [case["output"].splitlines()[1:] for case in result.cases()] == [["I am 0"], ["I am 1"]]


@pytest.mark.parametrize(
    "conftest, reason",
    [
        ("from driver import cuda\ncuda.cuInit(0)", "CUDA was initialised"),
        (
            "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=True).start()",
            "thread",
        ),
        ("import _thread, time\n_thread.start_new_thread(time.sleep, (99,))", "native thread"),
        ("data = open('matrix.toml')", "left open"),
        ("import ctypes\nctypes.CDLL(None).pipe((ctypes.c_int * 2)())", "left open"),
        ("import ctypes, os\nctypes.CDLL('libnvidia-ml.so.1')\nos.pipe()", "left open"),
        ("import socket\npair = socket.socketpair()", "connection"),
        ("import tempfile\nscratch = tempfile.TemporaryDirectory()", "temporary"),
        ("import tempfile\ntempfile.NamedTemporaryFile(dir='.', delete=False).close()", "temporary"),
        ("def pytest_sessionfinish(): pass", "pytest_sessionfinish"),
        ("import mmap\nbuffer = mmap.mmap(-1, 8)", "memory that processes share"),
        ("import multiprocessing\nlock = multiprocessing.get_context('fork').Lock()", "memory that processes share"),
        ("import atexit\natexit.register(print)", "exit handler"),
        ("def pytest_sessionstart(session): session.config._tmp_path_factory.getbasetemp()", "base temporary folder"),
    ],
)
def test_a_suite_that_is_unsafe_to_fork_gets_fresh_workers(project, driver, conftest, reason):
    project.write("conftest.py", conftest)
    project.write("test_it.py", MEET)
    assert reason in project.run("matrix.toml -j2 --timeout 20").expect(0, ran=2).output
    assert sorted(project.lines("imports")) == sorted(project.lines("here0") + project.lines("here1"))


def test_the_thread_and_the_pipes_of_nvml_do_not_cost_the_fork(project):
    project.write(
        "conftest.py",
        """
        import ctypes
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        ctypes.CDLL("libnvidia-ml.so.1")
        libc.pipe((ctypes.c_int * 2)())
        libc.pipe((ctypes.c_int * 2)())
        libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)
        libc.pthread_setname_np(thread, b"cuda00001400006")
        """,
    )
    project.write("test_it.py", MEET)
    project.run("matrix.toml -j2 --timeout 20").expect(0, ran=2)
    assert len(project.lines("imports")) == 1


def test_a_fork_keeps_the_seed_runs_exit_handlers_and_may_start_its_own_session(project):
    project.write(
        "library.py", "import atexit\nDONE = []\natexit.register(lambda: open('saved', 'a').write(''.join(DONE)))"
    )
    project.write(
        "test_it.py",
        MEET
        + """        assert random.getstate() == random.Random(7).getstate()
        library.DONE.append(str(n))
        os.setsid() if n else os.setpgrp()

    import random, library
    random.seed(7)
    """,
    )
    project.run("matrix.toml -j2 --timeout 20").expect(0, ran=2)
    assert len(project.lines("imports")) == 1 and sorted(project.read("saved")) == ["0", "1"]


@pytest.mark.parametrize("at_import", [True, False])
def test_torch_answers_as_it_would_have_without_the_fork(project, driver, at_import):
    project.write("torch/__init__.py", "from torch import cuda")
    project.write(
        "torch/cuda.py",
        """
        import functools, os, types
        from driver import cuda
        def _is_compiled(): return True
        @functools.cache
        def visible(): return cuda.cuInit(0) or os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        def is_available(): return bool(visible())
        def get_device_properties(n): return types.SimpleNamespace(major=9, name=visible()[n])
        is_bf16_supported = current_device = get_device_name = get_device_capability = is_available
    """,
    )
    project.write(
        "test_it.py",
        f"""
        import os, pytest, torch
        assert torch.cuda.is_available()
        if {at_import}:
            os.environ["CUDA_VISIBLE_DEVICES"] = "7,8"
            pytest.raises(IndexError, torch.cuda.get_device_properties, 1)
        def test_it():
            os.environ["CUDA_VISIBLE_DEVICES"] = "7,8"
            assert torch.cuda.get_device_properties(0).name == "0"
    """,
    )
    project.run("matrix.toml -j2", env={"CUDA_VISIBLE_DEVICES": "0"}).expect(0, ran=1)


def test_asking_torch_for_the_gpu_at_import_does_not_prevent_forking(project, driver):
    project.write("torch/__init__.py", "from torch import cuda")
    project.write(
        "torch/cuda.py",
        """
        import types
        from driver import cuda
        def answering(value): return lambda *args: cuda.cuInit(0) or value
        def _is_compiled(): return True
        is_available = is_bf16_supported = answering(True)
        current_device, get_device_name, get_device_capability = answering(0), answering("card"), answering((9, 0))
        get_device_properties = answering(types.SimpleNamespace(major=9, warp_size=32))
    """,
    )
    project.write(
        "test_it.py",
        MEET
        + """
    import torch
    assert torch.cuda.is_available() and torch.cuda.get_device_capability(0) == (9, 0)
    PROPERTIES = torch.cuda.get_device_properties(0)
    assert PROPERTIES.major == 9
    def test_later(): assert PROPERTIES.warp_size == 32 and not hasattr(torch.cuda.is_available, "__wrapped__")
    """,
    )
    project.run("matrix.toml -j2 --timeout 20").expect(0, ran=3)
    assert len(project.lines("imports")) == 1


def test_preloaded_modules_are_imported_once_when_each_worker_collects(project):
    project.write("heavy.py", "open('heavy', 'a').write('once\\n')")
    project.write("test_it.py", MEET + "\n    import heavy")
    project.matrix("preload = 'heavy'\nfork = false\njobs = 2\ntimeout = 20")
    project.run().expect(0, ran=2)
    assert (len(project.lines("heavy")), len(project.lines("imports"))) == (1, 2)
    project.matrix("preload = 'haevy'")
    project.run().refused("haevy")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_worker_ends_as_any_process_does(project, jobs):
    project.write("counted.c", "int used(void) { return 1; }")
    build = [*need_programs("cc"), "--coverage", "-shared", "-fPIC", "-o", "libcounted.so", "counted.c"]
    subprocess.run(build, cwd=project.root, check=True)
    project.write("library.py", "import ctypes\nlibc, LEFT_OPEN = ctypes.CDLL(None), []")
    project.write(
        "test_it.py",
        """
        import ctypes, gzip, library
        def test_counted(): assert ctypes.CDLL("./libcounted.so").used()
        def test_writes():
            library.LEFT_OPEN += [gzip.open("log.gz", "wt"), open("log.txt", "w")]
            assert all(file.write("all of it") for file in library.LEFT_OPEN)
        def test_crashes_later(): assert library.libc.__cxa_atexit(library.libc.abort, None, None) == 0
        """,
    )
    project.run(f"matrix.toml -j{jobs} -k 'not later'").expect(0, ran=2, unselected=1)
    assert gzip.decompress((project.root / "log.gz").read_bytes()).decode() == project.read("log.txt") == "all of it"
    assert list(project.root.glob("*.gcda"))
    [finding] = project.run(f"matrix.toml -j{jobs}").expect(4, ran=3).findings("session_failed")
    assert "SIGABRT" in finding["message"]


@pytest.mark.parametrize("seed", [7, None])
def test_forks_share_a_generator_only_if_the_suite_seeded_it(project, seed):
    seeding = "numpy.random.seed(7), torch.manual_seed(7)" if seed else ""
    project.write(
        "test_it.py",
        MEET
        + f"""        log(f"drawn{{n}}", [numpy.random.rand(), OWN.random(), PLAIN.random(), torch.rand(1).item()])
    import numpy.random, random, torch
    {seeding}
    OWN, PLAIN = numpy.random.default_rng({seed}), random.Random({seed})
    DATA = numpy.random.rand(3), OWN.random(), torch.rand(3)
    """,
    )
    project.run("matrix.toml -j2 --timeout 20").expect(0, ran=2)
    drawn = [json.loads(project.read(f"drawn{n}")) for n in range(2)]
    assert len(project.lines("imports")) == 1 and [a == b for a, b in zip(*drawn, strict=True)] == [bool(seed)] * 4
