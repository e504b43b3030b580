"""Which values could be secrets, and where a text has one: whole, escaped or cut short."""

import json
import os
import re
import urllib.parse
from collections.abc import Iterator
from typing import NamedTuple

_SHORTEST = 8
_SHORTEST_IF_NAMED = 4
_NAMED = re.compile(r"token(?![a-z])|secret|passw|credential|key(?![a-z])", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9+/]{12,}")
_RUN = re.compile(r"[A-Z]+|[a-z]+|[0-9]+")
_NUMBERS = re.compile(r"(?!.*\d{12})(?:[\d.,;:+ -]|PTX)+")  # sizes, versions and lists of devices
_GPU_IDS = re.compile(r"(?:(?:GPU|MIG)-[\w/-]+,?)+")
_PATH = re.compile(r"(?:\w+:/)?[\w.~-]*/[\w.~+/-]*(?::\d+[\w./-]*)?")  # or a URL with no user and no query
_URL_PASSWORD = re.compile(r"(?<=:)[^:/@\s]+(?=@)")
_CUTS = ("...", "\n...")  # as pytest and gpurun mark the end of what they have kept


class Secret(NamedTuple):
    """One spelling of a value, or of a part of it."""

    name: str
    text: str
    is_random: bool  # so no other text starts or ends as it does

    @property
    def ends(self) -> tuple[str, str]:
        return self.text[:_SHORTEST], self.text[-_SHORTEST:]

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the text has all of it, or a start or an end that is beyond doubt."""
        head, tail = self.ends
        size = len(self.text)
        for start in _positions(head, text):
            end = start + len(os.path.commonprefix([self.text, text[start : start + size]]))
            if self.is_random or end - start == size or text.startswith(_CUTS, end):
                yield start, end
        for end in (position + len(tail) for position in _positions(tail, text)):
            start = end - len(os.path.commonprefix([self.text[::-1], text[max(0, end - size) : end][::-1]]))
            if self.is_random or text.endswith(tuple(cut[::-1] for cut in _CUTS), 0, start):
                yield start, end


def held_by(name: str, value: str) -> Iterator[Secret]:
    """The value itself, and the parts of it that a program may take out: a URL's password, and each random word."""
    value = value.strip()
    if not could_be_one(name, value):
        return
    passwords = _URL_PASSWORD.findall(value)
    for part in dict.fromkeys([value, *passwords, *map(urllib.parse.unquote, passwords), *random_words(value)]):
        for text in _spellings(part) if len(part) >= _SHORTEST_IF_NAMED else ():
            yield Secret(name, text, is_random=random_words(part) == [part])


def is_named_like_one(name: str) -> bool:
    return bool(_NAMED.search(name))


def could_be_one(name: str, value: str) -> bool:
    if is_named_like_one(name):
        return len(value) >= _SHORTEST_IF_NAMED and not os.path.exists(value)
    return len(value) >= _SHORTEST and not (_NUMBERS.fullmatch(value) or _GPU_IDS.fullmatch(value) or _is_paths(value))


def random_words(text: str) -> list[str]:
    """Those that change between capitals, small letters and digits far more often than names do."""
    return [word for word in _WORD.findall(text) if len(word) < 3 * len(_RUN.findall(word.replace("/", "")))]


def _is_paths(value: str) -> bool:
    """One, or a list. A key in base 64 may look like a path too, but starts with no folder that exists."""

    def is_path(text: str) -> bool:
        start = re.match(r"/?[^/]+", text)
        is_there = bool(start and os.path.exists(os.path.expanduser(start[0])))
        return is_there or bool(_PATH.fullmatch(text) and not random_words(text))

    parts = [value] if "://" in value else list(filter(None, re.split("[:;]", value)))
    return all(map(is_path, parts))


def _spellings(value: str) -> set[str]:
    """As Python, JSON, pytest's ids, a URL and a shell write it, and as those texts look inside a repr or JSON."""

    def escaped(text: str) -> set[str]:
        as_json = (json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
        return {text, repr(text)[1:-1], repr(f'"{text}')[2:-1], *as_json}

    once = escaped(value) | {value.encode("unicode_escape").decode(), repr(os.fsencode(value))[2:-1]}
    once |= {quote(os.fsencode(value), safe="") for quote in (urllib.parse.quote, urllib.parse.quote_plus)}
    once.add(value.replace("'", "'\"'\"'"))
    return {twice for text in once for twice in escaped(text)}


def _positions(word: str, text: str) -> Iterator[int]:
    position = text.find(word)
    while position >= 0:
        yield position
        position = text.find(word, position + 1)
