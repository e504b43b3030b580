"""A matrix file's data, with the line that each key stands on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from gpurun.base import files, limits
from gpurun.base.errors import InputError

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|\#[^\n]*|[\[\]{},=.\n]|[^\s\[\]{},=.#"']+''',
    re.DOTALL,
)
_HINTS = (
    (r"^\s*```", "Remove the Markdown fence."),
    (r"[“”‘’]", "Replace the curly quotes by straight ones."),
    (r"[\u00a0\u200b\ufeff]", "Replace the invisible or non-breaking space by a plain one."),
    (r'"[^"]*\\', "In double quotes a backslash starts an escape: use / in paths, or 'single quotes'."),
    (r"=\s*\[?.*\b(True|False)\b", "TOML spells them true and false."),
    (r"^\s*\w+\s*:", "TOML assigns with =, as in name = value."),
    (r"=\s*\[?\s*\d*[A-Za-z_./]", "Text needs quotes."),
)


@dataclass(frozen=True)
class Place:
    """Where something is written, for an error or a finding to point at."""

    file: Path
    line: int

    def __str__(self) -> str:
        return f"{files.displayed(self.file)}:{self.line}" if self.line else "pytest"  # there is no matrix

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")


@dataclass(frozen=True)
class Source:
    path: Path
    data: dict[str, Any]
    lines: dict[KeyPath, int]

    def place(self, key: KeyPath) -> Place:
        while key and key not in self.lines:
            key = key[:-1]
        return Place(self.path, self.lines.get(key, 1))


def read(path: Path) -> Source:
    text = files.read_text(path, limits.MATRIX_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return Source(path.absolute(), tomli.loads(text), _Locator(text).lines)
    except RecursionError:
        raise InputError(f"{path}: its lists or tables are nested too deeply.") from None
    except ValueError as error:
        raise _syntax_error(path, text, str(error)) from None


def _syntax_error(path: Path, text: str, message: str) -> InputError:
    lines = text.rstrip("\n").split("\n")
    at = re.search(r"at line (\d+)", message)
    number = min(int(at[1]), len(lines)) if at else len(lines)
    line = lines[number - 1][:200]
    hint = next((hint for pattern, hint in _HINTS if re.search(pattern, line)), "")
    if re.search("overwrite|twice|redefine", message):
        hint = "Each key may be set only once."
    return Place(path, number).error(f"not valid TOML: {message}. {hint}\n    {line}")


class _Locator:
    """Walks text that is known to be valid TOML. No parser that we could use keeps positions."""

    def __init__(self, text: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._line = 1
        self._tokens = self._scan(text)
        self._counts: dict[KeyPath, int] = {}
        table: KeyPath = ()
        for token in self._tokens:
            if token == "[":
                table = self._header()
            elif token != "\n":
                self._pair(table, token)

    def _scan(self, text: str) -> Iterator[str]:
        for token in _TOKEN.findall(text + "\n"):
            if not token.startswith("#"):
                yield token
            self._line += token.count("\n")

    def _names(self, token: str, end: str) -> Iterator[str]:
        while token != end:
            if token != ".":
                yield token.strip("\"'")
            token = next(self._tokens)

    def _header(self) -> KeyPath:
        token = next(self._tokens)
        repeated = token == "["
        *parents, name = self._names(next(self._tokens) if repeated else token, "]")
        key: KeyPath = ()
        for parent in parents:
            key += (parent,)
            key += (self._counts[key],) if key in self._counts else ()
        key += (name,)
        self.lines.setdefault(key, self._line)
        if repeated:
            next(self._tokens)
            self._counts[key] = self._counts.get(key, -1) + 1
            key += (self._counts[key],)
            self.lines[key] = self._line
        return key

    def _pair(self, key: KeyPath, token: str) -> str:
        for name in self._names(token, "="):
            key += (name,)
            self.lines.setdefault(key, self._line)
        return self._value(key, next(self._tokens))

    def _value(self, key: KeyPath, token: str) -> str:
        """Reads one value, and returns the token that follows it."""
        self.lines.setdefault(key, self._line)
        if token in ("[", "{"):
            is_list, position = token == "[", 0
            token = next(self._tokens)
            while token not in ("]", "}"):
                if token in (",", "\n"):
                    token = next(self._tokens)
                else:
                    token = self._value((*key, position), token) if is_list else self._pair(key, token)
                    position += 1
            return next(self._tokens)
        while token not in (",", "]", "}", "\n"):
            token = next(self._tokens)
        return token
