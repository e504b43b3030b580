"""Converters for a matrix's values. Each raises ValueError with the fix."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any, Literal

from gpurun.base import limits
from gpurun.base.errors import suggest

_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+)\s*"
_SECONDS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError(f"expected text in quotes, not {value!r}.")
    return value


def word(value: Any) -> str:
    """A value as it appears in an environment variable or on a command line."""
    if isinstance(value, (list, dict)) or "\0" in str(value):
        raise ValueError(f"expected text or a number, not {value!r}.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def variable(value: Any) -> str:
    if "=" in text(value):
        raise ValueError(f"{value!r} cannot be the name of an environment variable.")
    return text(value).strip()


def several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def texts(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text(one) for one in several(value)))


def flag(value: Any) -> bool:
    if str(value).strip().lower() not in ("true", "false"):
        raise ValueError(f"expected true or false, not {value!r}.")
    return str(value).strip().lower() == "true"


def whole(least: int, most: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        number = re.fullmatch(r"\s*([0-9]{1,18})(\.0*)?\s*", str(value))
        if not number or not least <= int(number[1]) <= most:
            raise ValueError(f"expected a whole number from {least} to {most:,}, not {value!r}.")
        return int(number[1])

    return convert


def one_of(*valid: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if str(value).strip().lower() not in valid:
            raise ValueError(f"unknown value {value!r}. {suggest(str(value), valid)}")
        return str(value).strip().lower()

    return convert


def jobs(value: Any) -> int | Literal["auto"]:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return whole(1, limits.JOBS)(value)
    except ValueError:
        raise ValueError(f'expected "auto" or a number from 1 to {limits.JOBS}, not {value!r}.') from None


def seconds(value: Any) -> float:
    spelling = str(value).strip().lower()
    parts = re.findall(_AMOUNT + "([a-z]+)", spelling)
    total = 0.0
    if re.fullmatch(_AMOUNT, spelling):
        total = float(spelling)
    elif clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", spelling):
        total = float(clock[1]) * 3600 + float(clock[2]) * 60 + float(clock[3])
    elif re.fullmatch(rf"(?:{_AMOUNT}[a-z]+\s*)+", spelling) and all(unit in _SECONDS for _, unit in parts):
        total = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    if not 0 < total < math.inf:
        raise ValueError(f'{value!r} is not a duration. Write seconds, or "90s", "30m" or "1h30m".')
    return total


def slurm_seconds(value: Any) -> float:
    if str(value).strip().isdigit():
        raise ValueError(f'Slurm reads {value} as minutes and gpurun as seconds. Write "{value}m" or "{value}s".')
    return seconds(value)


def gigabytes(value: Any) -> float:
    size = re.fullmatch(_AMOUNT + r"([kmgt])(i?)b?", str(value).strip().lower())
    if not size or not float(size[1]):
        raise ValueError(f'{value!r} is not a size. Write it with a unit, as in "10GB" or "512MiB".')
    power = "kmgt".index(size[2]) + 1
    return float(size[1]) * math.pow(1024 if size[3] else 1000, power) / 1e9


def date(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value).strip()[:10].replace("/", "-"))
    except ValueError:
        raise ValueError(f"{value!r} is not a date. Write year-month-day, as in 2027-03-31.") from None


def pattern(value: Any) -> re.Pattern[str]:
    try:
        return re.compile(text(value))
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}. Escape ( [ * with \\.") from None


def functions(value: Any) -> tuple[str, ...]:
    names = tuple(name.strip() for name in texts(value))
    for name in names:
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", name):
            raise ValueError(f'{name!r} is not a function. Write "module:qualified.name", with one colon.')
    return names
