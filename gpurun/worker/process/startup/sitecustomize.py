"""Runs at the start of a Python that a test has started: to tell whether its body begins there, and for --save-map."""

import importlib.util
import os
import sys
import threading
from typing import Any

_FOLDER = os.path.dirname(__file__)
_monitoring: Any = getattr(sys, "monitoring", None)


def _leave_out_of_the_path() -> None:
    rest = [one for one in os.environ.get("PYTHONPATH", "").split(os.pathsep) if one != _FOLDER]
    os.environ["PYTHONPATH"] = os.pathsep.join(rest)
    if not rest:
        del os.environ["PYTHONPATH"]


def _watch(name: str, log: str) -> None:
    def say(word: str) -> None:
        with open(log, "a") as file:
            print(word, file=file)

    def on_call(code: Any, *_: object) -> Any:
        if code.co_name == name and os.environ.pop("GPURUN_BODY", None):
            _leave_out_of_the_path()
            say("began")
            if not _monitoring:
                sys.setprofile(None)
        return _monitoring and _monitoring.DISABLE

    if _monitoring:
        _monitoring.use_tool_id(4, "gpurun")
        _monitoring.register_callback(4, _monitoring.events.PY_START, on_call)
        _monitoring.set_events(4, _monitoring.events.PY_START)
    else:
        for install in (sys.setprofile, threading.setprofile):
            install(lambda frame, event, _: on_call(frame.f_code))
    say("watching")


def _follow(given: str) -> None:
    if "GPURUN_BODY" not in os.environ:
        _leave_out_of_the_path()
    worker = os.path.dirname(os.path.dirname(_FOLDER))
    spec = importlib.util.spec_from_file_location("_gpurun", os.path.join(worker, "__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("_gpurun.reach.child_logs").start_in_a_new_python(given)


if __name__ == "sitecustomize":
    sys.path[:] = [one for one in sys.path if one != _FOLDER]
    _ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)  # the environment's own, which this one hides
    except ImportError:
        sys.modules[__name__] = _ours
    if "GPURUN_BODY" in os.environ and os.path.isdir(os.path.dirname(os.environ["GPURUN_BODY"].partition(" ")[2])):
        _watch(*os.environ["GPURUN_BODY"].split(" ", 1))
    if "GPURUN_REACH" in os.environ and sys.version_info >= (3, 10) and not sys.getprofile():
        _follow(os.environ.pop("GPURUN_REACH"))
