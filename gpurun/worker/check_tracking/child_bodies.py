"""Whether a test's body began in a new Python that its wrapper started."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..patches import patching
from ..process import children

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


class ChildBodies:
    def __init__(self, log: str) -> None:
        self._log = Path(log)
        self._name = ""
        self._is_waiting: Callable[[], bool] = lambda: False
        self._watched = 0
        children.before_each_program(self._add_to_environment)
        patching.wrap("multiprocessing.popen_spawn_posix:Popen._launch", self._spawn)

    @contextlib.contextmanager
    def watching(self, name: str, is_waiting: Callable[[], bool]) -> Iterator[None]:
        """Children are watched only as long as the body `is_waiting` to begin, so its own are left alone."""
        self._name, self._is_waiting, self._watched = name, is_waiting, 0
        try:
            yield
        finally:
            self._is_waiting = lambda: False

    def never_began(self, started: int) -> bool:
        """Whether all of the children that were started have been watched, and none has begun the body."""
        if not self._watched or not self._log.exists():
            return False
        words = self._log.read_text().split()
        return "began" not in words and min(self._watched, len(words)) >= started

    def _additions(self, environment: Mapping[str, str]) -> dict[str, str]:
        if not self._watched:
            self._log.unlink(missing_ok=True)
        self._watched += 1
        path = os.pathsep.join(filter(None, [_STARTUP, environment.get("PYTHONPATH")]))
        return {"PYTHONPATH": path, "GPURUN_BODY": f"{self._name} {self._log}"}

    def _add_to_environment(self, command: Any, options: dict[str, Any]) -> None:
        if self._is_waiting() and children.may_run_the_project(command):
            environment = os.environ if options.get("env") is None else options["env"]
            options["env"] = {**environment, **self._additions(environment)}

    def _spawn(self, real: Callable[..., None], /, *args: Any) -> None:
        added = self._additions(os.environ) if self._is_waiting() else {}
        before = {name: os.environ.get(name) for name in added}
        os.environ.update(added)
        try:
            real(*args)
        finally:
            for name, value in before.items():
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})
