"""The result of a case whose process died or hung, from what the process left behind."""

import os
import re
import signal

from gpurun import worker
from gpurun.process.worker_process import Ended, Overdue, WorkerProcess
from gpurun.worker.messages import protocol
from gpurun.worker.messages.evidence import HARMS, Inconclusive
from gpurun.worker.messages.results import Result, bounded
from gpurun.worker.messages.tagged import ByType

_STACKS = re.compile(r"^.*Fatal Python error|^(?:Current thread|Thread) 0x|^Stack \(", re.MULTILINE)
_MACHINERY = re.compile(rf'File "(.*/(_pytest|pluggy)/|<frozen|{re.escape(worker.__path__[0])})')
_MOST_LAST_WORDS = 4000  # a launcher says what is wrong first, and then advises at length
_FAULT_ON_ROCM = re.compile(r"Memory access fault|HW Exception|HSA_STATUS_ERROR\w*")
_FRAME = re.compile(r'File "(.+)", line (\d+)')


def examine(process: WorkerProcess, rank: int, event: Ended | Overdue, timeout: float) -> Result:
    if harm := next(filter(None, (process.read(protocol.HARM, one) for one in range(process.size))), None):
        return Result("not_run", evidence=ByType.of(Inconclusive(f"{HARMS} {harm}")))
    if isinstance(event, Overdue):
        result = Result("timeout", message=f"It did not finish within {timeout:g} s.")
    else:
        result = Result("crashed", message=f"Its process {describe_status(event.status)}.")
    log = process.read("log", rank)
    start = _STACKS.search(log)
    before, stacks = (log[: start.start()], log[start.start() :]) if start else (log, "")
    lines = [line for line in stacks.partition("\nExtension modules:")[0].splitlines() if not _MACHINERY.search(line)]
    result.detail = "\n".join(lines).strip() or None
    # The thread that crashed or was signalled comes last, and its innermost frame first.
    frames = _FRAME.findall((result.detail or "").rpartition("Current thread")[2])
    own = [
        (path, line) for path, line in frames if path.startswith(process.job.tests.root) and "site-packages" not in path
    ]
    if own:
        result.file, result.line = os.path.relpath(own[0][0], process.job.tests.root), int(own[0][1])
    streams = {"stdout": process.read("stdout", rank), "stderr": process.read("stderr", rank), "pytest": before}
    streams["compute-sanitizer"] = process.read("sanitizer", rank)
    output = "\n".join(f"--- {name} ---\n{text.strip()}" for name, text in streams.items() if text.strip())
    result.output = bounded(output) or None
    if result.outcome == "crashed" and (fault := _FAULT_ON_ROCM.search(output)):
        result.message = f"The GPU had a fault, for which ROCm ended the process: {fault[0]}."
    return result


def outside_any_case(process: WorkerProcess, event: Ended | Overdue) -> Result:
    result = examine(process, 0, event, 0)
    how = "hung" if isinstance(event, Overdue) else describe_status(event.status)
    when = "After pytest had finished" if process.has_ended_its_session else "Outside any case"
    result.message = f"{when}, a worker {how}."
    return result


def describe_status(status: int | None) -> str:
    if status is None:
        return "ended"
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"was killed by {name}" + (", as when the host is out of memory" if name == "SIGKILL" else "")


def last_words(process: WorkerProcess) -> str:
    """What a worker that never got going printed."""
    logs = [process.read("log"), *(process.read("log", rank) for rank in sorted(process.ranks)[:1])]
    logs.append(process.read("sanitizer", 0))
    return bounded("\n".join(logs).strip(), _MOST_LAST_WORDS)
