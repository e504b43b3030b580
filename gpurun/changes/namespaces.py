"""Follows a chain of names through the project's modules, imports and re-exports, in one or two versions at once."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpurun.changes.outline import EXPORTS, FileOutline, Symbol

Name = tuple[str, str]  # a file, and a name in it
Parts = tuple[str, ...]


@dataclass
class Resolution:
    passed: set[Name] = field(default_factory=set)  # every name that was looked up, whether or not it is there
    ends: set[tuple[Name, Parts]] = field(default_factory=set)  # symbols, each with the rest of the chain
    modules: set[str] = field(default_factory=set)  # the files of those at which it ends
    lazy: set[str] = field(default_factory=set)  # the files whose `__getattr__` may answer
    foreign: set[str] = field(default_factory=set)  # dotted names, outside the project
    visited: set[tuple[str, Parts]] = field(default_factory=set)


class Namespaces:
    """Whatever holds in either version counts."""

    def __init__(self, outlines: Mapping[str, Sequence[FileOutline]], modules: Iterable[tuple[str, str]]) -> None:
        """By file, the older version first. `modules` has the names and files of modules."""
        self.outlines = outlines
        self.files_of: dict[str, set[str]] = defaultdict(set)
        self._names_of: dict[str, set[str]] = defaultdict(set)
        for name, file in modules:
            self.files_of[name].add(file)
            self._names_of[file].add(name)
        self._packages = {name.rsplit(".", n)[0] for name in self.files_of for n in range(name.count(".") + 1)}
        self.resolve = functools.cache(self._resolve)

    def symbols(self, file: str, name: str) -> list[Symbol]:
        return [outline.symbols[name] for outline in self.outlines.get(file, ()) if name in outline.symbols]

    def everything(self) -> Iterator[tuple[str, str, Symbol]]:
        for file, outlines in self.outlines.items():
            yield from ((file, name, symbol) for one in outlines for name, symbol in one.symbols.items())

    def submodules(self, file: str) -> set[str]:
        packages = self._names_of[file] if file.endswith("__init__.py") else ()
        return {one for name, files in self.files_of.items() if name.rpartition(".")[0] in packages for one in files}

    def methods(self, owner: Name, wanted: Iterable[str], seen: frozenset[Name] = frozenset()) -> Iterator[Name]:
        """Of a class and of its bases."""
        file, name = owner
        for symbol in () if owner in seen else self.symbols(*owner):
            yield from ((file, f"{name}.{method}") for method in wanted if method in symbol.methods)
            for base, _ in (end for chain in symbol.bases for end in self.resolve(file, chain).ends):
                yield from self.methods(base, wanted, seen | {owner})

    def _resolve(self, file: str, chain: str) -> Resolution:
        self._follow(file, chain.removesuffix("()"), (), found := Resolution())
        return found

    def _follow(self, file: str, chain: str, rest: Parts, found: Resolution) -> None:
        module, _, inside = chain.rpartition(":")
        parts = (*filter(None, inside.split(".")), *rest)
        if not module:
            self._look_in(file, () if parts == ("*",) else parts, found)
        for absolute in self._absolute(file, module[1:]) if module else ():
            self._look_in_module(absolute, parts, found)

    def _absolute(self, file: str, module: str) -> set[str]:
        if not (level := len(module) - len(module.lstrip("."))):
            return {module}
        homes = (name.split(".") + ["__init__"] * file.endswith("__init__.py") for name in self._names_of[file])
        return {".".join([*home[:-level], *filter(None, [module[level:]])]) for home in homes}

    def _look_in_module(self, module: str, parts: Parts, found: Resolution) -> None:
        for file in self.files_of.get(module, ()):
            self._look_in(file, parts, found)
        if module.partition(".")[0] not in self._packages:
            found.foreign.add(".".join([module, *parts]))
        elif module not in self.files_of and parts:  # a namespace package
            self._look_in_module(f"{module}.{parts[0]}", parts[1:], found)

    def _look_in(self, file: str, parts: Parts, found: Resolution) -> None:
        if not parts:
            found.modules.add(file)
            return
        name, rest, is_again = parts[0], parts[1:], (file, parts) in found.visited
        symbols = [] if is_again or len(parts) > 20 else self.symbols(file, name)
        found.visited.add((file, parts))
        found.passed.add((file, name))
        for symbol in symbols:
            if not rest or len(symbol.values) > len(symbol.aliases):
                found.ends.add(((file, name), rest))
            for alias in symbol.aliases:
                self._follow(file, alias, rest, found)
        if len(symbols) < max(len(self.outlines.get(file, ())), 1):
            self._look_elsewhere(file, parts, found)
        for star in () if is_again else {star for outline in self.outlines.get(file, ()) for star in outline.stars}:
            self._look_behind(file, star, parts, found)

    def _look_elsewhere(self, file: str, parts: Parts, found: Resolution) -> None:
        for submodule in (f"{package}.{parts[0]}" for package in self._names_of[file]):
            if submodule in self._packages and file.endswith("__init__.py"):
                return self._look_in_module(submodule, parts[1:], found)
        if self.symbols(file, "__getattr__") and not parts[0].startswith("__"):
            found.lazy.add(file)
        return None

    def _look_behind(self, file: str, star: str, parts: Parts, found: Resolution) -> None:
        self._follow(file, star, parts, behind := Resolution(visited=found.visited))
        sources = {one for one, name in behind.passed if name == parts[0]}
        if behind.ends or behind.modules or (behind.foreign and not self.symbols(file, parts[0])):
            found.passed |= {(file, star), *((one, EXPORTS + name) for one in sources for name in ("", parts[0]))}
            found.passed |= behind.passed
            found.ends |= behind.ends
            found.modules |= behind.modules
            found.foreign |= behind.foreign
