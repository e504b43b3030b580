"""Finds instructions in text: inline PTX, compiler flags, and the CUDA sources that the tests' code names."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ..files import paths, project_files
from ..messages.evidence import Instruction

_SOURCE_NAME = re.compile(r"[\w./-]+\.(?:cu|cuh|ptx)\b")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CONDITIONAL = re.compile(r"\s*#\s*(if|elif|else|endif)")
_OR_NEWER = re.compile(r"defined\s*\(?__CUDA_ARCH__\)?|__CUDA_ARCH__\s*>=?\s*\d+")
_ASKS = re.compile(r"ARCH|SM_?\d|ENABLE|HIP|ROCM|NVCC|CUDACC")
_DEFINITION = re.compile(r"__device__[^(;]*?(\w+)\s*\(")
_TARGET = re.compile(r"(?:^|arch[= ]|code=|\.target )(?:sm|compute)_(\d{2,3})([af]?)\b(?![ ]\w)")
_SPECIFIC_TARGET = re.compile(r"""(?:["'=]|arch |target )(?:sm|compute)_\d+[af]\b""")


class InstructionFinder:
    def __init__(self, lacking: Mapping[str, str], *, is_newer: bool) -> None:
        """`lacking` has a pattern for each feature that the profile lacks. AMD's are not newer than any of NVIDIA's."""
        self._is_newer = is_newer
        self._patterns = {feature: re.compile(pattern, re.MULTILINE) for feature, pattern in lacking.items()}
        self._in_files: dict[str, list[tuple[Instruction, str | None]]] = {}

    def has_anything(self, python_files: Iterable[str]) -> bool:
        """Whether these, or any source of the project, could hold what is sought. Reading is quicker than parsing."""
        patterns = [*self._patterns.values(), _SPECIFIC_TARGET]
        texts = map(_read.__wrapped__, {*python_files, *(path for found in _sources().values() for path in found)})
        return any(pattern.search(text) for text in texts for pattern in patterns)

    def in_text(self, text: str, path: str, line: int) -> Iterator[Instruction]:
        """In a string of the Python code that starts at this line, and in the sources that it names."""
        for feature, offset, _ in self._search(text):
            yield Instruction(feature, paths.shown(path), line + offset)
        for name in _SOURCE_NAME.findall(text):
            yield from self._in_named(name, text if "#include" in text else None, 0)

    def _in_named(self, name: str, user: str | None, depth: int) -> Iterator[Instruction]:
        """A header holds more than any one kernel uses, so there the function must be named by whoever includes it."""
        candidates = [path for path in _sources().get(os.path.basename(name), ()) if path.endswith(name.lstrip("./"))]
        if len(candidates) != 1 or depth > 2:
            return
        [path] = candidates
        if path not in self._in_files:
            found = self._search(_read(path))
            self._in_files[path] = [
                (Instruction(what, paths.shown(path), 1 + offset), at) for what, offset, at in found
            ]
        for instruction, function in self._in_files[path]:
            if user is None or (function and re.search(rf"\b{function}\b", user)):
                yield instruction
        for included in re.findall(r'#\s*include\s*["<]([^">]+\.cuh)', _read(path)) if user is None else ():
            yield from self._in_named(included, _read(path), depth + 1)

    def _search(self, text: str) -> Iterator[tuple[str, int, str | None]]:
        """Each feature that is used, with its line from 0 and the device function that holds it."""
        if not any(pattern.search(text) for pattern in self._patterns.values()):
            return
        # For each open #if: whether it asks about the architecture, and whether this branch is kept from some GPUs.
        conditionals: list[tuple[bool, bool]] = []
        function = None
        for offset, line in enumerate(_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")):
            if directive := _CONDITIONAL.match(line):
                earlier = directive[1] != "if" and bool(conditionals) and conditionals.pop()[0]
                asks, closed = (
                    bool(_ASKS.search(words)) for words in (line, _OR_NEWER.sub("", line) if self._is_newer else line)
                )
                conditionals += [] if directive[1] == "endif" else [(earlier or asks, earlier or closed)]
            function = defined[1] if (defined := _DEFINITION.search(line)) else function
            for feature, pattern in () if any(closed for _, closed in conditionals) else self._patterns.items():
                if pattern.search(line):
                    yield feature, offset, function


def targets(text: str) -> list[tuple[int, str]]:
    """The architectures that a compiler flag names, each with its suffix."""
    return [(int(number), suffix) for number, suffix in _TARGET.findall(text)]


@functools.cache
def _sources() -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in project_files.under(paths.ROOT, (".py", ".cu", ".cuh", ".ptx")):
        found[os.path.basename(path)].append(path)
    return dict(found)


@functools.cache
def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
