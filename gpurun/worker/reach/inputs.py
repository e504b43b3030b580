"""Notes what is reached without being entered: kernels, modules by name, files, variables, libraries and programs."""

import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

from ..files import paths
from ..process import children, reads
from . import entries, trail

_COMPILER = re.compile(r"nvcc|hipcc|ninja|c?make|(.*-)?(g?cc|[gc]\+\+|clang.*)")
# These look at a function's code and compile nothing. Triton's launches are seen as such.
_ONLY_DESCRIBING = ("_signature_is_functionlike", "_signature_from_function", "_has_code_flag")
_NO_COMPILERS = re.compile(r"/(triton|hypothesis|pytest_\w+|parameterized|absl|typing_extensions)[/.]")
_FOR_OTHERS = ("/inspect.py", "/dis.py", "/torch/package/package_importer.py")  # which patches `inspect`


def watch() -> None:
    paths_of_pathlib = ("/pathlib.py", "/pathlib/__init__.py", "/pathlib/_abc.py", "/pathlib/_local.py")
    asking = ("/genericpath.py", "<frozen genericpath>", *paths_of_pathlib), _on_probe
    others: entries.Others = dict.fromkeys(
        ("exists", "isfile", "isdir", "is_file", "is_dir", "getsize", "getmtime"), asking
    )
    others["import_module"] = ("/importlib/__init__.py",), _on_import
    others["run"] = ("/triton/runtime/jit.py",), _on_launch
    others["__call__"] = ("/triton/runtime/interpreter.py",), _on_launch
    others["_compile"] = ("/torch/_dynamo/convert_frame.py",), _on_dynamo
    entries.watch(trail.is_followed, trail.on_entry, others)
    reads.follow(_on_file, _on_variable)
    children.before_each_program(_on_program)
    sys.addaudithook(_on_event)


def _on_file(path: str, frame: FrameType) -> None:
    if _may_be_data(path) and not _is_a_package_loading(frame):
        trail.note("file", path, frame)


def _on_probe(frame: FrameType) -> None:
    with contextlib.suppress(Exception):
        path = os.path.abspath(os.fsdecode(frame.f_locals[frame.f_code.co_varnames[0]]))
        if _may_be_data(path) and reads.is_for_the_suite(frame) and not _is_a_package_loading(frame):
            trail.note("probe", path, frame)


def _may_be_data(path: str) -> bool:
    return trail.is_followed.__wrapped__(path)  # of which there are too many to remember


def _is_a_package_loading(frame: FrameType | None) -> bool:
    while frame and not trail.is_followed(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>" and not paths.is_machinery(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False


def _on_variable(name: str, frame: FrameType) -> None:
    """A package may keep what it has read, out of sight."""
    if trail.is_followed(frame.f_code.co_filename):
        trail.note("variable", name, frame)
    else:
        trail.note_for_all("variable", name)


def _on_import(frame: FrameType) -> None:
    with contextlib.suppress(Exception):
        if trail.is_followed(paths.caller(frame).f_code.co_filename) or reads.is_for_the_suite(frame.f_back):
            trail.note("module", importlib.util.resolve_name(frame.f_locals["name"], frame.f_locals["package"]), frame)


def _on_launch(frame: FrameType) -> None:
    """The kernel, and any other function of Triton's that it is handed."""
    given = frame.f_locals
    handed = [given.get("self"), *given.get("args", ()), *given.get("kwargs", {}).values()]
    for value in handed:
        if type(value) is tuple:
            handed += value
        elif "triton" in str(type(value).__module__):
            inner = vars(value).get("fn") or vars(value).get("value") if hasattr(value, "__dict__") else None
            if type(inner) is not FunctionType:
                handed.append(inner)
            elif trail.is_followed((code := inner.__code__).co_filename):
                trail.note("function", code.co_filename, frame, code.co_firstlineno)


def _on_dynamo(frame: FrameType) -> None:
    if code := frame.f_locals.get("code"):
        trail.note_compiled(code, frame)


def _on_program(command: Any, options: dict[str, Any]) -> None:
    if children.is_started_by_a_compiler():
        return
    frame = paths.caller(sys._getframe())
    if _COMPILER.fullmatch(children.program_of(command)):
        trail.note("native", "", frame)
    if not children.program_of(command).startswith(children.PYTHONS):
        for word in re.findall(r"[^\s'\"=<>;|&]+", children.line_of(command)):
            path = os.path.abspath(os.path.join(os.fsdecode(options.get("cwd") or ""), word))
            if os.path.isfile(path) and _may_be_data(path):
                trail.note("file", path, frame)


def _on_event(event: str, arguments: tuple[Any, ...], is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    if is_exiting():  # Python is emptying the modules, this one too
        return
    if event == "object.__getattr__":
        if arguments[1] == "__code__" and type(arguments[0]) is FunctionType:
            _on_examining(arguments[0], sys._getframe(1))
    elif event == "sys.setprofile":
        entries.note_new_profiler(sys._getframe().f_back or sys._getframe())
    elif event in ("ctypes.dlopen", "import") and (library := arguments[event == "import"]):
        frame = paths.caller(sys._getframe(1))
        if "/" in (path := os.fsdecode(library)) and _may_be_data(path) and not children.is_started_by_a_compiler():
            trail.note("library", os.path.abspath(path), frame)


def _on_examining(function: FunctionType, frame: FrameType) -> None:
    """Whatever compiles a function, as TorchScript, numba and JAX do, first asks for its code."""
    while (asker := (code := frame.f_code).co_filename).endswith(_FOR_OTHERS) and frame.f_back:
        if code.co_name in _ONLY_DESCRIBING:
            return
        frame = frame.f_back
    if trail.is_followed(asker) or not (paths.is_machinery(asker) or _NO_COMPILERS.search(asker)):
        trail.note_compiled(function.__code__, frame)
