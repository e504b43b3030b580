"""Picks the parameters that make good axes."""

import keyword
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from gpurun.audit.report import Case
from gpurun.base import limits
from gpurun.matrix.axes import identity
from gpurun.matrix.expression import BUILT_IN_NAMES, CONSTANTS

_MOST_AXES = 8
_MOST_VALUES = 10
_LONGEST_VALUE = 30

_Values = dict[str, dict[Hashable, Any]]  # of each parameter, by their identity


@dataclass(frozen=True)
class FoundAxis:
    name: str
    values: list[Any]
    complete: bool


def is_plain_name(name: str) -> bool:
    """Whether an expression can read a parameter by just naming it."""
    return name.isidentifier() and not keyword.iskeyword(name) and name not in BUILT_IN_NAMES | CONSTANTS.keys()


def find(by_machine: Sequence[Sequence[Case]]) -> list[FoundAxis]:
    """The most used parameters that have a few short values. Each is complete if that is true today."""
    cases = [case for its_cases in by_machine for case in its_cases]
    functions = defaultdict(list)
    for case in cases:
        functions[case.machine, case.function].append(case.params or {})
    seen = _values_on_all(by_machine)
    axes: list[FoundAxis] = []
    for name, _ in Counter(name for case in cases for name in case.params or ()).most_common():
        values = list(seen[name].values())
        if is_plain_name(name) and 1 < len(values) <= _MOST_VALUES and all(map(_is_short, values)):
            sizes = {axis.name: len(axis.values) for axis in axes if axis.complete} | {name: len(values)}
            complete = math.prod(sizes.values()) <= limits.CELLS
            complete = complete and all(_has_all(params, sizes, seen) for params in functions.values())
            axes.append(FoundAxis(name, list(map(_writable, values)), complete))
        if len(axes) == _MOST_AXES:
            break
    return axes


def _values_on_all(by_machine: Sequence[Sequence[Case]]) -> _Values:
    """A value that the tests have only on some machines cannot be asked of the others."""
    each: list[_Values] = [defaultdict(dict) for _ in by_machine]
    for seen, cases in zip(each, by_machine, strict=True):
        for name, value in (pair for case in cases for pair in (case.params or {}).items()):
            seen[name].setdefault(identity(value), value)
    common: _Values = defaultdict(dict)
    for name in {name for seen in each for name in seen}:
        first, *others = (seen[name] for seen in each if name in seen)
        common[name] = {key: value for key, value in first.items() if all(key in other for other in others)}
    return common


def _has_all(cases: list[dict[str, Any]], sizes: dict[str, int], listed: _Values) -> bool:
    combinations: dict[tuple[str, ...], set[Hashable]] = defaultdict(set)
    for params in cases:
        taken = tuple(name for name in sizes if name in params)
        combination = tuple(identity(params[name]) for name in taken)
        is_listed = all(key in listed[name] for name, key in zip(taken, combination, strict=True))
        combinations[taken] |= {combination} if is_listed else set()
    return all(len(found) == math.prod(sizes[name] for name in taken) for taken, found in combinations.items())


def _is_short(value: object) -> bool:
    scalars = value if isinstance(value, list) else [value]
    flat = not any(isinstance(one, (list, dict)) or (isinstance(one, int) and abs(one) >= 2**63) for one in scalars)
    return flat and len(repr(value)) <= _LONGEST_VALUE and str(value).isprintable() and "$" not in str(value)


def _writable(value: object) -> object:
    """TOML has no null, and an axis's "none" matches None."""
    if isinstance(value, list):
        return list(map(_writable, value))
    return "none" if value is None else value
