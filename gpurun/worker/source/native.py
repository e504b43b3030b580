"""What the project's compiled code would offer once it is built, going by its build files and native sources."""

import functools
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..files import paths, project_files

_BUILD_FILE = re.compile(r"(^|/)(setup\.py|pyproject\.toml|meson\.build|CMakeLists\.txt)$|build[^/]*/.*\.py$|\.cmake$")
_NATIVE = (".c", ".cc", ".cpp", ".cu", ".h", ".hpp")
_IN_BUILD_FILES = re.compile(
    r"""(?:[eE]xtension|extension_module)\(\s*(?:name\s*=\s*)?f?["']([\w.{}]+)["']"""
    r"""|_add_(?:module|library)\(\s*(\w+)|module-name\s*=\s*["']([\w.]+)"""
)
_MODULE = re.compile(r"(?:PYBIND11|NB)_MODULE\(\s*(\w+)|PyInit_(\w+)")
_OPERATOR = re.compile(r'\.def\(\s*(?:TORCH_SELECTIVE_SCHEMA\(\s*)?"(?:\w+::)?(\w+)[(."]')
_ENUM = re.compile(r'enum_<[^(]*\([\s\\]*\w+,[\s\\]*"(\w+)"([^;]*)')
_BOUND = re.compile(r'(?:\bm(?:od|odule)?\.(?:def|attr)\(|(?:class|enum)_<[^(]*\([\s\\]*\w+,)[\s\\]*"(\w+)"')
_MARKS = (b"m.def(", b"_MODULE(", b"PyInit_", b"TORCH_LIBRARY", b"enum_<")


class Declared(NamedTuple):
    modules: set[str]  # as they are written: `fast._C`, `{PACKAGE}._C` or just `_C`
    operators: set[str]  # of torch
    enums: dict[str, list[str]]
    names: set[str]  # that its modules have


@functools.cache
def declared() -> Declared:
    found = Declared(set(), set(), {}, set())
    for path in project_files.under(paths.ROOT, (".py", ".toml", ".build", ".txt", ".cmake", *_NATIVE)):
        is_native = path.endswith(_NATIVE)
        if not (is_native or _BUILD_FILE.search(path.removeprefix(paths.ROOT))) or not os.path.isfile(path):
            continue
        data = Path(path).read_bytes()
        text = data.decode(errors="replace") if not is_native or any(mark in data for mark in _MARKS) else ""
        found.modules.update(map("".join, (_MODULE if is_native else _IN_BUILD_FILES).findall(text)))
        found.names.update(_BOUND.findall(text) if is_native else ())
        found.operators.update(_OPERATOR.findall(text) if "TORCH_LIBRARY" in text else ())
        found.enums.update((name, re.findall(r'\.value\([\s\\]*"(\w+)"', rest)) for name, rest in _ENUM.findall(text))
    return found


def is_an_extension(module: str, folders: Sequence[str] | None) -> bool:
    """`folders` are those of its package. A build file often gives only the last part of such a module's name."""
    last = module.rpartition(".")[2]
    if folders is None:
        return module in declared().modules
    own = [folder for folder in folders if paths.is_the_projects(f"{folder}/")]
    if any(Path(folder, last + suffix).exists() for folder in own for suffix in (".pyi", ".pyx")):
        return True
    return bool(own) and any(name in (module, last) or name.endswith(f"}}.{last}") for name in declared().modules)


def is_the_project(distribution: str) -> bool:
    """One that is not built is not installed either, and may ask for its own version."""
    module = sys.modules.get(re.sub(r"[-.]", "_", distribution).lower())
    path = getattr(module, "__file__", None)
    return bool(path and paths.is_the_projects(path) and declared().modules)


def has_package(name: str) -> bool:
    return any(Path(paths.ROOT, folder, name).is_dir() for folder in ("", "src", "python"))
