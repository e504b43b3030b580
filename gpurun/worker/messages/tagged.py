"""Values that travel under the name of their type, so that a new type needs no new field in any message."""

from typing import Any, ClassVar, TypeVar

T = TypeVar("T", bound="Tagged")


class Tagged:
    """The base of such dataclasses."""

    classes: ClassVar[dict[str, type["Tagged"]]] = {}

    def __init_subclass__(cls) -> None:
        Tagged.classes[cls.__name__] = cls


class ByType(dict[str, Any]):
    """At most one value of each tagged type."""

    __slots__ = ()

    @classmethod
    def of(cls, *values: Tagged | None) -> "ByType":
        return cls((type(value).__name__, value) for value in values if value is not None)

    def add(self, value: Tagged | None) -> None:
        if value is not None:
            self[type(value).__name__] = value

    def find(self, kind: type[T]) -> T | None:
        return self.get(kind.__name__)

    def discard(self, kind: type[Tagged]) -> None:
        self.pop(kind.__name__, None)
