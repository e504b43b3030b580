"""Keeps secrets out of all that gpurun prints or saves. A value that could be one appears as `$NAME`."""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpurun.base import secret_values
from gpurun.base.secret_values import Secret

_OWN_SOURCE = Path(__file__).parents[1]

_secrets: dict[str, Secret] = {}  # by their text
_ends_in_json: set[bytes] = set()
_public_files: set[str] = set()


def learn(variables: Mapping[str, str]) -> None:
    """Where two have the same value, it keeps the name that came first."""
    for name, value in variables.items():
        for secret in secret_values.held_by(name, value):
            _secrets.setdefault(secret.text, secret)
            _ends_in_json.update(
                json.dumps(end, ensure_ascii=False)[1:-1].encode(errors="replace") for end in secret.ends
            )


def learn_arguments(arguments: Sequence[str]) -> None:
    """CI may write a secret straight into a command. It is named after the option that it follows."""
    for before, argument in itertools.pairwise(["", *arguments]):
        option, _, value = argument.partition("=") if argument.startswith("-") else (before, "", argument)
        if option.startswith("--") and "=" not in option and "::" not in value:
            name = option.strip("-").upper().replace("-", "_")
            if secret_values.is_named_like_one(name) or secret_values.random_words(value) or "@" in value:
                learn({name: value})


def declare_public(paths: Iterable[str | Path]) -> None:
    """What these files or their names spell out is no secret, even if a variable holds it too: `bfloat16`, say."""
    if new := set(map(str, paths)) - _public_files:
        _public_files.update(new)
        _public_text.cache_clear()
        _is_public.cache_clear()


def keep_only_random() -> None:
    """For saved reports. Their own runs have masked them, and knew which plain words were the project's."""
    for secret in [secret for secret in _secrets.values() if not secret.is_random]:
        del _secrets[secret.text]


def text(words: str, template: str = "${}") -> str:
    return _masked(words, list(_secrets.values()), template)


def in_json(data: bytes) -> bytes:
    """One document. It is given back as it is, and at once, if it has no secret."""
    if not (ends := {end for end in _ends_in_json if end in data}):
        return data
    present = {json.loads(b'"%s"' % end) for end in ends}
    suspects = [secret for secret in _secrets.values() if present.intersection(secret.ends) and not _is_public(secret)]
    of_text = functools.cache(lambda words: _masked(words, suspects, "${}"))

    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {of_text(key): visit(one) for key, one in value.items()}
        return list(map(visit, value)) if isinstance(value, list) else of_text(value) if type(value) is str else value

    return json.dumps(visit(json.loads(data)), separators=(",", ":")).encode() if suspects else data


def _masked(words: str, secrets: Sequence[Secret], template: str) -> str:
    found = [(*span, secret) for secret in secrets for span in secret.spans(words) if not _is_public(secret)]
    parts, done = [], 0
    for start, end, secret in sorted(found, key=lambda one: (one[0], -one[1])):
        if start >= done:
            parts += [words[done:start], template.format(secret.name)]
        done = max(done, end)
    return "".join([*parts, words[done:]])


@functools.cache
def _is_public(secret: Secret) -> bool:
    return not secret.is_random and secret.text in _public_text()


@functools.cache
def _public_text() -> str:
    """gpurun's own words are part of it, or a job named `sanitizer` would rename that kind of finding."""
    texts = [os.getcwd(), *_public_files]
    for path in (*_public_files, *map(str, _OWN_SOURCE.rglob("*.py"))):
        with contextlib.suppress(OSError):
            texts += [Path(path).read_text(errors="replace")] if path.endswith((".py", ".toml", ".txt")) else []
    return "\n".join(texts)
