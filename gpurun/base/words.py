"""Small pieces of English that messages share."""

import json
from collections.abc import Iterable, Mapping


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], most: int = 6) -> str:
    words = list(words)
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def first_line(text: str, most: int = 200) -> str:
    return shortened(text.strip().partition("\n")[0], most)


def spelled(value: object) -> str:
    """A plain value as a person would type it on a command line."""
    if value is None or isinstance(value, (str, bool)):
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def assignments(values: Mapping[str, object], separator: str = " ") -> str:
    return separator.join(f"{name}={shortened(spelled(value), 60)}" for name, value in values.items())
