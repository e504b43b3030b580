"""The project's own compiled modules, and the names by which its Python code knows their functions."""

import functools
import gc
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..files import paths
from ..source import native

# The namespaces of torch's own operators.
OF_TORCH = frozenset(
    {"aten", "prim", "prims", "profiler", "c10d", "_c10d_functional", "c10d_functional", "_dtensor", "fsdp", "inductor"}
    | {"quantized", "_quantized", "mkldnn", "mkl", "onednn", "symm_mem", "sparse", "higher_order", "export", "rngprims"}
)


@functools.cache
def loaded() -> list[ModuleType]:
    """One that torch has just compiled is not among `sys.modules`."""
    return [one for one in gc.get_objects() if type(one) is ModuleType and is_the_projects(one)]


def is_the_projects(module: ModuleType) -> bool:
    """Or an installed copy of one that the project builds."""
    name, path = str(vars(module).get("__name__")), vars(module).get("__file__")
    if not isinstance(path, str) or not path.endswith(".so") or paths.is_machinery(path):
        return False
    if paths.is_the_projects(path):
        return True
    package, _, last = name.rpartition(".")
    declared = native.declared().modules
    is_ours = bool(package) and native.has_package(package.partition(".")[0])
    return name in declared or (is_ours and any(one.rpartition(".")[2] == last for one in declared))


def rebind(wrappers: Mapping[int, Any]) -> None:
    """For `from module import function`. The wrappers are by the id of what they wrap."""
    for module in list(sys.modules.values()) if wrappers else ():
        names = vars(module) if type(module) is ModuleType else {}
        if isinstance(path := names.get("__file__"), str) and paths.top_folder(path) != "torch":
            names.update({name: wrappers[id(one)] for name, one in names.items() if id(one) in wrappers})
