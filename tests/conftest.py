import importlib.metadata
import os
import subprocess
import tempfile
from pathlib import Path

import hypothesis
import pytest

pytest.register_assert_rewrite("support")
from support import warm  # noqa: E402
from support.needs import ROOT, left_out, need, need_programs  # noqa: E402
from support.project import DEVICE, Project, base_environment  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


def compiled(folder, source, library, *options):
    need_programs("cc")
    source = Path(__file__).parent / "support" / source
    command = ["cc", "-shared", "-fPIC", *options, f"-Wl,-soname,{library}", "-o", folder / library, source]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("nvml"), "fake_nvml.c", "libnvidia-ml.so.1")


@pytest.fixture(scope="session")
def listing_driver(tmp_path_factory):
    """The folder of a stand-in for the CUDA driver that lists the same GPUs."""
    return compiled(tmp_path_factory.mktemp("driver"), "fake_devices.c", "libcuda.so.1")


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    """The variables of a machine with four MI300X, over a stand-in for ROCm's runtime."""
    headers = importlib.metadata.distribution("triton").locate_file("triton/backends/amd/include")
    (folder := tmp_path_factory.mktemp("rocm") / "lib").mkdir()
    compiled(folder, "fake_hsa.c", "libhsa-runtime64.so.1", f"-I{headers}")
    return {"ROCM_PATH": str(folder.parent), "FAKE_AMD": ";".join(["AMD Instinct MI300X,gfx942,196592,196000"] * 4)}


@pytest.fixture(scope="session")
def server(nvml):
    with tempfile.TemporaryDirectory() as folder, warm.servers(folder, base_environment(nvml)) as address:
        yield address


@pytest.fixture
def project(request, tmp_path, nvml):
    """The tests in `system`, and those that are marked so, start each command and each worker afresh."""
    is_cold = request.path.parent.name == "system" or request.node.get_closest_marker("new_processes")
    project = Project(tmp_path, nvml, None if is_cold else request.getfixturevalue("server"))
    project.matrix()
    project.write("device.py", DEVICE)
    yield project
    for process in project.processes:
        process.kill()
        process.stdout.close()
        process.wait()


@pytest.fixture
def driver(project):
    """Gives the project a module `driver`, whose `cuda` is a stand-in for the CUDA driver."""
    compiled(project.root, "fake_cuda.c", "libcuda.so.1")
    project.write("driver.py", "import ctypes\ncuda = ctypes.CDLL('./libcuda.so.1')")


@pytest.fixture
def cupti(project, driver):
    """Gives the project a module `gpu`, whose functions launch kernels by name past a stand-in CUPTI."""
    headers = importlib.metadata.distribution("triton").locate_file("triton/backends/nvidia/include")
    compiled(project.root, "fake_cupti.c", "libcupti.so.13", f"-I{headers}")
    project.write("gpu.py", "import ctypes, driver\ndriver.cuda.cuInit(0)\ncupti = ctypes.CDLL('./libcupti.so.13')")


@pytest.fixture(scope="session")
def loopback():
    """The prefix that runs a command where there is only loopback, for programs that listen everywhere."""
    need(os.geteuid() == 0, ROOT)
    unshare, nsenter, ip = need_programs("unshare", "nsenter", "ip")
    # With only 127.0.0.1, getaddrinfo takes the host to have no IPv4 at all.
    script = f"hostname localhost && {ip} link set lo up && {ip} address add 127.0.0.2/8 dev lo && echo up && cat"
    command = [unshare, "--net", "--uts", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        need(holder.stdout.readline(), ROOT)
        yield [nsenter, f"--target={holder.pid}", "--net", "--uts"]


def pytest_itemcollected(item):
    if item.path.parent.name == "system":
        item.add_marker("second_tier")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    if lines := left_out(terminalreporter.stats.get("skipped", [])):
        terminalreporter.section("left out", yellow=True)
        for line in [*lines, "On Debian and as root, .ci/run installs every part and leaves nothing out."]:
            terminalreporter.line(line)
