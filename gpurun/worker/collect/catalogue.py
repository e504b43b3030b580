"""Names the collected cases, and describes them as plain data."""

import collections
import itertools
import os
from collections.abc import Iterator
from typing import Any

import pytest

from ..files import paths
from ..messages.job import Describe
from ..messages.results import Found, Function, Item
from ..messages.serialize import ADDRESS, serialize
from ..patches import pytest_compat
from ..review.review import Review
from .collection import Collection

_CHUNK = 1000
_items: list[pytest.Item] = []


def free_the_items() -> None:
    """As the process ends. Python would otherwise search them for garbage several times, which is a tenth of a run."""
    for item in _items:
        vars(item).clear()


class Catalogue:
    def __init__(
        self,
        session: pytest.Session,
        collection: Collection,
        supplied: set[object],
        review: Review,
        asked: Describe | None,
    ) -> None:
        self._words = frozenset(asked.words if asked else ())
        self.entries: dict[str, None] = {}  # those that yielded something
        self.items: dict[str, pytest.Item] = {}
        self._session, self._collection, self._supplied, self._review = session, collection, supplied, review
        self._known = _items[:] = list(session.items)
        selected = set(map(id, session.items))
        deselected = {id(item): item for item in collection.deselected if id(item) not in selected}
        self._left_out = set(deselected)
        self._serialized: dict[int, Any] = {}
        self._name_all(self._listed([*session.items, *deselected.values()]))

    @property
    def selected(self) -> dict[str, pytest.Item]:
        return {key: item for key, item in self.items.items() if id(item) not in self._left_out}

    def take_added(self) -> list[Found]:
        """The cases that a test or a hook has added to the session since the last call."""
        items = self._session.items
        if len(items) <= len(self._known):
            return []
        known, added = collections.Counter(map(id, self._known)), []
        for item in items:
            known[id(item)] -= 1
            added += [item] if known[id(item)] < 0 else []
        self._known, first = list(items), len(self.items)
        self._name_all(added)
        return list(self.describe(first))

    def _listed(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """The items that the suite's entries name, and the other cases of the same functions."""
        entries = self._collection.entries
        for entry in entries:
            if any(map(entry.overlaps, self._collection.uncollected)):
                self.entries[entry.text] = None
        covering: dict[object, list[int]] = {}
        ranked = []
        for item in items:
            if item.path not in covering:
                covering[item.path] = [n for n, entry in enumerate(entries) if entry.covers(str(item.path))]
            node, candidates = item.nodeid.partition("::")[2], covering[item.path]
            naming = [n for n in candidates if entries[n].names(node)]
            for n in naming:
                self.entries[entries[n].text] = None
            if candidates and not naming:
                naming = [n for n in candidates if entries[n].node.partition("[")[0] == node.partition("[")[0]]
                if not naming:
                    continue
                self._left_out.add(id(item))
            ranked.append((naming[0] if naming else len(entries), item))
        if any(entry.node for entry in entries):
            ranked.sort(key=lambda pair: pair[0])  # pytest runs node ids in the order given
        return [item for _, item in ranked]

    def _name_all(self, items: list[pytest.Item]) -> None:
        stems = [ADDRESS.sub("0x", nodeid(item)) for item in items]
        counts = collections.Counter(stem for stem, _ in set(zip(stems, map(_position, items), strict=False)))
        # Where addresses were all that differed, the positions of the parameters hold whatever shuffles them.
        keys = [
            stem if counts[stem] == 1 else f"{stem}#{_position(item)}" for stem, item in zip(stems, items, strict=False)
        ]
        if len(set(keys)) < len(keys) or not self.items.keys().isdisjoint(keys):
            keys = self._numbered(keys, items)
        self.items.update(zip(keys, items, strict=False))

    def _numbered(self, keys: list[str], items: list[pytest.Item]) -> list[str]:
        """pytest runs both of two items with one node id, such as a module's doctest and a test named after it."""
        numbered, taken = list(keys), set(self.items)
        for n in sorted(range(len(keys)), key=lambda n: (type(items[n]).__name__, items[n].location[1] or 0)):
            choices = itertools.chain([keys[n]], (f"{keys[n]}##{number}" for number in itertools.count(2)))
            numbered[n] = next(choice for choice in choices if choice not in taken)
            taken.add(numbered[n])
        return numbered

    def describe(self, start: int = 0) -> Iterator[Found]:
        named = itertools.islice(self.items.items(), start, None)
        runs = itertools.groupby(named, lambda pair: (pair[1].parent, _name(pair[1])))
        for (_, name), run in runs:
            while chunk := list(itertools.islice(run, _CHUNK)):
                first = chunk[0][1]
                line = first.location[1]
                function = Function(
                    nodeid(first).removesuffix(first.name) + name,
                    name,
                    str(first.path),
                    paths.shown(str(first.path)),
                    None if line is None else line + 1,
                    getattr(first, "function", None) in self._supplied,
                )
                self._review.add_to(function, first)
                shared = _wide_fixtures(first)
                yield Found(function, [self._item(key, item, shared) for key, item in chunk])

    def _item(self, key: str, item: pytest.Item, shared: dict[str, str]) -> Item:
        params = pytest_compat.parameters(item)
        marks = {mark.name: mark for mark in item.iter_markers()}
        described = Item(
            key, {n: self._value(v) for n, v in params.items() if v is not pytest_compat.NOTSET}, list(marks)
        )
        described.nodeid = nodeid(item) if "0x" in key or "#" in key else None
        described.selected = id(item) not in self._left_out
        described.copy = item in self._review.copies
        described.empty = len(described.params) < len(params)
        indices = _indices(item)
        held = [f"{home}:{name}:{indices.get(name)}" for name, home in shared.items() if home or name in indices]
        described.fixtures = " ".join(held) or None
        if group := marks.get("xdist_group"):
            described.bound = str(group.args[0] if group.args else group.kwargs.get("name", "default"))
        return described

    def _value(self, value: object) -> Any:
        if id(value) not in self._serialized:
            self._serialized[id(value)] = serialize(value, asked=self._words)
        return self._serialized[id(value)]

    def constants(self, names: list[str]) -> dict[str, dict[str, Any]]:
        modules = {item.path: getattr(item, "module", None) for item in self.items.values()} if names else {}
        return {
            paths.shown(os.fspath(path)): {
                n: serialize(vars(module)[n], 100_000, self._words) for n in names if n in vars(module)
            }
            for path, module in modules.items()
            if module
        }


def nodeid(item: pytest.Item) -> str:
    """pytest's, with the path from the suite's root instead of the rootdir."""
    return f"{paths.shown(str(item.path))}::{item.nodeid.partition('::')[2] or item.name}"


def _name(item: pytest.Item) -> str:
    return getattr(item, "originalname", item.name)


def _indices(item: pytest.Item) -> dict[str, int]:
    return getattr(getattr(item, "callspec", None), "indices", {})


def _position(item: pytest.Item) -> str:
    return ".".join(map(str, _indices(item).values()))


def _wide_fixtures(item: pytest.Item) -> dict[str, str]:
    """The fixtures that outlive a case, each with the node that holds it."""
    homes = {"class": item.parent.nodeid if item.parent else "", "module": str(item.path)}
    homes.update(package=str(item.path.parent), session="")
    fixtures = pytest_compat.fixtures_of(item)
    return {name: homes[fixture.scope] for name, fixture in fixtures.items() if fixture.scope in homes}
