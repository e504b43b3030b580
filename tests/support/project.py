"""Drives the installed `gpurun` command from outside, on GPUs faked below the real pynvml."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass, field
from pathlib import Path

from support import warm

REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES = REPOSITORY / "tests/samples"
GPURUN = str(Path(sys.executable).with_name("gpurun"))
CARDS = {
    "t4": "Tesla T4,7,5,15360",
    "a100": "NVIDIA A100-SXM4-80GB,8,0,81920",
    "h100": "NVIDIA H100 80GB HBM3,9,0,81559",
    "a100-40": "NVIDIA A100-SXM4-40GB,8,0,40960",
    "h200": "NVIDIA H200,9,0,143771",
    "b200": "NVIDIA B200,10,0,183359",
    "thor": "NVIDIA Thor,11,0,0",
    "rtx5090": "NVIDIA GeForce RTX 5090,12,0,32607",
    "spark": "NVIDIA GB10,12,1,0",
    "future": "NVIDIA X900,15,0,400000",
}
VERDICTS = [
    "ran",
    "skipped_correctly",
    "skipped_wrongly",
    "ran_wrongly",
    "wrong_path",
    "missing",
    "elsewhere",
    "undetermined",
    "not_run",
]
INHERITED = (
    "CUDA_",
    "HIP_",
    "ROCR_",
    "PYTEST_",
    "GITHUB_",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONHASHSEED",
    "PYTHONPATH",
    "GPURUN_",
    "SLURM_",
    "FORCE_COLOR",
)

NO_DRIVER = {"FAKE_INIT_RC": "9"}


NEEDED = ("PATH", "HOME", "LANG", "LC_", "PYTHON", "TMPDIR", "USER", "LOGNAME")


def base_environment(nvml, kept=NEEDED):
    own = {
        name: value for name, value in os.environ.items() if name.startswith(kept) and not name.startswith(INHERITED)
    }
    return own | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0", "LD_LIBRARY_PATH": str(nvml)}


# What a test suite uses to ask for its GPU.
DEVICE = """
    import pynvml

    def capability():
        pynvml.nvmlInit()
        return tuple(pynvml.nvmlDeviceGetCudaComputeCapability(pynvml.nvmlDeviceGetHandleByIndex(0)))
"""


@dataclass
class Result:
    exit: int
    output: str
    report: dict | None

    def expect(self, exit, **counts):
        """The exit code, and every verdict's count: one that is not named must be zero."""
        assert "Traceback (most recent call last)" not in self.output or exit == 1, self.output
        assert self.exit == exit, self.output
        names = {*VERDICTS, *counts}
        assert {n: self.report["summary"][n] for n in names} == {n: counts.get(n, 0) for n in names}
        assert (
            len({(c["id"], c["machine"]) for c in self.cases()})
            == len(self.cases())
            == sum(counts.get(v, 0) for v in (*VERDICTS, "skipped"))
        )
        return self

    def refused(self, *words, exit=2):
        assert self.exit == exit and "Traceback" not in self.output, self.output
        assert all(word in self.output for word in words), self.output

    def cases(self, **fields):
        return [c for c in self.report["cases"] if all(c[k] == v for k, v in fields.items())]

    def case(self, name):
        [found] = [c for c in self.cases() if c["nodeid"].endswith(name)]
        return found

    def outcomes(self):
        return {c["nodeid"].rpartition("::")[2]: c["outcome"] for c in self.cases()}

    def findings(self, kind):
        return [f for f in self.report["findings"] if f["kind"] == kind]

    def lines(self, kind):
        return sorted(finding["line"] for finding in self.findings(kind))


@dataclass
class Project:
    root: Path
    nvml: Path
    server: str | None = None  # that has imported gpurun. Without it, each command is a new process
    prefix: list = field(default_factory=list)  # runs the command
    program: str = GPURUN
    plugins: list = field(default_factory=list)  # the only ones that pytest loads, since each costs time
    processes: list = field(default_factory=list)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def lines(self, name):
        return self.read(name).splitlines() if (self.root / name).exists() else []

    def matrix(self, text=""):
        self.write("matrix.toml", 'tests = ["test_it.py"]\n' + textwrap.dedent(text))

    def line_of(self, name, text):
        [number] = [n for n, line in enumerate(self.lines(name), 1) if text in line]
        return number

    def marked(self, name="test_it.py"):
        """The numbers of the lines that end in `# here`."""
        return [n for n, line in enumerate(self.lines(name), 1) if line.endswith("# here")]

    def start(self, args, gpus="h100", env=None, report="report.json"):
        environment = base_environment(self.nvml, NEEDED if self.server else "") | {
            "PYTEST_PLUGINS": ",".join(self.plugins)
        }
        environment |= {"FAKE_GPUS": ";".join(CARDS[card] for card in gpus.split())} if gpus else NO_DRIVER
        environment |= env or {}
        command = [*self.prefix, self.program, *shlex.split(args)]
        if report:
            (self.root / report).unlink(missing_ok=True)
            at = command.index("--", len(self.prefix)) if "--" in command else len(command)
            command[at:at] = ["--json", report]
        options = {"cwd": self.root, "env": environment, "stdout": subprocess.PIPE}
        if self.server and command[0] == GPURUN and warm.fits(environment, base_environment(self.nvml)):
            process = warm.Forked(self.server, command, **options)
        else:
            streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
            process = subprocess.Popen(command, **options, **streams, text=True, start_new_session=True)
        self.processes.append(process)
        return process

    def finish(self, process, report="report.json", timeout=180):
        try:
            output, _ = process.communicate(timeout=timeout)
        finally:
            process.kill()
        written = report and (self.root / report).exists()
        return Result(process.returncode, output, json.loads(self.read(report)) if written else None)

    def run(self, args="matrix.toml", report="report.json", **options):
        return self.finish(self.start(args, report=report, **options), report)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "Z"
    except OSError:
        return True
