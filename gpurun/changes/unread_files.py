"""The checkout's files that a compiler, native code or another program may have read, where Python did not see it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from gpurun.changes import fingerprints, words
from gpurun.changes.checkout import Checkout
from gpurun.changes.graph import EVERY_CASE, Node
from gpurun.changes.namespaces import Name
from gpurun.worker.files import project_files

NATIVE: Node = ("topic", "", "native sources")
_HEADERS: Node = ("topic", "", "headers")
_FOR_THE_UNSEEN: Node = ("topic", "", "the checkout")


def is_native(path: str) -> bool:
    return fingerprints.is_a_library(path) or bool(words.NATIVE_SOURCE.fullmatch(f"/{path}"))


def add(
    beneath: dict[Node, set[Node]],
    known: Collection[Node],
    texts: Mapping[Name, set[str]],
    here: Checkout,
    is_an_input: Callable[[str], bool],
) -> None:
    """Has each depend on whoever may have read it. `texts` are the strings in the source of each symbol."""
    tree = [here.key(path) for path in project_files.under(here.top, ("",), vendored=True) if is_an_input(path)]
    read = {key for kind, key, _ in known if kind == "file"}
    sources = {key for key in tree if words.NATIVE_SOURCE.fullmatch(f"/{key}")}
    beneath[NATIVE] |= _nodes(sources)
    beneath[_HEADERS] |= _nodes(set(filter(words.HEADER.fullmatch, sources)))
    for key in read & sources:
        beneath["file", key, ""].add(_HEADERS)
    if any(kind == "unseen" for kind, _, _ in known):
        beneath[_FOR_THE_UNSEEN] |= _nodes(set(tree))
    data = {key for key in tree if not key.endswith((".py", ".pyi"))} - sources
    by_word, by_folder = _by_word(data), defaultdict(set)
    for key in data:
        by_folder[os.path.dirname(key)].add(key)
    named = set[str]()
    for (file, name), strings in texts.items():
        fitting = ((word, key) for text in strings for word in _words_of(text) for key in by_word.get(word, ()))
        if keys := {key for word, key in fitting if key not in read or os.path.basename(key) == word}:
            beneath["binding", file, name] |= _nodes(keys)
            named |= keys
    for key in read & by_folder.keys():  # somebody has listed it
        beneath["file", key, ""] |= _nodes(by_folder[key] - read)
    for node in (node for node in known if node[0] == "probe" and node[1] in data):
        beneath[node].add(("file", node[1], ""))
    beneath[EVERY_CASE] |= _nodes(set(filter(words.NATIVE_DATA.fullmatch, data)) - named - read)


def _nodes(keys: set[str]) -> set[Node]:
    return {("file", key, "") for key in keys}


def _by_word(keys: set[str]) -> dict[str, set[str]]:
    """By their name, their suffix and their folder's name, from any of which a path may be put together."""
    found = defaultdict(set)
    for key in keys:
        folder, name = os.path.split(key)
        for word in filter(None, [name, os.path.splitext(name)[1], os.path.basename(folder)]):
            found[word].add(key)
    return found


def _words_of(text: str) -> list[str]:
    """`a/b.h5` is one file. `a/b/`, `.h5` and `{}.h5` may be any that fits."""
    last = text.rstrip("/").rpartition("/")[2]
    return [last, os.path.splitext(f"_{last}")[1]] if re.search(r"^[._-]|[{%*]", last) else [last]
