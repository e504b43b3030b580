"""The lines that Triton's compiler takes into a kernel. They are kept beside the kernel, in Triton's own cache."""

import ast
import contextlib
import importlib
import json
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..files import paths
from ..patches import patching

_FILE = "gpurun-lines.json"
Lines = dict[str, list[int]]  # by file

failed_at: tuple[str, int] | None = None  # the project's innermost line at which the last compilation failed
_visited: dict[int, dict[str, set[int]]] = {}  # by thread, during a compilation
_by_hash: dict[str, Lines | None] = {}


def watch() -> None:
    patching.wrap("triton.compiler.code_generator:CodeGenerator.visit", _visit)
    patching.wrap("triton.compiler.compiler:CompiledKernel.__init__", _keep)
    for module in ("code_generator", "compiler"):  # the second has its own name for it in Triton 3.3
        patching.wrap(f"triton.compiler.{module}:ast_to_ttir", _begin)


def of(compiled: Any) -> Lines | None:
    """None for one that was put into the cache without gpurun."""
    return _by_hash.get(getattr(compiled, "hash", ""))


def _begin(generate: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    global failed_at
    _visited[threading.get_ident()], failed_at = defaultdict(set), None
    try:
        return generate(*args, **kwargs)
    except BaseException:
        _visited.pop(threading.get_ident(), None)
        raise


def _visit(visit: Callable[..., Any], generator: Any, node: Any) -> Any:
    __tracebackhide__ = True
    global failed_at
    path = generator.file_name
    if not hasattr(node, "lineno") or "/triton/language/" in path:
        return visit(generator, node)
    line = generator.begin_line + node.lineno
    if isinstance(node, ast.stmt) and (visited := _visited.get(threading.get_ident())) is not None:
        visited[paths.shown(path)].add(line)
    try:
        return visit(generator, node)
    except Exception:
        failed_at = failed_at or (path, line)
        raise


def _keep(make: Callable[..., None], compiled: Any, /, *args: Any, **kwargs: Any) -> None:
    make(compiled, *args, **kwargs)
    visited = _visited.pop(threading.get_ident(), None)
    with contextlib.suppress(OSError, ValueError, AttributeError):  # which costs the lines, and never a test
        cache = importlib.import_module("triton.runtime.cache").get_cache_manager(compiled.hash)
        if visited:
            _by_hash[compiled.hash] = {file: sorted(lines) for file, lines in visited.items()}
            cache.put(json.dumps(_by_hash[compiled.hash]), _FILE, binary=False)
        elif path := cache.get_file(_FILE):
            with open(path) as file:
                _by_hash[compiled.hash] = json.load(file)
