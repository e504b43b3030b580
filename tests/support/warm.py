"""Starts gpurun and its workers as forks of two servers that have done the imports, which saves a second each time.

One server has imported gpurun, and the other only pytest and the worker. A fork gets the arguments, environment, folder
and streams that a new process would have got. It ends as one does, except that its modules are not taken apart.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import importlib.util
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import types

# Python and the dynamic loader read these only as a process starts, so a command that changes one is not forked.
_READ_AT_START = ("LD_", "PYTHON", "LC_", "LANG")


def fits(env, servers_env):
    return all(
        env.get(name) == servers_env.get(name) for name in {*env, *servers_env} if name.startswith(_READ_AT_START)
    )


class Forked:
    """What the tests and gpurun use of a Popen."""

    def __init__(self, address, arguments, *, cwd, env, stdout):
        self.args, self.returncode, self.stdout = arguments, None, None
        if stdout is subprocess.PIPE:
            reading, writing = os.pipe()
            self.stdout = open(reading)  # noqa: SIM115
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            request = json.dumps([arguments, os.fspath(cwd), dict(env)]).encode() + b"\n"
            socket.send_fds(connection, [b"!"], [writing if self.stdout else stdout.fileno()])
            connection.sendall(request)
            answers = connection.makefile()
        if self.stdout:
            os.close(writing)
        self.pid = int(answers.readline())
        self._waiter = threading.Thread(target=self._await_end, args=[answers], daemon=True)
        self._waiter.start()

    def _await_end(self, answers):
        with answers:
            self.returncode = int(answers.readline() or -signal.SIGKILL)

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._waiter.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        output = []
        reader = threading.Thread(target=lambda: output.append(self.stdout.read()), daemon=True)
        reader.start()
        self.wait(timeout)
        reader.join(timeout)
        return output[0], None

    def send_signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            if self.returncode is None:
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


@contextlib.contextmanager
def servers(folder, env):
    """Gives the address of the one that starts gpurun."""
    started = [
        subprocess.Popen(
            [sys.executable, __file__, kind, folder], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        for kind in ("worker", "gpurun")
    ]
    with started[0], started[1]:
        assert all(server.stdout.readline() for server in started)
        yield f"{folder}/gpurun"


def _serve(address):
    """Returns only in a fork that is ready to run, with its arguments. The server ends when its input is closed."""
    import select

    gc.freeze()  # or each fork would copy all these pages, in looking for garbage
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        print("ready", flush=True)
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            with server.accept()[0] as connection:
                if not os.fork():
                    return _fork_and_wait(connection)
    sys.exit()


def _fork_and_wait(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, [output], *_ = socket.recv_fds(connection, 1, 1)
    with connection.makefile() as request:
        arguments, cwd, env = json.loads(request.readline())
    if pid := os.fork():
        os.close(output)
        with contextlib.suppress(OSError):
            connection.sendall(b"%d\n" % pid)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    for number, stream in enumerate([empty := os.open(os.devnull, os.O_RDONLY), output, output]):
        os.dup2(stream, number)
    os.close(empty), os.close(output), os.chdir(cwd)
    sys.stdout, sys.stderr = open(1, "w", closefd=False), open(2, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    return arguments


def _import_all(package, but=()):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not any(word in module.name for word in ("__main__", ".boot", *but)):
            importlib.import_module(module.name)


def _be_gpurun(folder):
    import gpurun.cli
    from gpurun.process import transport

    def start(command, **options):
        is_a_worker = len(command) == 3 and os.path.dirname(command[0]) == os.path.dirname(sys.executable)
        if not is_a_worker or not fits(options["env"], own_env):
            return subprocess.Popen(command, **options)
        return Forked(f"{folder}/worker", command[1:], **{name: options[name] for name in ("cwd", "env", "stdout")})

    own_env = dict(os.environ)
    _import_all(gpurun, but=[".worker.", ".slurm"])
    transport.subprocess = types.SimpleNamespace(**vars(subprocess) | {"Popen": start})
    sys.argv = _serve(f"{folder}/gpurun")
    os.setsid()
    gpurun.cli.main()


def _be_a_worker(folder):
    where = os.path.join(importlib.util.find_spec("gpurun").submodule_search_locations[0], "worker/__init__.py")
    worker = sys.modules["_gpurun"] = importlib.util.module_from_spec(
        importlib.util.spec_from_file_location("_gpurun", where)
    )
    _import_all(worker, but=["_gpurun.dry_run."])  # which would import torch
    for plugin in importlib.import_module("_pytest.config").default_plugins:
        importlib.import_module(f"_pytest.{plugin}")
    sys.argv = _serve(f"{folder}/worker")
    sys.path[0] = sys.modules["_gpurun.files.paths"].ROOT = os.getcwd()
    sys.modules["_gpurun.main"].main(sys.argv[1])


def _end_quickly(status):
    """Freeing the server's objects would copy all its pages, which takes a quarter of a short command's time."""
    threading._shutdown()  # noqa: SLF001
    atexit._run_exitfuncs()  # noqa: SLF001
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    ctypes.CDLL(None).exit(status)


if __name__ == "__main__":
    try:
        {"gpurun": _be_gpurun, "worker": _be_a_worker}[sys.argv[1]](sys.argv[2])
    except SystemExit as end:
        _end_quickly(int(end.code or 0))
    _end_quickly(0)
