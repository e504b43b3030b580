"""The kernels that a project defines, and which of them a launch stands for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpurun.kernels import cuda_source, names
from gpurun.kernels.triton_source import TritonSource
from gpurun.worker.files import project_files
from gpurun.worker.messages.evidence import Launches, TritonKernel, Written

Language = Literal["triton", "cuda"]
_SUFFIXES = (".py", ".cu", ".cuh", ".h", ".hpp", ".inl", ".cpp", ".cc")
_FRAMEWORKS = ("at", "at_cuda_detail", "c10", "cub", "thrust", "xla")  # whose kernels have everyday names
_NUMBERED = re.compile(r"_\d+$")  # as torch.compile names its copy of a kernel
_DEFINES = re.compile(  # an operator of torch, or a function of an extension
    r"""(?:(?:\.def|\.define|_op|custom_op)\(\s*(?:TORCH_SELECTIVE_SCHEMA\(\s*)?|op_name\s*=\s*)f?["'](?:[\w{}.]+::)?(\w+)"""
)


@dataclass(frozen=True)
class OwnKernel:
    name: str
    file: str  # from the suite's root
    line: int
    language: Language

    @property
    def id(self) -> str:
        return f"{self.file}:{self.name}"


@dataclass(frozen=True)
class Writer:
    """One of the project's Triton kernels, operators or extension functions."""

    name: str
    file: str
    line: int
    kernel: OwnKernel | None = None  # if it is Triton's


class Inventory:
    def __init__(self, root: Path, launched: Iterable[TritonKernel] = (), packages: Iterable[str] = ()) -> None:
        """What was launched shows the project's files outside `root`. `packages` are those that hold the tests."""
        launched = set(launched)
        own = {os.path.relpath(path, root): path for path in project_files.under(str(root), _SUFFIXES)}
        self._homes = {one.file: _home(one, own, set(packages)) for one in launched}
        own |= {one.file: one.path for one in launched if self._homes[one.file] == one.file}
        self._foreign, self.triton = set(_FRAMEWORKS), TritonSource()
        self.kernels: dict[str, OwnKernel] = {}
        self._operators: dict[str, tuple[str, int]] = {}
        self._by_name: dict[str, list[OwnKernel]] = defaultdict(list)
        for kernel in self._read(own, {(self._homes[one.file], one.name) for one in launched}):
            if self.kernels.setdefault(kernel.id, kernel) is kernel:
                self._by_name[kernel.name].append(kernel)

    def _read(self, files: dict[str, str], launched: set[tuple[str | None, str]]) -> Iterator[OwnKernel]:
        triton = self.triton
        for file, path in sorted(files.items()):
            text = _text(path)
            if "__global__" in text:
                self._foreign -= set(re.findall(r"\bnamespace (\w+)", text))
                yield from (OwnKernel(name, file, line, "cuda") for name, line in cuda_source.kernels(text))
            for found in _DEFINES.finditer(text) if "torch" in text or "pybind" in text.lower() else ():
                self._operators.setdefault(found[1], (file, text.count("\n", 0, found.start()) + 1))
            if file.endswith(".py") and "triton" in text and "jit" in text:
                triton.read(file, text)
        for file, name, line, is_kernel in triton.functions():
            if is_kernel or (file, name) in launched:
                yield OwnKernel(name, file, line, "triton")

    def of_triton(self, launched: TritonKernel) -> OwnKernel | None:
        return self.kernels.get(f"{self._homes.get(launched.file)}:{launched.name}")

    def named(self, name: str) -> list[OwnKernel]:
        """The driver gives no file, so every kernel of that name may be the one."""
        if names.qualified(name).partition("::")[0] in self._foreign:
            return []
        return self._by_name.get(names.bare(name)) or self._by_name.get(_NUMBERED.sub("", name), [])

    def writer(self, written: Written) -> Writer | None:
        """None if it is not the project's."""
        if written.kernel:
            kernel = self.of_triton(written.kernel)
            return Writer(kernel.name, kernel.file, kernel.line, kernel) if kernel else None
        if place := self._operators.get(re.split("[:.]", written.name)[-1]):
            return Writer(written.name, *place)
        return next((Writer(written.name, one.file, one.line) for one in self.launched_by([written])), None)

    def launched_by(self, calls: Iterable[Written]) -> list[OwnKernel]:
        calls = list(calls)
        return self.among(
            Launches(
                sorted({name for one in calls for name in one.symbols}),
                list({one.kernel: None for one in calls if one.kernel}),
            )
        )

    def among(self, launches: Launches) -> list[OwnKernel]:
        found = [
            *map(self.of_triton, launches.triton),
            *(k for name in by_the_driver(launches) for k in self.named(name)),
        ]
        return list(dict.fromkeys(filter(None, found)))


def by_the_driver(launches: Launches) -> list[str]:
    """The names that Triton does not account for."""
    known = {kernel.name for kernel in launches.triton}
    return [name for name in launches.names if name not in known]


def _home(kernel: TritonKernel, own: dict[str, str], packages: set[str]) -> str | None:
    """The project's file that defines it, if any does. An installed copy stands for the file in the checkout."""
    if kernel.file in own:
        return kernel.file
    if os.path.isabs(kernel.file):
        return None if "torchinductor" in kernel.file else kernel.file
    copies = [file for file in own if file.endswith(f"/{kernel.file}")]
    return copies[0] if copies else kernel.file if kernel.file.partition("/")[0] in packages else None


def _text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
