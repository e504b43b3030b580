"""A stand-in for whatever the project's compiled code would give. A guard that asks it anything is undecided."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from ..source import influences, native
from ..source.influences import Influence
from .machine import use_device

TOUCHED = Influence("compiled")  # which alone is no doubt: an enum's member is as good as the real one
_MOST_IN_A_ROW = 100_000  # truth tests, after which a loop is taken to wait for the device
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "or", "and", "lshift", "rshift", "pow")


def _asking(answer: Callable[..., Any]) -> Callable[..., Any]:
    def ask(self: "Compiled", /, *args: Any, **kwargs: Any) -> Any:
        self._note_a_question()
        return answer(self, *args, **kwargs)

    return ask


class Compiled:
    """A module, a class, a function, an enum or a result. Its made-up answers let the project be imported."""

    last_called: str | None = None

    def __init__(self, path: str, number: int = 0) -> None:
        self.__name__ = self.__qualname__ = path.rpartition(".")[2]
        self._path, self._number, self._tests = path, number, itertools.count()
        self._parts: dict[str, Compiled] = {}
        self._members = native.declared().enums.get(self.__name__, [])
        self._is_a_member = False
        for member in map(self._part, self._members):
            member._is_a_member = True  # noqa: SLF001
            vars(member).update(name=member.__name__, value=int(member))

    def _note_a_question(self) -> None:
        name = self._path.partition("(")[0]
        how = f"asks compiled code, {name}, which is not built here"
        influences.note(TOUCHED if self._is_a_member or self._members else Influence("unsimulated", how))

    def _part(self, name: str) -> "Compiled":
        if name not in self._parts:
            self._parts[name] = Compiled(f"{self._path}.{name}", len(self._parts))
        return self._parts[name]

    def __getattr__(self, name: str) -> Any:
        if name == "__members__":
            return {member: self._part(member) for member in self._members}
        if name.startswith(("__", "_pytest", "_is_coroutine")) or name in ("pytestmark", "cache_info", "_path"):
            raise AttributeError(name)
        influences.note(TOUCHED)
        return self._part(name)

    def __call__(self, *args: Any, **kwargs: Any) -> "Compiled":
        self._note_a_question()
        chosen = [one for one in self.__members__.values() if args and int(one) == args[0]]
        Compiled.last_called = Compiled.last_called if chosen else self._path
        return chosen[0] if chosen else Compiled(f"{self._path}()")

    def __eq__(self, other: object) -> bool:
        """Two names that nobody has called are two members of an enum."""
        is_a_name = isinstance(other, Compiled) and "(" not in self._path + other._path
        if not is_a_name and (isinstance(other, (Compiled, int, float, str, tuple)) or "(" in self._path):
            self._note_a_question()
            other._note_a_question() if isinstance(other, Compiled) else None
        return self is other or (isinstance(other, int) and self._is_a_member and self._number == other)

    @_asking
    def __bool__(self) -> bool:
        return next(self._tests) < _MOST_IN_A_ROW or use_device()

    @_asking
    def __iter__(self) -> Iterator["Compiled"]:
        return map(self._part, self._members)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type(self.__name__, (), {"__init__": lambda *_, **__: None}),)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Compiled) and value._path.startswith(self._path)  # noqa: SLF001

    def __deepcopy__(self, memo: object) -> "Compiled":
        return self

    def __repr__(self) -> str:
        return self._path.partition(".")[2] or self._path

    __hash__ = object.__hash__
    __int__ = __index__ = _asking(lambda self: self._number)
    __divmod__ = _asking(lambda self, other: (self // other, self % other))
    __float__ = _asking(lambda self: 0.0)
    __len__ = _asking(lambda self: len(self._members))
    __gt__ = __ge__ = __contains__ = _asking(lambda self, other: True)  # as the newest build would answer
    __lt__ = __le__ = _asking(lambda self, other: False)


for _name in ("getitem", *_OPERATORS, *(f"r{name}" for name in _OPERATORS)):
    setattr(Compiled, f"__{_name}__", _asking(lambda self, other: Compiled(f"{self._path}()")))
