"""What reaches beyond the call that does it: changes to names and to the process, and results that are kept."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from gpurun.changes import words
from gpurun.changes.namespaces import Name, Namespaces
from gpurun.changes.uses import Uses

PROCESS: Name = ("", "")  # whatever is not the project's
Hiding = Literal["cache", "compiler"]


class Effects:
    def __init__(self, spaces: Namespaces, run_by: Callable[[Name], Iterable[Name]]) -> None:
        """`run_by` gives the functions that a module-level statement was seen to run."""
        self._spaces = spaces
        self._written_by = functools.cache(self._find_written_by)
        self.at_import: dict[Name, set[Name]] = defaultdict(set)  # for each name, the symbols whose import changes it
        self.in_calls: dict[Name, set[Name]] = defaultdict(set)  # and the functions that do
        self.hidden: dict[Name, Hiding] = {}  # functions that a case may depend on without entering them
        self.kernels: set[Name] = set()
        for file, name, symbol in spaces.everything():
            for value in symbol.values:
                self._note_wrapped(file, value)
                through = {*self.callees(file, value.calls), *run_by((file, name))}
                for target in {*self.written(file, value)}.union(*map(self._written_by, through)):
                    self.at_import[target].add((file, name))
            for target in {target for body in symbol.bodies for target in self._stored_in(file, body)} - {PROCESS}:
                self.in_calls[target].add((file, name))

    def callees(self, file: str, calls: Iterable[str]) -> Iterator[Name]:
        for end, rest in (end for chain in calls for end in self._spaces.resolve(file, chain).ends):
            yield from self._spaces.methods(end, rest[:1] or words.CONSTRUCTORS)
            yield from [] if rest else [end]

    def written(self, file: str, uses: Uses) -> Iterator[Name]:
        """A module's name `*` stands for any of its names."""
        for chain in (*uses.writes, *uses.acts, *uses.lends):
            found, is_a_call = self._spaces.resolve(file, chain), chain.endswith("()")
            # What a class's own method changes is known from its body.
            for end, rest in found.ends:
                if not is_a_call or (rest and not self._has_the_method(end, rest[0], chain in uses.acts)):
                    yield end
            yield from ((module, "*") for module in found.modules)
            if found.foreign and (chain in uses.writes or chain in uses.acts):
                yield PROCESS
            if not (is_a_call or found.ends or found.modules):  # a name that it makes
                yield from (name for name in found.passed if name[1] == chain.rpartition(".")[2])

    def _has_the_method(self, owner: Name, method: str, must_be_seen: bool) -> bool:
        is_a_class = any(symbol.methods or symbol.bases for symbol in self._spaces.symbols(*owner))
        return is_a_class and (not must_be_seen or any(self._spaces.methods(owner, [method])))

    def _stored_in(self, file: str, body: Uses) -> Iterator[Name]:
        """Also through a helper, as in `store(key, build())`."""
        yield from self.written(file, body)
        for home, name in self.callees(file, body.acts | body.lends):
            inner = (one for symbol in self._spaces.symbols(home, name) for one in symbol.bodies)
            yield from (target for one in inner for target in self.written(home, one))

    def _find_written_by(self, function: Name) -> set[Name]:
        """And by all that it may call."""
        seen, waiting, written = {function}, [function], set[Name]()
        while waiting:
            file, name = waiting.pop()
            for body in (body for symbol in self._spaces.symbols(file, name) for body in symbol.bodies):
                written.update(self.written(file, body))
                waiting += (new := set(self.callees(file, body.calls)) - seen)
                seen |= new
        return written

    def _note_wrapped(self, file: str, value: Uses) -> None:
        for wrapper, chain in value.wraps:
            found, handed = self._spaces.resolve(file, wrapper), self._spaces.resolve(file, chain).ends
            functions = [(home, ".".join([name, *rest])) for (home, name), rest in handed]
            bodies = (body for end, _ in found.ends for symbol in self._spaces.symbols(*end) for body in symbol.bodies)
            foreign = [one for one in found.foreign if not words.is_transparent(one)]
            if any(words.KERNEL.fullmatch(one) for one in foreign):
                self.kernels.update(functions)
            elif foreign or any(body.applies_a_cache for body in bodies):
                for function in functions:
                    self.hide(function, "cache" if all(map(words.CACHE.fullmatch, foreign)) else "compiler")

    def hide(self, function: Name, by: Hiding) -> None:
        is_a_function = any(symbol.bodies for symbol in self._spaces.symbols(*function))
        if is_a_function and not is_a_test(function) and self.hidden.get(function) != "compiler":
            self.hidden[function] = by


def is_a_test(function: Name) -> bool:
    return function[1].rpartition(".")[2].startswith("test")
